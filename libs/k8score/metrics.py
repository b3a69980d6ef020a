"""The runtime's own metrics, under controller-runtime's names so that its dashboards work."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, repeat
from typing import NamedTuple

import prometheus_client
from prometheus_client import REGISTRY, Counter, Gauge, Metric
from prometheus_client.core import HistogramMetricFamily

__all__ = ["Buckets"]

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SAMPLES_AT_ONCE = 500


class Buckets:
    """One series of a histogram, for series that are too many or too short-lived for a registry.

    `bounds` ascend and leave out +Inf. Share one tuple of them between all series.
    """

    __slots__ = ("_counts", "bounds", "sum")

    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.sum: float = 0
        self._counts = [0] * (len(bounds) + 1)

    def observe(self, value: float) -> None:
        """Counts one value."""
        self._counts[bisect_left(self.bounds, value)] += 1
        self.sum += value

    def __add__(self, other: "Buckets") -> "Buckets":
        total = Buckets(self.bounds)
        total.sum = self.sum + other.sum
        total._counts = [a + b for a, b in zip(self._counts, other._counts, strict=True)]
        return total

    def counts(self) -> list[int]:
        """How many values lie at or below each bound, and last how many there are."""
        return list(accumulate(self._counts))

    def samples(self) -> list[tuple[str, str, float]]:
        """Each sample's suffix, its label `le` (empty for `_sum` and `_count`) and its value."""
        counts = self.counts()
        buckets = zip(repeat("_bucket"), (*map(str, self.bounds), "+Inf"), counts)
        return [*buckets, ("_sum", "", self.sum), ("_count", "", counts[-1])]


class _Timings:
    """A histogram of seconds for hot paths, where the locks of prometheus_client's would show."""

    def __init__(self, name: str, documentation: str, labels: Sequence[str] = ()) -> None:
        self._family = partial(HistogramMetricFamily, name, documentation, labels=labels)
        self._series = defaultdict[tuple[str, ...], Buckets](partial(Buckets, _SECONDS))
        REGISTRY.register(self)

    def labels(self, *values: str) -> Buckets:
        return self._series[values]

    def collect(self) -> list[Metric]:
        family = self._family()
        bounds = [*(str(float(it)) for it in _SECONDS), "+Inf"]
        for values, series in list(self._series.items()):
            family.add_metric(values, list(zip(bounds, series.counts(), strict=True)), series.sum)
        return [family]


_RUNTIME, _BY_CONTROLLER = "controller_runtime_", ["controller"]
_RECONCILES = Counter(_RUNTIME + "reconcile", "Reconciles by result", ["controller", "result"])
_ERRORS = Counter(_RUNTIME + "reconcile_errors", "Reconciles that failed", _BY_CONTROLLER)
_TERMINAL = Counter(_RUNTIME + "terminal_reconcile_errors", "Failures not retried", _BY_CONTROLLER)
_PANICS = Counter(_RUNTIME + "reconcile_panics", "Unexpected exceptions", _BY_CONTROLLER)
_TIMEOUTS = Counter(_RUNTIME + "reconcile_timeouts", "Reconciles cut off", _BY_CONTROLLER)
_TIME = _Timings(_RUNTIME + "reconcile_time_seconds", "Time per reconcile", _BY_CONTROLLER)
_WORKERS = Gauge(_RUNTIME + "max_concurrent_reconciles", "Workers", _BY_CONTROLLER)
ACTIVE_WORKERS = Gauge(_RUNTIME + "active_workers", "Busy workers", _BY_CONTROLLER)

_BY_QUEUE = ["name", "controller"]
QUEUE_DEPTH = Gauge("workqueue_depth", "Keys that wait", [*_BY_QUEUE, "priority"])
QUEUE_ADDS = Counter("workqueue_adds", "Keys added", _BY_QUEUE)
QUEUE_RETRIES = Counter("workqueue_retries", "Keys added again after a failure", _BY_QUEUE)
QUEUE_SECONDS = _Timings("workqueue_queue_duration_seconds", "Time a key waited", _BY_QUEUE)
WORK_SECONDS = _Timings("workqueue_work_duration_seconds", "Time a key was worked on", _BY_QUEUE)
UNFINISHED = Gauge("workqueue_unfinished_work_seconds", "Age of all work under way", _BY_QUEUE)
LONGEST = Gauge(
    "workqueue_longest_running_processor_seconds", "Age of the oldest work under way", _BY_QUEUE
)

_REQUESTS = Counter("rest_client_requests", "Calls to the API server", ["code", "method", "host"])
LEADING = Gauge("leader_election_master_status", "1 on the leader, else 0", ["name"])
AT_WORK = Gauge("watchbill_leading", "1 while this replica's controllers run, elected or not")
UNREADABLE = Counter("watchbill_unreadable_objects", "Objects that did not decode", ["resource"])
_LOOP_LAG = _Timings("watchbill_event_loop_lag_seconds", "How late a timer fires")
GC_SECONDS = _Timings("watchbill_garbage_collection_seconds", "CPU time of a collection")
_TASKS = Gauge("watchbill_tasks", "Tasks on the event loop")


@lru_cache(maxsize=256)  # finding a series costs several times as much as counting in it
def requests(code: int | str, method: str, host: str) -> Counter:
    return _REQUESTS.labels(code, method, host)


class ControllerMetrics:
    """One controller's series. They all exist from the start, so that rates have a zero."""

    def __init__(self, name: str, workers: int) -> None:
        self.results = {
            result: _RECONCILES.labels(name, result)
            for result in ("success", "error", "requeue", "requeue_after")
        }
        self.errors = _ERRORS.labels(name)
        self.terminal_errors = _TERMINAL.labels(name)
        self.panics = _PANICS.labels(name)
        self.timeouts = _TIMEOUTS.labels(name)
        self.seconds = _TIME.labels(name)
        _WORKERS.labels(name).set(workers)


class Gauges:
    """Gauges filled anew for each scrape, so that a series goes when its object does.

    `documentation` gives the help text for each name. Iterate over it in `Manager.export`.
    """

    def __init__(self, documentation: Mapping[str, str]) -> None:
        self._families = {name: Metric(name, text, "gauge") for name, text in documentation.items()}

    def set(self, name: str, value: float, /, **labels: str) -> None:
        """Adds one series, so call it once for each. An undeclared name raises KeyError."""
        self._families[name].add_sample(name, labels, float(value))

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._families.values())


async def measure_loop() -> None:
    loop = asyncio.get_running_loop()
    lag = _LOOP_LAG.labels()
    _TASKS.set_function(lambda: len(asyncio.all_tasks(loop)))  # counting visits each of them
    while True:
        due = loop.time() + 1
        await asyncio.sleep(1)
        lag.observe(max(loop.time() - due, 0))


@dataclass
class _Single:
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


class Export(NamedTuple):
    collect: Callable[[], Iterable[Metric]]
    text: Callable[[], Iterable[str]] | None
    every_replica: bool

    def chunks(self) -> Iterator[bytes]:
        """Prometheus' text format in small parts. A family without series is left out."""
        if self.text:
            yield from (chunk.encode() for chunk in self.text())
            return
        for family in self.collect():
            for start in range(0, len(family.samples), _SAMPLES_AT_ONCE):
                part = copy(family)
                part.samples = family.samples[start : start + _SAMPLES_AT_ONCE]
                text = prometheus_client.generate_latest(_Single(part))
                yield text.split(b"\n", 2)[2] if start else text  # HELP and TYPE come once
