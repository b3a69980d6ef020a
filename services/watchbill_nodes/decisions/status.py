"""What a template's status says of its outcome."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from k8score import Condition, set_conditions
from watchbill_nodes.api.node_template import NodeTemplateStatus, ReconcileInfo
from watchbill_nodes.decisions.planning import Outcome
from watchbill_nodes.decisions.remediation import HEALTHY, NO_SPARE, listed

SUFFICIENT, SUCCESS = "Sufficient", "ReconcileSuccess"
SCALED_DOWN, MEMBERS_HEALTHY = "ScaledDown", "MembersHealthy"
ERROR, BLOCKED = "ReconcileError", "EvictionBlocked"
_LONGEST_PLAN, _LONGEST_DIFF = 100, 25  # together far below etcd's limit for an object


class Report(NamedTuple):
    outcome: Outcome
    conditions: dict[str, Condition]


def report(outcome: Outcome, errors: Sequence[str], blocked: Mapping[str, str]) -> Report:
    """`errors` are its failed writes; `blocked` says what holds up the drain of a Node."""
    role = outcome.role
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    error = role.problem or (errors[0] + more if errors else "")
    conditions = [
        _sufficient(outcome, error),
        _condition(SUCCESS, not error, ERROR if error else SUCCESS, error or "nothing has failed"),
    ]
    if role.spec.scale_down and not role.problem:
        conditions.append(_scaled_down(outcome, blocked))
    if verdict := outcome.verdict:
        reason = "DryRun" if verdict.replace and role.spec.dry_run else verdict.reason
        conditions.append(_condition(MEMBERS_HEALTHY, reason == HEALTHY, reason, verdict.message))
    return Report(outcome, {condition.type: condition for condition in conditions})


def status_of(report: Report, now: datetime) -> NodeTemplateStatus:
    outcome, template = report.outcome, report.outcome.role.template
    ours = (SUFFICIENT, SUCCESS, SCALED_DOWN, MEMBERS_HEALTHY)
    old = template.status.conditions if template.status else ()
    kept = [c for c in old if c.type in report.conditions or c.type not in ours]
    planned = outcome.changes[:_LONGEST_PLAN] if template.spec.dry_run else []
    return NodeTemplateStatus(
        current_nodes=outcome.current,
        reconcile_info=ReconcileInfo(observed_generation=template.metadata.generation),
        conditions=set_conditions(kept, *report.conditions.values(), at=now),
        plan=tuple(change.shown(_LONGEST_DIFF) for change in planned),
    )


def _sufficient(outcome: Outcome, error: str) -> Condition:
    spec = outcome.role.spec
    count = f"{outcome.current} of {spec.nodes} Nodes"
    if outcome.current >= spec.nodes:
        return _condition(SUFFICIENT, True, "SufficientNodes", count)
    if error:
        reason, why = ERROR, error
    elif spec.dry_run:
        more = spec.nodes - outcome.current - outcome.missing
        reason, why = "DryRun", f"without dryRun it would get {more} more"
    elif outcome.behind:
        reason, why = "HighPriorityNodeTemplateExists", f"{outcome.behind} is short and comes first"
    elif outcome.missing:
        reason, why = NO_SPARE, "no ready, uncordoned spare matches the selector"
    else:
        reason, why = "Allocating", "spares are being allocated"
    return _condition(SUFFICIENT, False, reason, f"{count}: {why}")


def _scaled_down(outcome: Outcome, blocked: Mapping[str, str]) -> Condition:
    if not outcome.releasing:
        return _condition(SCALED_DOWN, True, "NoSurplus", "no member is surplus")
    if outcome.role.spec.dry_run:
        return _condition(SCALED_DOWN, False, "DryRun", f"would drain {listed(outcome.releasing)}")
    if held := [f"{name}: {blocked[name]}" for name in outcome.releasing if name in blocked]:
        return _condition(SCALED_DOWN, False, BLOCKED, "; ".join(sorted(held)[:5]))
    message = f"waiting for the Pods to leave {listed(outcome.releasing)}"
    return _condition(SCALED_DOWN, False, "Draining", message)


def _condition(type: str, holds: bool, reason: str, message: str) -> Condition:
    # nyallocator's CRD requires a message, so none may be empty.
    return Condition(type=type, status="True" if holds else "False", reason=reason, message=message)
