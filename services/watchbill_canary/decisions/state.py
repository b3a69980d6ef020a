"""What is known now of the Canaries that run here. Every result enters through `States.record`."""

import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from k8score import Buckets
from watchbill_canary.api import Canary
from watchbill_canary.decisions import series
from watchbill_canary.decisions.plan import Step
from watchbill_canary.probe import Identity, Policy, Result
from watchbill_canary.text import shortened

Outcome = Literal["success", "failed", "invalid", "error"]
OUTCOMES: tuple[Outcome, ...] = ("success", "failed", "invalid", "error")
DURATION_BUCKETS = (5, 10, 25, 50, 200, 500, 1000, 3000, 10000, 30000)
MAX_CHECKS_PER_CANARY = 10_000
_HOUR = 3600


class LastHour:
    """Eight bytes a result: its time, and its duration with the verdict as the sign."""

    __slots__ = ("_times", "_values")

    def __init__(self) -> None:
        self._times, self._values = array("I"), array("f")

    def add(self, at: float, passed: bool, milliseconds: float) -> None:
        self._times.append(max([int(at), *self._times[-1:]]))  # sorted, if the clock is set back
        self._values.append((milliseconds + 1) * (1 if passed else -1))
        self._trim(at)

    def summary(self, now: float) -> tuple[int, int, float]:
        """How many passed, how many there were, and the 95th percentile of their durations."""
        passed, durations = self.results(now)
        count = len(durations)
        return passed, count, sorted(durations)[-(count // 20) - 1] if count else 0

    def results(self, now: float) -> tuple[int, list[float]]:
        """How many passed, and all the durations."""
        self._trim(now)
        return sum(value > 0 for value in self._values), [abs(v) - 1 for v in self._values]

    def _trim(self, now: float) -> None:
        # Only a webhook can give more than one result a second.
        if old := max(bisect_left(self._times, now - _HOUR), len(self._times) - _HOUR):
            del self._times[:old], self._values[:old]


@dataclass(slots=True)
class CheckState:
    identity: Identity
    outcome: Outcome = "success"
    message: str = ""
    error: str = ""
    checked: float = 0
    transitioned: float = 0
    duration: float = 0
    detail: Any = None
    hour: LastHour = field(default_factory=LastHour)
    counts: list[int] = field(default_factory=lambda: [0] * len(OUTCOMES))
    durations: Buckets = field(default_factory=lambda: Buckets(DURATION_BUCKETS))
    extra: series.Owned = field(default_factory=dict)
    created: float = 0
    spec: int = 0
    """The checksum of the spec that gave the last result."""

    @property
    def passed(self) -> bool:
        return self.outcome == "success"


@dataclass(slots=True)
class CanaryState:
    canary: Canary
    checks: dict[str, CheckState] = field(default_factory=dict)
    order: tuple[str, ...] = ()
    """The ids of the checks in the spec."""
    changed: bool = False
    """A verdict, a message or the set of checks is no longer what the status says."""
    wants_detail: bool = False
    root: str = ""
    """The uid of the object that it comes from: its own, unless it was generated."""
    spec: int = 0
    """The checksum of its spec."""

    def in_order(self) -> list[CheckState]:
        place = {id: index for index, id in enumerate(self.order)}
        return sorted(
            self.checks.values(),
            key=lambda state: place.get(state.identity.parent or state.identity.id, len(place)),
        )


class Listener:
    """Hears of the changes to the states. None of its methods may block or raise."""

    def recorded(self, state: CanaryState, check: CheckState, result: Result) -> None:
        """`result` is redacted and cut to size."""

    def retired(self, state: CanaryState, check: CheckState) -> None:
        """The check no longer exists."""

    def changed(self, state: CanaryState) -> None:
        """Something that all of its checks share has changed, such as whether it is paused."""


class States:
    def __init__(self, policy: Policy, listeners: Sequence[Listener] = ()) -> None:
        self.canaries: dict[str, CanaryState] = {}
        self._listeners = listeners
        self._policy = policy
        self._checks: dict[str, CheckState] = {}
        self._names = series.Names()

    def follow(self, canary: Canary, checks: Iterable[Identity], root: str = "") -> CanaryState:
        """Takes a Canary's current form, and forgets the checks that it no longer lists."""
        state = self.canaries.setdefault(canary.metadata.uid, CanaryState(canary))
        listed = {identity.id: identity for identity in checks}
        scaled = msgspec.structs.replace(state.canary.spec, replicas=canary.spec.replicas)
        edited = scaled != canary.spec
        if state.canary.paused != canary.paused:
            for listener in self._listeners:
                listener.changed(state)
        state.canary, state.order = canary, tuple(listed)
        encoded = msgspec.json.encode(canary.spec)
        state.wants_detail, state.spec = b"last_result" in encoded, zlib.crc32(encoded)
        state.root = root or canary.metadata.uid
        for id, check in list(state.checks.items()):
            if (check.identity.parent or id) not in listed:
                self._forget(state, id)
            elif edited:  # its URL or its metrics may be others now
                self._names.release(check.extra)
        return state

    def restore_from_status(self, state: CanaryState, steps: list[Step]) -> float | None:
        """Takes up the verdicts that an earlier process left in the status.

        Gives the time of the last run, if they are complete and those of this very spec.
        """
        canary, status = state.canary, state.canary.status
        if not (status and status.last_check) or status.status == "Invalid":
            return None  # what made it Invalid may have been this process's flags
        if status.observed_generation != canary.metadata.generation:
            return None
        known = {step.check.id: step.check for step in steps if step.check.id in state.order}
        if len(generators := [step.check for step in steps if step.spec.transform]) == 1:
            [parent] = generators
            for name, id in status.checks.items():
                generated = msgspec.structs.replace(parent, id=id, name=name, parent=parent.id)
                known.setdefault(id, generated)
        for id, stored in status.check_status.items():
            if id in known and stored.last_check and stored.last_transitioned_time:
                state.checks[id] = self._checks[id] = CheckState(
                    known[id],
                    "failed" if stored.error_message else "success",
                    stored.message,
                    stored.error_message,
                    stored.last_check.timestamp(),
                    stored.last_transitioned_time.timestamp(),
                    spec=state.spec,
                )
        return status.last_check.timestamp() if state.checks.keys() >= set(state.order) else None

    def restore_from_history(self, state: CanaryState, stored: CheckState) -> None:
        """Takes up a check from the history, which may be older or newer than the status."""
        id, known = stored.identity.id, state.checks.get(stored.identity.id)
        if (stored.identity.parent or id) not in state.order:
            for listener in self._listeners:
                listener.retired(state, stored)
        elif known and known.checked > stored.checked:
            known.created = stored.created
            if not any(known.counts):
                known.hour = stored.hour
        else:
            if known and not stored.identity.parent:
                stored.identity = known.identity
            state.changed |= bool(known and known.outcome != stored.outcome)
            state.checks[id] = self._checks[id] = stored

    def record(
        self, state: CanaryState, result: Result, now: float, *, pushed: bool = False
    ) -> None:
        """A `pushed` result tells only of some generated checks, so the others stay."""
        generated = result.generated or []
        new = sum(each.check.id not in state.checks for each in generated)
        if new and len(state.checks) + new > MAX_CHECKS_PER_CANARY:
            result.fail(f"the Canary would have more than {MAX_CHECKS_PER_CANARY:,} checks")
            generated = [each for each in generated if each.check.id in state.checks]
        for each in (result, *generated):
            self._record(state, each, now, pushed)
            if each.final:
                self._forget(state, each.check.id)
        if result.generated is not None and not pushed:
            current = {each.check.id for each in generated}
            for id, check in list(state.checks.items()):
                if check.identity.parent == result.check.id and id not in current:
                    self._retire(state, check.identity, now)

    def drop(self, uid: str, *, retire: bool = True) -> None:
        """Without `retire` its checks stay in the history, for the replica that runs it next."""
        if state := self.canaries.pop(uid, None):
            for id in list(state.checks):
                self._forget(state, id, retire=retire)

    def last_result(self, check_id: str) -> dict[str, Any] | None:
        if not (check := self._checks.get(check_id)):
            return None
        return {
            "status": check.passed,
            "invalid": check.outcome == "invalid",
            "createdAt": datetime.fromtimestamp(check.checked, UTC),
            "duration": round(check.duration),
            "message": check.message,
            "error": check.error,
            "results": {} if check.detail is None else check.detail,
        }

    def _record(self, state: CanaryState, result: Result, now: float, pushed: bool) -> None:
        id = result.check.id
        if not (check := state.checks.get(id)):
            check = state.checks[id] = self._checks[id] = CheckState(result.check, transitioned=now)
            check.created = now
            state.changed = True
        self._names.observe(check.extra, result, keep_gauges=pushed)
        result.message = shortened(result.message, self._policy.max_message)
        result.error = shortened(result.error, self._policy.max_error)
        outcome = _outcome(result)
        if check.passed != result.passed:
            check.transitioned = now
        if (check.outcome, check.message, check.error) != (outcome, result.message, result.error):
            check.outcome, check.message, check.error = outcome, result.message, result.error
            state.changed = True
        check.identity, check.checked, check.spec = result.check, now, state.spec
        check.duration = duration = min(max(result.duration or 0, 0), 1e12)
        check.counts[OUTCOMES.index(outcome)] += 1
        if duration:
            check.durations.observe(duration)
        if not result.invalid:
            check.hour.add(now, result.passed, duration)
        check.detail = result.detail if state.wants_detail else None
        for listener in self._listeners:
            listener.recorded(state, check, result)

    def _retire(self, state: CanaryState, check: Identity, now: float) -> None:
        if check.delete_strategy in ("MarkHealthy", "MarkUnhealthy"):
            closing = Result(check, now, duration=0, final=True)
            closing.passed = check.delete_strategy == "MarkHealthy"
            closing.message = "the transform no longer generates this check"
            self._record(state, closing, now, pushed=False)
        self._forget(state, check.id)

    def _forget(self, state: CanaryState, id: str, *, retire: bool = True) -> None:
        check = state.checks.pop(id)
        self._names.release(check.extra)
        for listener in self._listeners if retire else ():
            listener.retired(state, check)
        self._checks.pop(id, None)
        state.changed = True


def _outcome(result: Result) -> Outcome:
    if result.passed:
        return "success"
    return "invalid" if result.invalid else "error" if result.internal else "failed"
