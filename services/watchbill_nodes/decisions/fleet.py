"""The Nodes by what they are, kept sorted as each changes so that no plan visits them all."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from watchbill_nodes.api.annotations import Repair
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import (
    APPLIED,
    OUT_LABEL,
    QUORUM_LABELS,
    RELEASING,
    REPAIR,
    NodeTemplate,
)
from watchbill_nodes.decisions import changes, ownership, remediation
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.role import Role
from watchbill_nodes.decisions.roster import Roster
from watchbill_nodes.decisions.spares import Spares, selected_keys

_CONTROL_PLANE = frozenset(label for group in QUORUM_LABELS for label in group)


def is_control_plane(node: Node) -> bool:
    return not node.metadata.labels.keys().isdisjoint(_CONTROL_PLANE)


class Fleet:
    """What it holds depends only on the present Nodes and on the last call of `assume`."""

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.roles: dict[str, Role] = {}
        self.rosters: dict[str, Roster] = {}
        self.former: dict[str, dict[str, Node]] = {}
        """By role: those that still carry it, although its template was deleted."""
        self.spares: dict[str, Node] = {}
        self.spares_by_unfitness = Counter[str]()
        self.available = Spares((), ())
        self.leaving: dict[str, Node] = {}
        self.repairs: dict[str, tuple[Node, Repair]] = {}
        self.corrections: dict[str, Change] = {}
        self.in_replacements: dict[str, Node] = {}
        """Those with the record of a sick member's replacement."""
        self.not_ready: dict[str, Node] = {}
        self.control_plane: dict[str, Node] = {}
        self.nodes: dict[str, Node] = {}
        self._members: dict[str, dict[str, Node]] = {}
        self._assumed: dict[str, Node] = {}
        self._set_aside: set[str] = set()
        for node in nodes:
            self.put(node.name, node)

    def put(self, name: str, node: Node | None) -> None:
        """Takes in a Node's new state. None says that it is gone."""
        self._take_out(name)
        if node:
            self.nodes[name] = node
        else:
            self.nodes.pop(name, None)
        self._sort_in(name)

    def holding(self, nodes: Iterable[Node]) -> "Fleet":
        """Itself, with just these Nodes. It sorts only those that are not the ones that it had."""
        gone = self.nodes.copy()
        for node in nodes:
            if gone.pop(name := node.name, None) is not node:
                self.put(name, node)
        for name in gone:
            self.put(name, None)
        return self

    def assume(
        self,
        templates: Iterable[NodeTemplate],
        unconfirmed: Mapping[str, Change],
        set_aside: Collection[str],
    ) -> None:
        """An unconfirmed allocation or start of a repair counts as made."""
        counted = (Action.ALLOCATE, Action.REPAIR)
        assumed = {name: it.after for name, it in unconfirmed.items() if it.action in counted}
        affected = {*assumed, *self._assumed} | self._set_aside.symmetric_difference(set_aside)
        if self._follow(templates):
            affected.update(self.corrections)  # cleaning a spare may need its former role
        for name in affected:
            self._take_out(name)
        self._assumed, self._set_aside = assumed, set(set_aside)
        for name in sorted(affected):
            self._sort_in(name)

    def _follow(self, templates: Iterable[NodeTemplate]) -> bool:
        """Says whether a role has come, gone or been edited."""
        known, old = self.roles, self.rosters
        self.roles, self.rosters = {}, {}
        for template in templates:
            role = known.get(name := template.metadata.name)
            self.roles[name] = role if role and role.template is template else Role(template)
            roster = old.get(name)
            if not roster or roster.role.spec != template.spec:
                roster = Roster(self.roles[name], self._members.get(name, {}).values())
            self.rosters[name] = roster
        if selected_keys(self.roles.values()) != self.available.keys:
            offered = (it for name, it in self.spares.items() if name not in self._set_aside)
            self.available = Spares(offered, self.roles.values())
        return self.rosters != old

    def _sort_in(self, name: str) -> None:
        if not (stored := self.nodes.get(name)):
            return
        if remediation.last_replacements([stored]):
            self.in_replacements[name] = stored
        node = self._assumed.get(name, stored)
        if node.reports_not_ready:
            self.not_ready[name] = node
        if is_control_plane(node):
            self.control_plane[name] = node
        annotations, role = node.metadata.annotations, node.member_of
        repair = Repair.of(node) if REPAIR in annotations else None
        is_spare = role is None and node.tainted_spare and not (repair and repair.owns_the_machine)
        right = changes.as_spare(node, self.roles) if is_spare else changes.spare_labelled(node)
        if right is not node:
            why = "a spare carries nothing of a role" if APPLIED in annotations and is_spare else ""
            why = why or "the spare label follows the spare taint"
            self.corrections[name] = Change(Action.LABEL, "", why, node, right)
        if repair and not is_spare:
            self.repairs[name] = node, repair
        if role is not None:
            self._members.setdefault(role, {})[name] = node
            if roster := self.rosters.get(role):
                roster.add(node)
        elif is_spare:
            self.spares[name] = right
            self.spares_by_unfitness[right.unfit] += 1
            if name not in self._set_aside:
                self.available.add(right)
        elif OUT_LABEL in node.metadata.labels:
            if RELEASING in annotations:
                self.leaving[name] = node
        elif APPLIED in annotations and (carried := ownership.carried_role(node)):
            self.former.setdefault(carried, {})[name] = node

    def _take_out(self, name: str) -> None:
        if not (stored := self.nodes.get(name)):
            return
        node = self._assumed.get(name, stored)
        for by_name in (self.in_replacements, self.corrections, self.repairs, self.leaving):
            by_name.pop(name, None)
        self.not_ready.pop(name, None)
        self.control_plane.pop(name, None)
        if (role := node.member_of) is not None:
            _discard(self._members, role, name)
            if roster := self.rosters.get(role):
                roster.remove(name)
        elif spare := self.spares.pop(name, None):
            self.spares_by_unfitness[spare.unfit] -= 1
            self.available.discard(spare)
        elif APPLIED in node.metadata.annotations:
            _discard(self.former, ownership.carried_role(node), name)


def _discard(groups: dict[str, dict[str, Node]], role: str, name: str) -> None:
    if groups.get(role, {}).pop(name, None) and not groups[role]:
        del groups[role]
