"""What a template's status says of its part of a plan."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from k8score import Condition, set_conditions
from watchbill_nodes.api.node_template import NodeTemplateStatus, ReconcileInfo
from watchbill_nodes.decisions.plans import RolePlan
from watchbill_nodes.decisions.remediation import HEALTHY, NO_SPARE, OUTAGE, PAUSED, listed

SUFFICIENT, SUCCESS = "Sufficient", "ReconcileSuccess"
SCALED_DOWN, MEMBERS_HEALTHY = "ScaledDown", "MembersHealthy"
MOVED = "Moved"
ERROR, BLOCKED = "ReconcileError", "EvictionBlocked"
_LONGEST_PLAN, _LONGEST_DIFF = 100, 25  # together far below etcd's limit for an object


class RoleStatus(NamedTuple):
    part: RolePlan
    conditions: dict[str, Condition]


def evaluate(part: RolePlan, errors: Sequence[str], blocked: Mapping[str, str]) -> RoleStatus:
    """`errors` are its failed writes; `blocked` says what holds up the drain of a Node."""
    role = part.role
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    error = role.problem or (errors[0] + more if errors else "")
    # nyallocator's CRD requires a message, so none may be empty.
    conditions = [
        _sufficient(part, error),
        Condition.of(
            SUCCESS, not error, ERROR if error else SUCCESS, error or "nothing has failed"
        ),
    ]
    if role.spec.scale_down and not role.problem:
        conditions.append(_scaled_down(part, blocked))
    if assessment := part.assessment:
        reason = "DryRun" if assessment.replace and role.spec.dry_run else assessment.reason
        reason = PAUSED if assessment.replace and part.paused else reason
        conditions.append(
            Condition.of(MEMBERS_HEALTHY, reason == HEALTHY, reason, assessment.message)
        )
    if part.move:
        reason = PAUSED if part.paused else part.move.reason
        conditions.append(Condition.of(MOVED, False, reason, part.move.message))
    return RoleStatus(part, {condition.type: condition for condition in conditions})


def status_of(found: RoleStatus, now: datetime) -> NodeTemplateStatus:
    part, template = found.part, found.part.role.template
    ours = (SUFFICIENT, SUCCESS, SCALED_DOWN, MEMBERS_HEALTHY, MOVED)
    old = template.status.conditions if template.status else ()
    planned = part.changes[:_LONGEST_PLAN] if template.spec.dry_run else []
    in_outage = part.assessment and part.assessment.reason == OUTAGE
    return NodeTemplateStatus(
        current_nodes=part.current,
        ready_nodes=part.ready,
        last_replacement_time=part.last_replacement,
        outage_end_time=None if in_outage else part.outage_ended,
        reconcile_info=ReconcileInfo(observed_generation=template.metadata.generation),
        conditions=set_conditions(old, *found.conditions.values(), at=now, ours=ours),
        plan=tuple(change.shown(_LONGEST_DIFF) for change in planned),
    )


def _sufficient(part: RolePlan, error: str) -> Condition:
    spec = part.role.spec
    count = f"{part.current} of {spec.nodes} Nodes"
    if part.current >= spec.nodes:
        return Condition.of(SUFFICIENT, True, "SufficientNodes", count)
    if error:
        reason, why = ERROR, error
    elif part.paused:
        reason, why = PAUSED, "no Node is changed during the pause"
    elif spec.dry_run:
        more = spec.nodes - part.current - part.missing
        reason, why = "DryRun", f"without dryRun it would get {more} more"
    elif part.behind:
        reason, why = "HighPriorityNodeTemplateExists", f"{part.behind} is short and comes first"
    elif part.missing and part.keeps_places:
        reason, why = "Allocating", "a place is kept for a spare that cannot be fenced"
    elif part.missing:
        reason, why = NO_SPARE, "no ready, uncordoned spare matches the selector"
    else:
        reason, why = "Allocating", "spares are being allocated"
    return Condition.of(SUFFICIENT, False, reason, f"{count}: {why}")


def _scaled_down(part: RolePlan, blocked: Mapping[str, str]) -> Condition:
    if not part.releasing:
        return Condition.of(SCALED_DOWN, True, "NoSurplus", "no member is surplus")
    if part.role.spec.dry_run:
        return Condition.of(SCALED_DOWN, False, "DryRun", f"would drain {listed(part.releasing)}")
    if part.paused:
        return Condition.of(SCALED_DOWN, False, PAUSED, f"would drain {listed(part.releasing)}")
    if held := [f"{name}: {blocked[name]}" for name in part.releasing if name in blocked]:
        return Condition.of(SCALED_DOWN, False, BLOCKED, "; ".join(sorted(held)[:5]))
    message = f"waiting for the Pods to leave {listed(part.releasing)}"
    return Condition.of(SCALED_DOWN, False, "Draining", message)
