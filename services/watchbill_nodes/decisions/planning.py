"""Plans every template from one snapshot, so that priority is exact and no Node is taken twice.

A plan has at most one write for each Node, and its writes are safe in any order and any subset:
a step that depends on another is planned only once the snapshot shows the other.
"""

from collections.abc import Container, Iterable, Iterator, Mapping

from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import OUT_LABEL, RELEASING
from watchbill_nodes.api.records import Cause, Replacement
from watchbill_nodes.decisions import changes, remediation, rounds
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.plans import Plan, RolePlan, Snapshot
from watchbill_nodes.decisions.role import Role
from watchbill_nodes.decisions.role_planner import RolePlanner


def plan(snapshot: Snapshot) -> Plan:
    # 1. Bring the sorting of the Nodes up to date. Order the roles by priority, and then by name.
    fleet = snapshot.fleet
    fleet.assume(snapshot.templates, snapshot.unconfirmed, snapshot.set_aside)
    order = sorted(fleet.roles.values(), key=lambda role: (-role.spec.priority, role.name))
    latest = remediation.last_replacements(fleet.in_replacements.values())
    roles: dict[str, RolePlan] = {}
    taken: set[str] = set()
    for role in order:
        # 2. Plan each role from the spares that higher priorities have left.
        part = RolePlan(role, paused=snapshot.paused or role.spec.paused)
        RolePlanner(part, snapshot, taken).plan(latest.get(role.name))
        if part.missing:
            part.behind = _ahead_of(role, roles.values())
        # 3. Keep the Nodes that it writes from the later roles. A dry run keeps none.
        if part.acts:
            taken.update(change.before.name for change in part.changes)
        roles[role.name] = part
    # 4. Clean the spares, finish with the Nodes that have left a role, and start repairs.
    leaving = [it for it in fleet.leaving.values() if _may_drain(it, roles, snapshot)]
    in_rounds = list(fleet.rounds.values())
    in_outage = [name for name, part in roles.items() if _has_outage(part)]
    others = {change.before.name: change for change in _departures(leaving, snapshot.drained)}
    others |= {it.before.name: it for it in rounds.admit(in_rounds, roles, in_outage, snapshot)}
    labelling = [it for name, it in (others | fleet.corrections).items() if name not in taken]
    draining = [name for part in roles.values() if part.acts for name in part.draining]
    draining += [node.name for node in leaving]
    draining += [it.name for it, round in in_rounds if rounds.drains(round, roles, snapshot)]
    spares = list(fleet.spares.values())
    return Plan(roles, [] if snapshot.paused else labelling, spares, draining, in_outage)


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
