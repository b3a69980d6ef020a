"""A check as `/api/summary` lists it. It is stored like this, except for `state`, which ages."""

import time
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, to_builtins

from watchbill_canary.decisions.state import PUSHED, CanaryState, CheckState
from watchbill_canary.decisions.verdict import UNSCHEDULED_SECONDS, Outcome, State, state_of
from watchbill_canary.probe import Identity
from watchbill_canary.probe.results import timings
from watchbill_canary.text import shortened

_TEXT_BYTES = 512
_FOR_EVER = 1e10


class Uptime(Struct):
    passed: int
    failed: int


class Latency(Struct):
    p99: float
    p97: float
    p95: float
    rolling1h: float
    """The mean."""

    @classmethod
    def of(cls, milliseconds: list[float]) -> "Latency":
        ordered = sorted(milliseconds) or [0]
        high = [ordered[-(len(ordered) * share // 100) - 1] for share in (1, 3, 5)]
        return cls(*(round(value, 1) for value in (*high, sum(ordered) / len(ordered))))


class Standing(Struct, kw_only=True, omit_defaults=True):
    """The fields of an item from which its state follows, and who may see it."""

    canary_namespace: str
    status: str
    """healthy, unhealthy, or unknown if there is no result."""
    invalid: bool = False
    internal: bool = False
    paused: bool = False
    valid_for: float | None = None
    """For how many seconds a result is current. An earlier release did not store it."""

    @property
    def outcome(self) -> Outcome | None:
        if self.status != "unhealthy":
            return "success" if self.status == "healthy" else None
        return "invalid" if self.invalid else "error" if self.internal else "failed"

    def expiry(self, checked: float) -> float:
        lifetime = UNSCHEDULED_SECONDS if self.valid_for is None else self.valid_for
        return lifetime and checked + lifetime

    def state_at(self, checked: float, now: float) -> State:
        return state_of(self.outcome, self.expiry(checked), self.paused, now)


class Listed(Standing, kw_only=True):
    """The fields of an item by which it is found and ordered."""

    id: str
    canary_name: str
    name: str
    namespace: str
    type: str
    labels: dict[str, str]
    owner: str
    endpoint: str = ""
    message: str = ""
    error: str = ""


class Item(Standing, kw_only=True, omit_defaults=True):
    id: str
    canary_id: str
    canary_name: str
    name: str
    namespace: str
    type: str
    description: str
    icon: str
    labels: dict[str, str]
    owner: str
    severity: str
    uptime: Uptime
    latency: Latency
    last_runtime: datetime
    """The start of 1970 if there is no result, since an earlier release requires a time."""
    last_transition_time: datetime
    created_at: datetime
    updated_at: datetime
    endpoint: str = ""
    message: str = ""
    error: str = ""
    parent_id: str = ""
    delete_strategy: str = ""
    objective: float | None = None
    span_start: float = 0
    """Since when it has been passing, or failing. Earlier spans have rows of their own."""
    pushed: dict[str, Any] | None = None
    """The spec that a pushed check has stated, if any."""
    skipped: bool = False
    timings: dict[str, float] = {}
    """The milliseconds of each phase of the last HTTP request."""
    state: State | None = None
    """Never stored."""

    @classmethod
    def of(cls, state: CanaryState, check: CheckState) -> "Item":
        identity, canary = check.identity, state.canary
        passed, durations = check.hour.results(time.time())
        checked = datetime.fromtimestamp(check.checked if check.outcome else 0, UTC)
        return cls(
            id=identity.id,
            canary_id=canary.metadata.uid,
            canary_name=canary.metadata.name,
            canary_namespace=canary.metadata.namespace,
            name=identity.name,
            namespace=identity.namespace,
            type=identity.type,
            description=identity.description,
            icon=identity.icon,
            labels=identity.labels,
            owner=canary.spec.owner,
            severity=canary.spec.severity,
            status="healthy" if check.passed else "unhealthy" if check.outcome else "unknown",
            valid_for=round(min(max(check.expires - check.checked, 0), _FOR_EVER), 1),
            internal=check.outcome == "error",
            uptime=Uptime(passed, len(durations) - passed),
            latency=Latency.of(durations),
            last_runtime=checked,
            last_transition_time=datetime.fromtimestamp(check.transitioned, UTC),
            created_at=datetime.fromtimestamp(check.created or check.transitioned, UTC),
            updated_at=datetime.fromtimestamp(check.checked or check.transitioned, UTC),
            endpoint=identity.endpoint,
            message=shortened(check.message, _TEXT_BYTES),
            error=shortened(check.error, _TEXT_BYTES),
            invalid=check.outcome == "invalid",
            paused=canary.paused,
            objective=canary.spec.objective,
            span_start=check.span_start,
            pushed=(state.root == PUSHED and to_builtins(canary.spec)) or None,
            skipped=check.skipped,
            timings=timings(check.phases),
            parent_id=identity.parent,
            delete_strategy=identity.delete_strategy,
        )

    def identity(self) -> Identity:
        return Identity(
            self.id,
            self.type,
            self.name,
            self.namespace,
            self.endpoint,
            self.description,
            self.icon,
            self.labels,
            self.parent_id,
            self.delete_strategy,
        )
