"""Health gates: a failing Canary or PieProbe closes a pool. We only read their status."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from k8score import (
    Cache,
    Condition,
    Conditions,
    Index,
    Key,
    Manager,
    Model,
    Object,
    Resource,
    Watch,
    find_condition,
    parse_schedule,
)
from watchbill_lease.api import GATED, HealthGate, Pool

_FRESH_SECONDS, _FRESH_PERIODS = 180, 3
_LONGEST_CAUSE = 300


class Result(NamedTuple):
    passed: bool
    cause: str
    stale_at: float


class _CanarySpec(Model):
    schedule: str = ""
    interval: int = 0


class _CanaryStatus(Model):
    status: str = ""
    error_message: str = ""
    last_check: datetime | None = None


class Canary(Object):
    resource = Resource("canaries.flanksource.com/v1", "Canary", "canaries")
    spec: _CanarySpec = _CanarySpec()
    status: _CanaryStatus = _CanaryStatus()

    def result(self) -> Result | None:
        if not (self.status.status and self.status.last_check):
            return None
        due = last = self.status.last_check.timestamp()
        with suppress(ValueError):
            # Counting runs and not seconds, a weekday schedule stays fresh over the weekend.
            if schedule := parse_schedule(self.spec.schedule, self.spec.interval):
                for _ in range(_FRESH_PERIODS):
                    due = schedule.after(due, last)
        passed = self.status.status == "Passed"
        return Result(passed, self.status.error_message, max(due, last + _FRESH_SECONDS))


class _ProbeSpec(Model):
    probe_period: int = 1


class _ProbeStatus(Model):
    last_probe_time: datetime | None = None
    conditions: Conditions = ()


class PieProbe(Object):
    resource = Resource("pie.topolvm.io/v1alpha1", "PieProbe", "pieprobes")
    spec: _ProbeSpec = _ProbeSpec()
    status: _ProbeStatus = _ProbeStatus()

    def result(self) -> Result | None:
        healthy = find_condition(self.status.conditions, "Healthy")
        if not healthy or healthy.status == "Unknown" or not self.status.last_probe_time:
            return None
        fresh = max(_FRESH_PERIODS * 60 * self.spec.probe_period, _FRESH_SECONDS)
        stale_at = self.status.last_probe_time.timestamp() + fresh
        return Result(healthy.status == "True", healthy.message, stale_at)


class Reading(NamedTuple):
    name: str
    fail_closed: bool
    result: Result | str
    """Or why there is none."""


class Verdict(NamedTuple):
    condition: Condition
    closed: str = ""
    """Stays the same while one gate keeps failing, whatever its cause."""
    review_at: float | None = None


def judge(readings: Iterable[Reading], now: float) -> Verdict:
    closing: dict[str, str] = {}
    silent, reviews = [], []
    reason = "GateFailing"
    for name, fail_closed, result in readings:
        if isinstance(result, Result) and result.stale_at > now:
            reviews.append(result.stale_at)
            if not result.passed:
                closing[name] = f"{name} fails: {result.cause[:_LONGEST_CAUSE]}".rstrip(": ")
            continue
        reviews.append(now + 30)  # its kind may be installed without any object appearing
        silent.append(f"{name} {result if isinstance(result, str) else 'has a stale result'}")
        if fail_closed:
            reason = reason if closing else "GateUnknown"
            closing[name] = silent[-1]
    message = "; ".join(closing.values() or silent)
    if not closing:
        reason = "GateUnknown" if silent else "GatesPassing"
    return Verdict(
        Condition(
            type=GATED, status="True" if closing else "False", reason=reason, message=message
        ),
        f"closed by the health gate {min(closing)}" if closing else "",
        min(reviews, default=None),
    )


def _subject(pool: Pool, gate: HealthGate) -> Key:
    return Key(gate.namespace or pool.metadata.namespace, gate.name)


class Gates:
    def __init__(self, manager: Manager) -> None:
        self._caches: dict[str, Cache[Canary] | Cache[PieProbe]] = {
            "Canary": manager.cache(Canary, namespace="", optional=True),
            "PieProbe": manager.cache(PieProbe, namespace="", optional=True),
        }
        gated_by: Index[tuple[str, Key], Pool] = manager.cache(Pool).index(
            lambda pool: [(gate.kind, _subject(pool, gate)) for gate in pool.spec.health_gates]
        )

        def pools(obj: Object) -> list[Key]:
            return [pool.key for pool in gated_by[obj.resource.kind, obj.key]]

        caches: Iterable[Cache[Any]] = self._caches.values()
        self.watches = [Watch(cache, pools) for cache in caches]

    def verdict(self, pool: Pool) -> Verdict:
        return judge([self._read(pool, gate) for gate in pool.spec.health_gates], time.time())

    def _read(self, pool: Pool, gate: HealthGate) -> Reading:
        cache, key = self._caches[gate.kind], _subject(pool, gate)
        result: Result | str = "cannot be read: its kind is not installed, or not allowed to us"
        if key in cache.unreadable:
            result = "cannot be read"
        elif obj := cache.get(key):
            result = obj.result() or "has no result yet"
        elif cache.available:
            result = "does not exist"
        return Reading(f"{gate.kind} {key}", gate.fail_closed, result)
