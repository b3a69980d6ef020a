"""Plans every template from one snapshot, so that priority is exact and no Node is taken twice.

A plan has at most one write for each Node, and its writes are safe in any order and any subset:
a step that depends on another is planned only once the snapshot shows the other.
"""

from collections.abc import Container, Iterable, Iterator, Mapping

from watchbill_nodes.api.annotations import Cause, Replacement, Step
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import OUT_LABEL, RELEASING
from watchbill_nodes.decisions import changes, remediation
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.outages import Outages
from watchbill_nodes.decisions.plans import Plan, RolePlan, Snapshot
from watchbill_nodes.decisions.repair import admission
from watchbill_nodes.decisions.repair.guards import Guards
from watchbill_nodes.decisions.role import Role
from watchbill_nodes.decisions.role_planner import RolePlanner


def plan(snapshot: Snapshot) -> Plan:
    # 1. Bring the sorting of the Nodes up to date. Order the roles by priority, and then by name.
    fleet = snapshot.fleet
    fleet.assume(snapshot.templates, snapshot.unconfirmed, snapshot.set_aside)
    order = sorted(fleet.roles.values(), key=lambda role: (-role.spec.priority, role.name))
    latest = remediation.last_replacements(fleet.in_replacements.values())
    outages = Outages(snapshot)
    roles: dict[str, RolePlan] = {}
    taken: set[str] = set()
    for role in order:
        # 2. Plan each role from the spares that higher priorities have left.
        role_plan = RolePlan(role, paused=snapshot.paused or role.spec.paused)
        RolePlanner(role_plan, snapshot, outages, taken).plan(latest.get(role.name))
        if role_plan.missing:
            role_plan.behind = _ahead_of(role, roles.values())
        # 3. Keep the Nodes that it writes from the later roles. A dry run keeps none.
        if role_plan.acts:
            taken.update(change.before.name for change in role_plan.changes)
        roles[role.name] = role_plan
    # 4. Ask the guards about every repair, and start those that may.
    in_outage = [name for name, role_plan in roles.items() if _has_outage(role_plan)]
    guards = Guards(roles, in_outage, outages, snapshot)
    objections = {
        name: objection
        for name, (node, repair) in fleet.repairs.items()
        if repair.under_way and (objection := guards.objection(node, repair))
    }
    admitted = {it.before.name: it for it in admission.admit(roles, guards, snapshot)}
    # 5. Clean the spares, and finish with the Nodes that have left a role.
    leaving = [it for it in fleet.leaving.values() if _may_drain(it, roles, snapshot)]
    departures = {it.before.name: it for it in _departures(leaving, snapshot.drained)}
    others = departures | admitted | fleet.corrections
    labelling = [it for name, it in others.items() if name not in taken and not snapshot.paused]
    # 6. Name the Nodes to drain, each with the losses that its template allows.
    draining = _planned_drains(roles, leaving)
    for name, (_, repair) in fleet.repairs.items():
        if repair.step == Step.DRAINING and name not in objections:
            draining[name] = roles[repair.template].role.spec.allow_loss
    return Plan(roles, labelling, list(fleet.spares.values()), draining, in_outage, objections)


def _planned_drains(
    roles: Mapping[str, RolePlan], leaving: Iterable[Node]
) -> dict[str, tuple[str, ...]]:
    acting = [role_plan for role_plan in roles.values() if role_plan.acts]
    drains = {
        name: role_plan.role.spec.allow_loss for role_plan in acting for name in role_plan.draining
    }
    for node in leaving:
        role_plan = roles.get(node.metadata.labels[OUT_LABEL])
        drains[node.name] = role_plan.role.spec.allow_loss if role_plan else ()
    return drains


def _ahead_of(role: Role, earlier: Iterable[RolePlan]) -> str:
    # Nothing needs holding back: a role that is still short has taken every spare it can use.
    for other in earlier:
        higher = other.role.spec.priority > role.spec.priority
        if higher and other.acts and other.missing and other.role.competes_with(role):
            return other.role.name
    return ""


def _has_outage(role_plan: RolePlan) -> bool:
    return bool(role_plan.assessment and role_plan.assessment.reason == remediation.OUTAGE)


def _may_drain(node: Node, roles: Mapping[str, RolePlan], snapshot: Snapshot) -> bool:
    role_plan = roles.get(node.metadata.labels[OUT_LABEL])
    return node.spec.unschedulable and (role_plan.acts if role_plan else not snapshot.paused)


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
