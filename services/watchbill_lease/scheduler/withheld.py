"""The scheduler's clock, and what is not lent although nobody holds it."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from k8score import Condition, Model, Object
from k8score.errors import UNDECODABLE
from watchbill_lease.api import (
    AWAITS,
    CLEANUP,
    COOLDOWN_UNTIL,
    GATED,
    RESTORE_WITH,
    UID,
    USED_BY,
    Network,
    Pool,
)
from watchbill_lease.api.closing import Window
from watchbill_lease.api.health import Result
from watchbill_lease.api.resource import Resource

DIRTY, COOLING, BEING_RESTORED = "dirty", "cooling down", "being restored"
CLOSED, ELSEWHERE, INCOMPLETE = "closed", "taken by another namespace", "incomplete"
_LONGEST_CAUSE = 300


class Clock(NamedTuple):
    """One moment, read in two ways. Whoever runs the scheduler keeps it current."""

    now: float = 0
    """In seconds that never jump. Every wait is counted in these."""
    at: datetime = datetime.fromtimestamp(0, UTC)
    """The time of day, for what people state and read."""

    def after(self, seconds: float) -> "Clock":
        return Clock(self.now + seconds, self.at + timedelta(seconds=seconds))

    def seconds_until(self, time: datetime) -> float:
        return (time - self.at).total_seconds()


class Withheld:
    """Each row has a reason, a name, and an end on the clock's `now`, which may be infinite.

    The name is a Network's if it is DIRTY or COOLING, a key of `Inventory.closed` if it is CLOSED,
    an object's uid if it is BEING_RESTORED or INCOMPLETE, and a location if it is ELSEWHERE.
    """

    def __init__(self) -> None:
        reasons = DIRTY, COOLING, BEING_RESTORED, INCOMPLETE, CLOSED, ELSEWHERE
        self._ends: dict[str, dict[str, float]] = {reason: {} for reason in reasons}

    def __getitem__(self, reason: str) -> Mapping[str, float]:
        return self._ends[reason]

    def put(self, reason: str, name: str, end: float = math.inf) -> None:
        self._ends[reason][name] = end

    def lift(self, reason: str, name: str) -> bool:
        return self._ends[reason].pop(name, None) is not None

    def replace(self, reason: str, names: Iterable[str]) -> None:
        self._ends[reason] = dict.fromkeys(names, math.inf)

    def next_end(self) -> float:
        return min([self._end_of_the_restore(), *self._ends[COOLING].values()])

    def expire(self, now: float) -> bool:
        """Says whether any row has ended."""
        if now < self.next_end():
            return False
        self._ends[COOLING] = {name: end for name, end in self[COOLING].items() if end > now}
        if now >= self._end_of_the_restore():
            self._ends[BEING_RESTORED] = {}
        return True

    def _end_of_the_restore(self) -> float:
        """A backup comes back in any order, so all its rows end with the last."""
        return max(self[BEING_RESTORED].values(), default=math.inf)


class Use(Model):
    """It is stored as JSON in an annotation, with more fields from whoever cleans the Network."""

    job: str = ""
    lease_uid: str = ""
    locations: tuple[str, ...] = ()
    """Where the port group is, in case no Pool lists this Network by the time of its release."""
    marks: tuple[str, ...] = ()
    """Those of the job's Leases."""
    quarantine: str = ""
    """Why a person must look at it."""


U = TypeVar("U", bound=Use)


def decode_use(network: Network | None, kind: type[U]) -> U | None:
    notes = network.metadata.annotations if network else {}
    if USED_BY not in notes:
        return None
    with suppress(KeyError, *UNDECODABLE):
        return replace(msgspec.json.decode(notes[CLEANUP], type=kind), job=notes[USED_BY])
    return kind(job=notes[USED_BY])


def use_of(network: Network | None) -> Use | None:
    return decode_use(network, Use)


def use_patch(use: Use | None) -> dict[str, Any]:
    """With no use, it says that the Network is clean."""
    record = msgspec.json.encode(replace(use, job="")).decode() if use else None
    return {"metadata": {"annotations": {USED_BY: use.job if use else None, CLEANUP: record}}}


def awaited_by(obj: Object) -> frozenset[str]:
    """What must come back from its backup before it is lent, each as KIND/NAME.

    The list that is kept for a backup begins with the object's uid, so in a copy it is foreign.
    """
    notes = obj.metadata.annotations
    uid, _, listed = notes.get(RESTORE_WITH, "").partition(" ")
    return frozenset(f"{notes.get(AWAITS, '')} {listed * (uid != obj.metadata.uid)}".split())


def has_foreign_uid(obj: Object) -> bool:
    """Whether we have written to this object when it was another, as before a restore."""
    return obj.metadata.annotations.get(UID, obj.metadata.uid) != obj.metadata.uid


def cooldown_until(network: Network) -> datetime | None:
    try:
        until = datetime.fromisoformat(network.metadata.annotations[COOLDOWN_UNTIL])
    except (KeyError, ValueError):
        return None
    return until if until.tzinfo else None


def spoken(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def window_in_the_way(pool: Pool | Resource, at: datetime, duration: float = 0) -> Window | None:
    """The first window that a lease would meet, if it began `at` and ran for these seconds."""
    met = (
        it
        for it in pool.spec.maintenance
        if at < it.end and (it.start <= at or (it.start - at).total_seconds() < duration)
    )
    return min(met, key=lambda it: it.start, default=None)


def closed_by_a_window(pool: Pool | Resource, at: datetime, duration: int = 0) -> str:
    if not (window := window_in_the_way(pool, at, duration)):
        return ""
    reason = f" ({window.reason})" if window.reason else ""
    if window.start <= at:
        return f"in maintenance until {spoken(window.end)}{reason}"
    return f"due for maintenance at {spoken(window.start)}{reason}, before the lease would end"


def next_change(
    pools: Iterable[Pool | Resource], at: datetime, durations: Iterable[int]
) -> float | None:
    """The seconds until a window next opens or closes a Pool to a lease of any of the durations."""
    windows = {(it.start, it.end) for pool in pools for it in pool.spec.maintenance if at < it.end}
    waits = [(end - at).total_seconds() for _, end in windows]
    for duration in {0, *durations} if windows else ():
        waits += [(start - at).total_seconds() - duration for start, _ in windows]
    return min((it for it in waits if it > 0), default=None)


class Reading(NamedTuple):
    name: str
    fail_closed: bool
    result: Result | str
    """The result, or the words for why there is none."""


class GateStatus(NamedTuple):
    condition: Condition
    closed: str = ""
    """Why the Pool is closed, if it is. The text stays the same while one gate keeps failing."""
    review_at: float | None = None


def judge(readings: Iterable[Reading], now: float) -> GateStatus:
    closing: dict[str, str] = {}
    unknown, reviews = [], []
    reason = "GateFailing"
    for name, fail_closed, result in readings:
        if isinstance(result, Result) and result.stale_at > now:
            reviews.append(result.stale_at)
            if not result.passed:
                closing[name] = f"{name} fails: {result.cause[:_LONGEST_CAUSE]}".rstrip(": ")
            continue
        reviews.append(now + 30)  # its kind may be installed without any object appearing
        unknown.append(f"{name} {result if isinstance(result, str) else 'has a stale result'}")
        # No news is no pass, so only a pass ends a failure.
        if fail_closed or (isinstance(result, Result) and not result.passed):
            reason = reason if closing else "GateUnknown"
            closing[name] = unknown[-1]
    message = "; ".join(closing.values() or unknown)
    if not closing:
        reason = "GateUnknown" if unknown else "GatesPassing"
    return GateStatus(
        Condition.of(GATED, bool(closing), reason, message),
        f"closed by the health gate {min(closing)}" if closing else "",
        min(reviews, default=None),
    )
