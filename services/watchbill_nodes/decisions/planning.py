"""Plans every template from one snapshot, so that priority is exact and no Node is taken twice.

A plan has at most one write for each Node, and its writes are safe in any order and any subset:
a step that depends on another is planned only once the snapshot shows the other.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping

from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import APPLIED, OUT_LABEL, RELEASING, REPAIR
from watchbill_nodes.api.records import Cause, Replacement, Round
from watchbill_nodes.decisions import changes, ownership, remediation, rounds
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.plans import Plan, RolePlan, Snapshot
from watchbill_nodes.decisions.role import Role
from watchbill_nodes.decisions.role_planner import RolePlanner
from watchbill_nodes.decisions.spares import Spares


def plan(snapshot: Snapshot) -> Plan:
    # 1. Order the roles by priority, and then by name.
    order = sorted(map(Role, snapshot.templates), key=lambda role: (-role.spec.priority, role.name))
    # 2. Sort the Nodes into members, spares and the rest, and clean the spares.
    fleet = _Fleet(snapshot, {role.name: role for role in order})
    spares = Spares((it for it in fleet.spares if it.name not in snapshot.set_aside), order)
    latest = remediation.last_replacements(fleet.nodes)
    roles: dict[str, RolePlan] = {}
    for role in order:
        # 3. Plan each role from the spares that higher priorities have left.
        part = RolePlan(role, paused=snapshot.paused or role.spec.paused)
        RolePlanner(part, snapshot, spares, fleet.corrections).plan(
            fleet.members[role.name], fleet.former[role.name], latest.get(role.name)
        )
        if part.missing:
            part.behind = _ahead_of(role, roles.values())
        # 4. Keep the Nodes that it writes from the later roles. A dry run keeps none.
        for change in part.changes if part.acts else ():
            fleet.corrections.pop(change.before.name, None)
            spares.taken.add(change.before.name)
        roles[role.name] = part
    # 5. Finish with the Nodes that have left a role, and start repairs up to the cap.
    leaving = [it for it in fleet.leaving if _may_drain(it, roles, snapshot)]
    in_outage = [name for name, part in roles.items() if _has_outage(part)]
    others = {change.before.name: change for change in _departures(leaving, snapshot.drained)}
    others |= {it.before.name: it for it in rounds.admit(fleet.rounds, roles, in_outage, snapshot)}
    labelling = [
        it for name, it in (others | fleet.corrections).items() if name not in spares.taken
    ]
    draining = [name for part in roles.values() if part.acts for name in part.draining]
    draining += [node.name for node in leaving]
    draining += [it.name for it, round in fleet.rounds if rounds.drains(round, roles, snapshot)]
    return Plan(roles, [] if snapshot.paused else labelling, fleet.spares, draining, in_outage)


class _Fleet:
    """The Nodes by what they are. An unconfirmed allocation or start of a repair counts as made."""

    def __init__(self, snapshot: Snapshot, roles: Mapping[str, Role]) -> None:
        self.nodes = list(snapshot.nodes)
        self.members = defaultdict[str, list[Node]](list)
        self.former = defaultdict[str, list[Node]](list)
        """Those that still carry a role whose template was deleted."""
        self.spares: list[Node] = []
        self.leaving: list[Node] = []
        self.rounds: list[tuple[Node, Round]] = []
        self.corrections: dict[str, Change] = {}
        for node in self.nodes:
            write = snapshot.unconfirmed.get(node.name)
            if write and write.action in (Action.ALLOCATE, Action.REPAIR):
                node = write.after
            self._sort(node, roles)

    def _sort(self, node: Node, roles: Mapping[str, Role]) -> None:
        annotations, name = node.metadata.annotations, node.member_of
        round = Round.of(node) if REPAIR in annotations else None
        is_spare = name is None and node.tainted_spare and not (round and round.owns_the_machine)
        right = changes.as_spare(node, roles) if is_spare else changes.spare_labelled(node)
        if right is not node:
            why = "a spare carries nothing of a role" if APPLIED in annotations and is_spare else ""
            why = why or "the spare label follows the spare taint"
            self.corrections[node.name] = Change(Action.LABEL, "", why, node, right)
        if round and not is_spare:
            self.rounds.append((node, round))
        if name is not None:
            self.members[name].append(node)
        elif is_spare:
            self.spares.append(right)
        elif OUT_LABEL in node.metadata.labels:
            if RELEASING in annotations:
                self.leaving.append(node)
        elif APPLIED in annotations and (role := ownership.carried_role(node)):
            self.former[role].append(node)


def _ahead_of(role: Role, earlier: Iterable[RolePlan]) -> str:
    # Nothing needs holding back: a role that is still short has taken every spare it can use.
    for other in earlier:
        higher = other.role.spec.priority > role.spec.priority
        if higher and other.acts and other.missing and other.role.competes_with(role):
            return other.role.name
    return ""


def _has_outage(part: RolePlan) -> bool:
    return bool(part.assessment and part.assessment.reason == remediation.OUTAGE)


def _may_drain(node: Node, roles: Mapping[str, RolePlan], snapshot: Snapshot) -> bool:
    part = roles.get(node.metadata.labels[OUT_LABEL])
    return node.spec.unschedulable and (part.acts if part else not snapshot.paused)


def _departures(leaving: Iterable[Node], drained: Container[str]) -> Iterator[Change]:
    """A Node that a planned move has taken out is drained. Only a rebalance makes it spare."""
    for node in leaving:
        if node.name in drained:
            record = Replacement.that_removed(node)
            template = node.metadata.labels[OUT_LABEL]
            if record and record.cause == Cause.REBALANCE:
                after = changes.returned(changes.kept(node))
                yield Change(Action.RELEASE, template, "it is drained", node, after)
            else:
                after = node.edited(annotations={RELEASING: None})
                yield Change(Action.UPDATE, template, "it is drained, and stays out", node, after)
