"""What is known now of the Canaries that run here. Every result enters through `States.record`."""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from k8score import Buckets
from watchbill_canary.api import Canary
from watchbill_canary.checks.webhook import Webhook
from watchbill_canary.decisions import heartbeat, series, verdict
from watchbill_canary.decisions.availability import DAY, Span
from watchbill_canary.decisions.last_hour import LastHour
from watchbill_canary.decisions.plan import Step
from watchbill_canary.decisions.verdict import OUTCOMES, Outcome, State
from watchbill_canary.probe import Identity, Policy, Result
from watchbill_canary.text import shortened

PUSHED = "pushed"
"""The root of the checks whose results come from outside."""
DURATION_BUCKETS = (5, 10, 25, 50, 200, 500, 1000, 3000, 10000, 30000)
MAX_CHECKS_PER_CANARY = 10_000
_LONGEST_RUN_SECONDS = 3600


@dataclass(slots=True)
class CheckState:
    identity: Identity
    outcome: Outcome | None = None
    """Of the last result. The fields about that result are empty while there is none."""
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
    expires: float = 0
    """When the last result stops being current."""
    announced: State = "unknown"
    """Its state when the listeners last heard of it."""
    span_start: float = 0
    """Since when it has been passing, or failing, without a gap. 0 if it is neither."""
    span_end: float = 0
    """Until when that lasts, unless another result comes."""
    skipped: bool = False
    """The last run left it out. It then has no outcome, and `message` says why."""
    phases: Sequence[float] = ()
    relisted: bool = False
    """The last result gave it other labels, or changed how it is listed in another way."""

    @property
    def passed(self) -> bool:
        return self.outcome == "success"


@dataclass(slots=True)
class CanaryState:
    canary: Canary
    checks: dict[str, CheckState] = field(default_factory=dict)
    listed: dict[str, Identity] = field(default_factory=dict)
    """The checks in the spec, in order and by id."""
    changed: bool = False
    """A verdict, a message or the set of checks is no longer what the status says."""
    wants_detail: bool = False
    root: str = ""
    """The uid of the object that it comes from: its own, unless it was generated."""
    spec: int = 0
    """The checksum of its spec."""
    review_at: float = math.inf
    """When `States.review` should next look for checks without a current result."""
    since: float = 0
    """Since when this process has run this spec without a pause."""
    heartbeat: Webhook | None = None

    def origin(self, check: CheckState) -> Identity:
        """The check in the spec that it is, or that generated it."""
        return self.listed.get(check.identity.parent or check.identity.id, check.identity)

    def is_called(self, check: CheckState) -> bool:
        """Whether its results come from outside, and not from a run."""
        return self.root == PUSHED or self.origin(check).type == "webhook"

    def of(self, check: CheckState, now: float) -> State:
        return verdict.state_of(check.outcome, check.expires, self.canary.paused, now)

    def has_result(self, id: str) -> bool:
        return id in self.checks and self.checks[id].outcome is not None

    def expiry(self, check: CheckState) -> float:
        """Only a failure outlasts an edit. Any other result may be of another target or test."""
        if check.outcome is None or (check.spec != self.spec and check.outcome != "failed"):
            return 0
        if check.outcome == "invalid":
            return math.inf
        if self.is_called(check):
            return self.overdue(check, check.checked)
        # The next result of a check that takes longer than its period cannot come any sooner.
        running, spec = min(check.duration / 1000, _LONGEST_RUN_SECONDS), self.canary.spec
        return verdict.expiry(spec.schedule, spec.interval, check.checked) + running

    def overdue(self, check: CheckState, since: float) -> float:
        """When a result is overdue, if none comes after `since`."""
        spec = self.canary.spec
        if self.is_called(check) and self.heartbeat:
            return heartbeat.deadline(self.heartbeat, since) + heartbeat.MARGIN_SECONDS
        if self.is_called(check) and check.outcome != "invalid":
            return since + verdict.UNSCHEDULED_SECONDS
        if spec.schedule == "@never" or not (spec.schedule or spec.interval):
            return since + verdict.SHORTEST_SECONDS if check.outcome == "invalid" else math.inf
        return verdict.expiry(spec.schedule, spec.interval, since)

    def in_order(self) -> list[CheckState]:
        place = {id: index for index, id in enumerate(self.listed)}
        return sorted(
            self.checks.values(),
            key=lambda state: place.get(state.identity.parent or state.identity.id, len(place)),
        )


class Listener:
    """Hears of the changes to the states. None of its methods may block or raise."""

    def recorded(self, state: CanaryState, check: CheckState, result: Result) -> None:
        """`result` is redacted and cut to size."""

    def retired(self, state: CanaryState, check: CheckState, now: float) -> None:
        """The check no longer exists."""

    def released(self, check: CheckState) -> None:
        """The check no longer runs here. It was retired, or has moved to another replica."""

    def spanned(self, state: CanaryState, check: CheckState, span: Span) -> None:
        """A stretch in which the check was passing, or failing, has ended."""

    def turned(self, state: CanaryState, check: CheckState, now: float) -> None:
        """The check is new, or has another state, although no result has come."""

    def changed(self, state: CanaryState) -> None:
        """Something that all of its checks share has changed, such as whether it is paused."""


class States:
    def __init__(self, policy: Policy, listeners: Sequence[Listener] = ()) -> None:
        self.canaries: dict[str, CanaryState] = {}
        self._listeners = listeners
        self._policy = policy
        self._checks: dict[str, CheckState] = {}
        self._names = series.Names()

    def follow(
        self, canary: Canary, checks: Iterable[Identity], now: float, root: str = ""
    ) -> CanaryState:
        """Takes a Canary's current form, and forgets the checks that it no longer lists."""
        state = self.canaries.setdefault(canary.metadata.uid, CanaryState(canary))
        listed = {identity.id: identity for identity in checks}
        scaled = msgspec.structs.replace(state.canary.spec, replicas=canary.spec.replicas)
        edited = scaled != canary.spec
        toggled = state.canary.paused != canary.paused
        state.canary, state.listed, state.heartbeat = canary, listed, heartbeat.of(canary)
        if edited or toggled or not state.since:
            state.since = now
        encoded = msgspec.json.encode(canary.spec)
        state.wants_detail, state.spec = b"last_result" in encoded, zlib.crc32(encoded)
        state.root = root or canary.metadata.uid
        for id, check in list(state.checks.items()):
            if (check.identity.parent or id) not in listed:
                self._forget(state, id, now)
                continue
            if edited:  # its URL or its metrics may be others now
                self._names.release(check.extra)
            check.expires = state.expiry(check)
        for listener in self._listeners if edited or toggled else ():
            listener.changed(state)
        return state

    def review(self, state: CanaryState, now: float) -> bool:
        """Notes what the passing of time has changed, and returns whether there was anything."""
        new = [
            self._add(state, it, now) for id, it in state.listed.items() if id not in state.checks
        ]
        missed, deadline = self._review_heartbeat(state, now)
        turned = [c for c in state.checks.values() if c.announced != state.of(c, now)]
        for check in {id(check): check for check in (*new, *turned)}.values():
            check.announced, state.changed = state.of(check, now), True
            if check.announced not in ("passing", "failing"):
                self._end_span(state, check, now)
            for listener in self._listeners:
                listener.turned(state, check, now)
        coming = (check.expires for check in state.checks.values() if check.expires > now)
        state.review_at = min(deadline, min(coming, default=math.inf))
        return bool(new or turned or missed)

    def _review_heartbeat(self, state: CanaryState, now: float) -> tuple[bool, float]:
        """Records a missed call. Gives whether there was one, and the next deadline."""
        listed = (state.checks[id] for id in state.listed)
        if not (hook := state.heartbeat) or state.canary.paused:
            return False, math.inf
        if not (check := next(filter(state.is_called, listed), None)):
            return False, math.inf
        last = check.checked or check.created
        if result := heartbeat.missed(hook, check.identity, last, state.since, now):
            self._record(state, result, now, pushed=True)
        return bool(result), heartbeat.deadline(hook, now if result else last)

    def _end_span(self, state: CanaryState, check: CheckState, now: float) -> None:
        start, check.span_start = check.span_start, 0
        for listener in self._listeners if start else ():
            listener.spanned(state, check, Span(start, min(now, check.span_end), check.passed))

    def withdraw_invalid(self, state: CanaryState, id: str) -> None:
        """For a webhook whose problem is gone, and which nobody has called since."""
        if (check := state.checks.get(id)) and check.outcome == "invalid":
            check.expires = 0

    def restore_from_status(
        self, state: CanaryState, steps: list[Step], now: float
    ) -> float | None:
        """Takes up the verdicts that an earlier process left in the status.

        Gives the time of the last run, if they are complete and those of this very spec.
        """
        canary, status = state.canary, state.canary.status
        if not (status and status.last_check) or status.status == "Invalid":
            return None  # what made it Invalid may have been this process's flags
        if status.observed_generation != canary.metadata.generation:
            return None
        known = {step.check.id: step.check for step in steps if step.check.id in state.listed}
        if len(generators := [step.check for step in steps if step.spec.transform]) == 1:
            [parent] = generators
            for name, id in status.checks.items():
                generated = msgspec.structs.replace(parent, id=id, name=name, parent=parent.id)
                known.setdefault(id, generated)
        if not status.state:  # an earlier release let a webhook pass that nobody had called
            known = {id: it for id, it in known.items() if it.parent or it.type != "webhook"}
        for id, stored in status.check_status.items():
            current = stored.state not in ("unknown", "paused")
            if id in known and current and stored.last_check and stored.last_transitioned_time:
                check = CheckState(
                    known[id],
                    "failed" if stored.error_message else "success",
                    stored.message,
                    stored.error_message,
                    stored.last_check.timestamp(),
                    stored.last_transitioned_time.timestamp(),
                    spec=state.spec,
                )
                self._restore(state, check, now)
        scheduled = (id for id, identity in state.listed.items() if identity.type != "webhook")
        return status.last_check.timestamp() if all(map(state.has_result, scheduled)) else None

    def restore_from_history(self, state: CanaryState, stored: CheckState, now: float) -> None:
        """Takes up a check from the history, which may be older or newer than the status."""
        id, known = stored.identity.id, state.checks.get(stored.identity.id)
        if (stored.identity.parent or id) not in state.listed:
            for listener in self._listeners:
                listener.retired(state, stored, now)
        elif known and known.checked > stored.checked:
            known.created = stored.created
            if stored.span_start and not known.span_start:
                self._end_span(state, stored, now)
            if not any(known.counts):
                known.hour = stored.hour
        else:
            if known and not stored.identity.parent:
                stored.identity = known.identity
            state.changed |= bool(known and known.outcome != stored.outcome)
            self._restore(state, stored, now)

    def _restore(self, state: CanaryState, check: CheckState, now: float) -> None:
        state.checks[check.identity.id] = self._checks[check.identity.id] = check
        check.expires = state.expiry(check)
        # The status may still show what was true at the time of the result.
        check.announced = state.of(check, check.checked if check.expires else now)

    def _add(self, state: CanaryState, identity: Identity, now: float) -> CheckState:
        check = CheckState(identity, transitioned=now, created=now)
        state.checks[identity.id] = self._checks[identity.id] = check
        return check

    def record(
        self, state: CanaryState, result: Result, now: float, *, pushed: bool = False
    ) -> None:
        """A `pushed` result tells only of some generated checks, so the others stay."""
        if result.skipped:
            return self._skip(state, result, now)
        if result.generated is None and not result.final:
            return self._record(state, result, now, pushed)
        generated = result.generated or []
        new = sum(each.check.id not in state.checks for each in generated)
        if new and len(state.checks) + new > MAX_CHECKS_PER_CANARY:
            result.fail(f"the Canary would have more than {MAX_CHECKS_PER_CANARY:,} checks")
            generated = [each for each in generated if each.check.id in state.checks]
        for each in (result, *generated):
            self._record(state, each, now, pushed)
            if each.final:
                self._forget(state, each.check.id, now)
        if result.generated is not None and not pushed:
            current = {each.check.id for each in generated}
            for id, check in list(state.checks.items()):
                if check.identity.parent == result.check.id and id not in current:
                    self._retire(state, check.identity, now)
        return None

    def _skip(self, state: CanaryState, result: Result, now: float) -> None:
        """The check, and all that it has generated, are unknown from now on."""
        own = state.checks.get(result.check.id) or self._add(state, result.check, now)
        generated = [it for it in state.checks.values() if it.identity.parent == result.check.id]
        for check in (own, *generated):
            self._end_span(state, check, now)
            self._names.observe(check.extra, result, keep_gauges=False)
            is_news = (check.skipped, check.message) != (True, result.message)
            check.outcome, check.message, check.error = None, result.message, ""
            check.skipped, check.announced, check.expires, check.phases = True, "unknown", 0, ()
            check.checked = now
            state.changed |= is_news
            for listener in self._listeners if is_news else ():
                listener.turned(state, check, now)

    def drop(self, uid: str, now: float, *, retire: bool = True) -> None:
        """Without `retire` its checks stay in the history, for the replica that runs it next."""
        if state := self.canaries.pop(uid, None):
            for id in list(state.checks):
                self._forget(state, id, now, retire=retire)

    def last_result(self, check_id: str) -> dict[str, Any] | None:
        if not (check := self._checks.get(check_id)) or not check.outcome:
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
        check = state.checks.get(result.check.id) or self._add(state, result.check, now)
        self._names.observe(check.extra, result, keep_gauges=pushed)
        result.message = shortened(result.message, self._policy.max_message)
        result.error = shortened(result.error, self._policy.max_error)
        outcome = _outcome(result)
        # Spans are cut at midnight, so a check's damaged row loses at most a day of them.
        if (
            outcome != check.outcome
            or now >= check.span_end
            or now // DAY != check.span_start // DAY
        ):
            self._end_span(state, check, now)
        if check.passed != result.passed or not check.outcome:
            check.transitioned = now
        if (check.outcome, check.message, check.error) != (outcome, result.message, result.error):
            check.outcome, check.message, check.error = outcome, result.message, result.error
            state.changed = True
        check.relisted = check.identity is not result.check and check.identity != result.check
        check.identity, check.checked, check.spec = result.check, now, state.spec
        check.skipped, check.phases = False, result.phases
        check.duration = duration = min(max(result.duration or 0, 0), 1e12)
        check.expires = state.expiry(check)
        if outcome in ("success", "failed"):
            check.span_start, check.span_end = check.span_start or now, check.expires
        margin = heartbeat.MARGIN_SECONDS if state.heartbeat else 0
        state.review_at = min(state.review_at, check.expires - margin)
        if check.announced != (current := state.of(check, now)):
            check.announced, state.changed = current, True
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
        self._forget(state, check.id, now)

    def _forget(self, state: CanaryState, id: str, now: float, *, retire: bool = True) -> None:
        check = state.checks.pop(id)
        self._names.release(check.extra)
        if retire:
            self._end_span(state, check, now)
        for listener in self._listeners:
            if retire:
                listener.retired(state, check, now)
            listener.released(check)
        self._checks.pop(id, None)
        state.changed = True


def _outcome(result: Result) -> Outcome:
    if result.passed:
        return "success"
    return "invalid" if result.invalid else "error" if result.internal else "failed"
