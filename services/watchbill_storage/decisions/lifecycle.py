"""Which lifecycle probes are due, what their results count for, and which volumes have leaked."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from watchbill_storage.api.kinds import Volume
from watchbill_storage.api.pie_probe import LifecycleResult
from watchbill_storage.decisions.suites import Suite

PASSING, FAILING, PENDING, NOT_PROBED = "Passing", "Failing", "Pending", "NotProbed"
NEEDS_TWO_NODES = ("moving", "sharing")


def _is_older(result: LifecycleResult | None, seconds: float, at: datetime) -> bool:
    return not (result and result.time) or at - result.time >= timedelta(seconds=seconds)


def obstacle_to(suite: Suite, probe: str, usable_nodes: int, leaks: int) -> str:
    """Why this probe does not run; empty if it does."""
    if suite.spec.suspend:
        return "suspended"
    if too_many := too_many_leaks(suite, leaks):
        return too_many
    if not usable_nodes:
        return "no selected Node takes probe Pods"
    return "it needs two Nodes" if usable_nodes < 2 and probe in NEEDS_TWO_NODES else ""


def too_many_leaks(suite: Suite, leaks: int) -> str:
    policy = suite.spec.lifecycle
    if policy and leaks >= policy.max_leaks:
        return f"{leaks} volumes have leaked, so no more are provisioned"
    return ""


def current(
    suite: Suite,
    last: Mapping[str, LifecycleResult],
    usable_nodes: int,
    leaked: list[str],
    at: datetime,
) -> tuple[LifecycleResult, ...]:
    """What the status says of each lifecycle probe, given its `last` result."""

    def shown(probe: str) -> LifecycleResult:
        result = last.get(probe)
        if probe == "deletion" and leaked:
            message = f"{len(leaked)} volumes are not deleted, such as {min(leaked)}"
            return LifecycleResult(probe=probe, state=FAILING, stage=probe, message=message)
        if why := obstacle_to(suite, probe, usable_nodes, len(leaked)):
            return LifecycleResult(probe=probe, state=NOT_PROBED, message=why)
        if not (result and result.time):
            return LifecycleResult(probe=probe, state=PENDING)
        lasts = 2 * suite.lifecycle_period + len(suite.lifecycle_probes) * suite.lifecycle_timeout
        if result.state == PASSING and _is_older(result, lasts, at):
            return LifecycleResult(probe=probe, state=PENDING)
        return result

    return tuple(map(shown, suite.lifecycle_probes))


def next_due(suite: Suite, shown: Iterable[LifecycleResult], at: datetime) -> str:
    """The probe that has waited longest; empty if none is due."""
    due = [
        (it.time.timestamp() if it.time else 0, it.probe)
        for it in shown
        if it.state == PENDING or (it.time and _is_older(it, suite.lifecycle_period, at))
    ]
    return min(due)[1] if due else ""


def name_prefix(suite: Suite) -> str:
    """That of every claim, Pod and snapshot that a PieProbe's lifecycle probes make."""
    return suite.subject("").cron_job_name().replace("provision-", "lifecycle-", 1)


def leaked(suite: Suite, released: Iterable[Volume], at: datetime) -> list[str]:
    """The volumes of this suite's short-lived claims that have outlasted them for too long."""
    ours = (f"{name_prefix(suite)}-", f"{suite.subject('').cron_job_name()}-")
    before = at - timedelta(seconds=suite.lifecycle_timeout)
    return [
        it.metadata.name
        for it in released
        if it.spec.claim_ref.name.startswith(ours)
        and (it.status.last_phase_transition_time or before) <= before
    ]
