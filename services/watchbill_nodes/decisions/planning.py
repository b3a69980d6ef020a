"""Plans every template from one snapshot, so that priority is exact and no Node is taken twice.

A plan has at most one write for each Node, and its writes are safe in any order and any subset:
a step that depends on another is planned only once the snapshot shows the other.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from msgspec.structs import replace

from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import RELEASING, REPLACED, REPLACES, NodeTemplate
from watchbill_nodes.decisions import changes, remediation, spread
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.ownership import applied
from watchbill_nodes.decisions.remediation import Assessment, Replacement
from watchbill_nodes.decisions.role import Role
from watchbill_nodes.decisions.spares import Spares


@dataclass(frozen=True)
class Snapshot:
    templates: Iterable[NodeTemplate]
    nodes: Iterable[Node]
    now: datetime
    unconfirmed: Mapping[str, Change] = field(default_factory=dict)
    """Writes that may yet land, by Node."""
    refused: Container[str] = ()
    """Nodes that the server would not let us write."""
    drained: Container[str] = ()


@dataclass
class RolePlan:
    """One template's part of a plan. The counts are those of the snapshot, before any change."""

    role: Role
    changes: list[Change] = field(default_factory=list)
    zones: Counter[str] = field(default_factory=Counter)
    spares: int = 0
    missing: int = 0
    """Members still lacking once the changes are made."""
    behind: str = ""
    """A higher priority that would get the next spare."""
    unsettled: bool = False
    releasing: list[str] = field(default_factory=list)
    draining: list[str] = field(default_factory=list)
    unhealthy: list[str] = field(default_factory=list)
    assessment: Assessment | None = None
    last_replacement: datetime | None = None

    @property
    def current(self) -> int:
        return self.zones.total()

    @property
    def acts(self) -> bool:
        role = self.role
        # Even a template with a problem lets its members go when it is deleted.
        return not role.spec.dry_run and (not role.problem or role.template.deleting)


@dataclass(frozen=True)
class Plan:
    roles: dict[str, RolePlan]
    """By template, from the highest priority down."""
    labelling: list[Change]
    spares: list[Node]

    @property
    def writes(self) -> list[Change]:
        acting = (part for part in self.roles.values() if part.acts)
        return [*(change for part in acting for change in part.changes), *self.labelling]


def plan(snapshot: Snapshot) -> Plan:
    # 1. Sort the Nodes into members and spares. An unconfirmed allocation counts as made.
    nodes = list(snapshot.nodes)
    members, free, mislabelled = _sort(nodes, snapshot.unconfirmed)
    # 2. Order the roles by priority, and then by name.
    order = sorted(map(Role, snapshot.templates), key=lambda role: (-role.spec.priority, role.name))
    spares = Spares(free, order)
    latest = {record.template: record.at for record in reversed(remediation.history(nodes))}
    roles: dict[str, RolePlan] = {}
    for role in order:
        # 3. Plan each role from the spares that higher priorities have left.
        part = RolePlan(role, last_replacement=latest.get(role.name))
        _RolePlanner(part, snapshot, spares, mislabelled).plan(members[role.name])
        if part.missing:
            part.behind = _ahead_of(role, roles.values())
        # 4. Keep the Nodes that it writes from the later roles. A dry run keeps none.
        for change in part.changes if part.acts else ():
            mislabelled.pop(change.before.name, None)
            spares.taken.add(change.before.name)
        roles[role.name] = part
    # 5. Correct the spare label on the Nodes that no role writes.
    return Plan(roles, list(mislabelled.values()), free)


def _sort(
    nodes: list[Node], unconfirmed: Mapping[str, Change]
) -> tuple[Mapping[str, list[Node]], list[Node], dict[str, Change]]:
    """The members by template, the spares, and the corrections of the spare label by Node."""
    members, free, mislabelled = defaultdict(list), [], {}
    for node in nodes:
        write = unconfirmed.get(node.name)
        if write and write.action == Action.ALLOCATE:
            node = write.after
        if (labelled := changes.spare_labelled(node)) is not node:
            why = "the spare label follows the spare taint"
            mislabelled[node.name] = Change(Action.LABEL, "", why, node, labelled)
        if (name := node.member_of) is not None:
            members[name].append(node)
        elif node.tainted_spare:
            free.append(labelled)
    return members, free, mislabelled


def _ahead_of(role: Role, earlier: Iterable[RolePlan]) -> str:
    # Nothing needs holding back: a role that is still short has taken every spare it can use.
    for other in earlier:
        higher = other.role.spec.priority > role.spec.priority
        if higher and other.acts and other.missing and other.role.competes_with(role):
            return other.role.name
    return ""


class _RolePlanner:
    """Fills in one template's part of a plan, from the spares that higher priorities have left."""

    def __init__(
        self,
        part: RolePlan,
        snapshot: Snapshot,
        spares: Spares,
        mislabelled: Mapping[str, Change],
    ) -> None:
        self._plan = part
        self._role = part.role
        self._spec = part.role.spec
        self._snapshot = snapshot
        self._spares = spares
        self._mislabelled = mislabelled
        self._candidates: list[Node] = []

    def plan(self, members: list[Node]) -> None:
        role, part, unconfirmed = self._role, self._plan, self._snapshot.unconfirmed
        part.unsettled = any(it.template == role.name for it in unconfirmed.values())
        if role.template.deleting:
            for node in members:
                self._add(
                    Action.DISOWN, "its template is being deleted", node, changes.disowned(node)
                )
            return
        if not role.problem:
            members = self._expel_strays(members)
        part.zones.update(
            spread.zone_of(node, self._spec.topology_key)
            for node in members
            if not (node.name in unconfirmed and unconfirmed[node.name].action == Action.ALLOCATE)
        )
        if role.problem:
            return
        self._candidates = self._spares.suiting(role)
        part.spares = len(self._candidates)
        members = self._release_surplus(self._retire_replaced(members))
        self._update(members)
        part.missing = max(self._spec.nodes - len(members), 0)
        why = f"it has {len(members)} of {self._spec.nodes} Nodes"
        joined = self._take(part.missing, members)
        for node in joined:
            self._add(Action.ALLOCATE, why, node, changes.allocated(node, role))
        part.missing -= len(joined)
        self._remediate(members, joined)

    def _add(self, action: Action, why: str, before: Node, after: Node) -> None:
        if labelling := self._mislabelled.get(before.name):
            before = labelling.before  # a new spare gets its role without the spare label first
        self._plan.changes.append(Change(action, self._role.name, why, before, after))

    def _take(self, count: int, members: list[Node]) -> list[Node]:
        if not count:
            return []
        taken = self._spares.taken | {change.before.name for change in self._plan.changes}
        left = [node for node in self._candidates if node.name not in taken]
        order = spread.joiners(left, members, self._spec.topology_key, self._snapshot.refused)
        return list(islice(order, min(count, len(left))))

    def _expel_strays(self, members: list[Node]) -> list[Node]:
        matching = []
        for node in members:
            if self._spec.selector.matches(node.metadata.labels):
                matching.append(node)
            else:
                why = "it no longer matches the selector"
                self._add(Action.EXPEL, why, node, changes.expelled(node))
        return matching

    def _retire_replaced(self, members: list[Node]) -> list[Node]:
        """Finishes what was begun, even if the member has recovered: its successor is at work."""
        under_way = {
            record.uid: record
            for node in members
            if (record := remediation.replaces(node)) and not record.done and record.by == node.name
        }
        if not under_way:
            return members
        for node in members:
            if record := under_way.get(node.metadata.uid):
                why = f"it had {record.reason}, and {record.by} replaces it"
                self._plan.unhealthy.append(node.name)
                self._plan.assessment = Assessment(remediation.REPLACING, f"{node.name}: {why}")
                if not self._plan.unsettled:
                    note = {REPLACED: record.encode()}
                    retired = changes.expelled(node).edited(annotations=note, cordoned=True)
                    self._add(Action.RETIRE, why, node, retired)
        return [node for node in members if node.metadata.uid not in under_way]

    def _release_surplus(self, members: list[Node]) -> list[Node]:
        spec, part = self._spec, self._plan
        surplus = len(members) - spec.nodes
        if not spec.scale_down or surplus <= 0:
            return members
        why = f"it has {len(members)} Nodes and needs {spec.nodes}"
        for node in islice(spread.leavers(members, spec.topology_key, self._urgency), surplus):
            part.releasing.append(node.name)
            if part.unsettled:  # the count may include a Node that never joined
                continue
            if (cordoned := changes.cordoned_for_release(node)) is not node:
                self._add(Action.CORDON, f"{why}, so this one is drained", node, cordoned)
                continue
            part.draining.append(node.name)
            if node.name in self._snapshot.drained:
                self._add(Action.RELEASE, why, node, changes.released(node, self._role))
        leaving = set(part.releasing)
        return [node for node in members if node.name not in leaving]

    def _urgency(self, node: Node) -> int:
        policy = self._spec.remediation
        if changes.is_releasing(node):
            return 2
        return bool(node.unfit or (policy and remediation.symptoms(node, policy)))

    def _update(self, members: list[Node]) -> None:
        for node in members:
            after = applied(node, self._role)
            if after is node and node.metadata.annotations.keys().isdisjoint((RELEASING, REPLACES)):
                continue
            after = changes.kept(after)
            why = "it is needed after all" if changes.is_releasing(node) else "the template differs"
            record = remediation.replaces(node)
            if record and not record.done and record.node not in self._plan.unhealthy:
                after = after.edited(annotations={REPLACES: replace(record, done=True).encode()})
                why = f"it has replaced {record.node}"
            if after is not node:
                self._add(Action.UPDATE, why, node, after)

    def _remediate(self, members: list[Node], joined: list[Node]) -> None:
        policy, part, now = self._spec.remediation, self._plan, self._snapshot.now
        if not policy:
            return
        ill = remediation.illnesses(members, policy, now)
        part.unhealthy += [illness.node.name for illness in ill]
        if part.assessment:  # one replacement at a time
            return
        assessment = remediation.judge(ill, len(members), policy, part.last_replacement, now)
        part.assessment = assessment
        if not assessment.replace or part.unsettled:
            return
        sick = assessment.replace.node
        spares = self._take(1, [node for node in members + joined if node is not sick])
        if not spares:
            message = f"{assessment.message}, and stays because no healthy spare matches"
            part.assessment = Assessment(remediation.NO_SPARE, message)
            return
        [spare] = spares
        record = Replacement(
            template=self._role.name,
            node=sick.name,
            uid=sick.metadata.uid,
            by=spare.name,
            reason=assessment.replace.reason,
            at=now.replace(microsecond=0),
            streak=assessment.streak,
        )
        after = changes.allocated(spare, self._role).edited(annotations={REPLACES: record.encode()})
        self._add(
            Action.ALLOCATE, f"it replaces {sick.name}, which had {record.reason}", spare, after
        )
