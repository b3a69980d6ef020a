"""A sick Node's round, from its replacement through repair and probation back to spare.

The plan admits a Node to its round, since the cap concerns all Nodes. Each later step concerns
one Node, and is one write to it.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from k8score import parse_duration
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import (
    OUT_OF_SERVICE,
    REPAIR,
    REPAIRS,
    Remediation,
    Repair,
    Taint,
)
from watchbill_nodes.api.records import PastRounds, Round, Step
from watchbill_nodes.decisions import changes
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.plans import RolePlan, Snapshot
from watchbill_nodes.decisions.remediation import clock, symptoms

_REMEMBERED = timedelta(days=30)
_LONGEST_HISTORY, _LONGEST_NOTE = 20, 300
# The value marks the taint as ours. One that somebody else has set is theirs to remove.
_FREE_THE_VOLUMES = Taint(key=OUT_OF_SERVICE, value="watchbill", effect="NoExecute")


def begun(node: Node, template: str, reason: str, now: datetime) -> Node:
    now = now.replace(microsecond=0)
    round = Round(template=template, step=Step.WAITING, started=now, since=now)
    return entering(node, round, Step.WAITING, f"it had {reason}", now)


def entering(node: Node, round: Round, step: Step, why: str, now: datetime, **fields: Any) -> Node:
    """The Node in that step. It is out of service in the step PoweredOff, and in no other."""
    now, why = now.replace(microsecond=0), why[:_LONGEST_NOTE]
    history = (*round.history, f"{clock(now)} {step}: {why}")[-_LONGEST_HISTORY:]
    round = replace(round, step=step, since=now, note=why, history=history, **fields)
    taints = [taint for taint in node.spec.taints if not is_ours(taint)]
    if step == Step.POWERED_OFF and all(taint.key != OUT_OF_SERVICE for taint in taints):
        taints.append(_FREE_THE_VOLUMES)
    # A member that only waits for its repair in place goes on working meanwhile.
    return node.edited(
        labels={REPAIR: step.value},
        annotations={REPAIR: round.encode()},
        taints=taints,
        cordoned=None if step == Step.WAITING else True,
    )


def noting(node: Node, round: Round, note: str) -> Node:
    """Says what it waits for. It is the very same object if it says so already."""
    if (note := note[:_LONGEST_NOTE]) == round.note:
        return node
    return node.edited(annotations={REPAIR: replace(round, note=note).encode()})


def is_ours(taint: Taint) -> bool:
    return (taint.key, taint.value) == (OUT_OF_SERVICE, _FREE_THE_VOLUMES.value)


def is_well(node: Node, policy: Remediation | None) -> bool:
    """A Node that says nothing of being Ready is not."""
    return node.is_ready and not (policy and symptoms(node, policy))


def finished(node: Node) -> Node:
    """A member goes back to work, and any other Node back to the spares."""
    node = changes.without_round(node).edited(cordoned=False)
    return node if node.member_of else changes.returned(node)


def policy_of(part: RolePlan | None) -> Repair | None:
    usable = part and not (part.role.problem or part.role.template.deleting)
    remediation = part.role.spec.remediation if part and usable else None
    return remediation.repair if remediation else None


def hold_up(part: RolePlan | None, in_outage: Sequence[str], paused: bool) -> str:
    """Why nothing more may be done to a Node of this role for now; empty if it may."""
    remediation = part.role.spec.remediation if part else None
    if paused or (part and part.paused) or (remediation and remediation.paused):
        return "repairs are paused"
    if (part and part.role.spec.dry_run) or ((policy := policy_of(part)) and policy.dry_run):
        return f"dry run: it would be drained, and repaired by {_ways(policy_of(part))}"
    return f"no repair starts during the outage of {in_outage[0]}" if in_outage else ""


def drains(round: Round, roles: Mapping[str, RolePlan], snapshot: Snapshot) -> bool:
    part = roles.get(round.template)
    allowed = snapshot.max_repairs and policy_of(part) and not hold_up(part, (), snapshot.paused)
    return round.step == Step.DRAINING and bool(allowed)


def admit(
    rounds: Sequence[tuple[Node, Round]],
    roles: Mapping[str, RolePlan],
    in_outage: Sequence[str],
    snapshot: Snapshot,
) -> Iterator[Change]:
    """Starts the rounds that wait, the oldest first, and tells the others why they wait."""
    # A former leader may have admitted a Node that is set aside.
    busy = sum(
        it.under_way or (it.step == Step.WAITING and node.name in snapshot.set_aside)
        for node, it in rounds
    )
    for node, round in sorted(rounds, key=lambda it: (it[1].started, it[0].name)):
        if round.step != Step.WAITING or node.name in snapshot.set_aside:
            continue
        part, now = roles.get(round.template), snapshot.now
        if not part or part.role.problem or part.role.template.deleting:
            continue  # the template may be in the middle of being replaced
        past = [
            it for it in (PastRounds.of(node) or PastRounds()).started if now - it < _REMEMBERED
        ]
        why = hold_up(part, in_outage, snapshot.paused)
        if not (policy := policy_of(part)):
            why, after = "its template asks for no repair any more", changes.without_round(node)
        elif node.member_of and node.name not in part.unhealthy:
            why, after = "it has recovered by itself", changes.without_round(node)
        elif why or busy >= snapshot.max_repairs:
            why = why or _over_the_cap(snapshot.max_repairs)
            after = noting(node, round, why)
        elif len(past) >= policy.max_rounds:
            why = f"it keeps coming back: it had {len(past)} rounds in the last 30 days"
            after = entering(node, round, Step.QUARANTINED, why, now)
        else:
            busy, why = busy + 1, "its repair begins"
            started = PastRounds(started=(*past, now.replace(microsecond=0))).encode()
            after = entering(
                node.edited(annotations={REPAIRS: started}), round, Step.DRAINING, why, now
            )
            yield Change(Action.REPAIR, round.template, why, node, after)
            continue
        if after is not node:
            yield Change(Action.UPDATE, round.template, why, node, after)


def _over_the_cap(cap: int) -> str:
    if not cap:
        return "the service may not repair: set the chart's repair.enabled (--max-repairs)"
    return f"it waits for its turn: at most {cap} Nodes are repaired at once"


def _ways(policy: Repair | None) -> str:
    ways = policy.ways if policy else ()
    return ", else ".join(it.template.kind if it.template else "a power cycle" for it in ways)


def later(start: datetime, duration: str) -> datetime:
    return start + timedelta(seconds=parse_duration(duration))
