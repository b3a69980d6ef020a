"""pie's metrics and ours. They are made at each scrape, so a series goes when its probe does."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from prometheus_client import Counter, Metric

from k8score import Gauges, Key
from watchbill_storage.api.names import Subject
from watchbill_storage.api.pie_probe import NODE_CONDITION, PieProbe
from watchbill_storage.api.report import Report
from watchbill_storage.controllers.state import Books
from watchbill_storage.decisions.results import STAGES, Result
from watchbill_storage.decisions.status import readiness, retention
from watchbill_storage.decisions.suites import Plan, Target

_OURS = "watchbill_storage_"
REFUSED = Counter(_OURS + "refused_reports", "Reports that the receiver refused", ["code"])

_BUCKETS = (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 120, 300, float("inf"))
_STARTS = {
    "flag": "pie_create_probe",
    "provision": "pie_provision_probe",
    "mount": "pie_mount_probe",
}
_RUNS = {"flag": "pie_performance_probe", "mount": "pie_performance_on_mount_probe"}
_LATENCIES = {
    "flag": "pie_io_{}_latency_seconds",
    "mount": "pie_io_{}_latency_on_mount_probe_seconds",
}
_MEASURES = {
    "p99": ("p99_latency_seconds", "99th percentile of the completion latency"),
    "iops": ("iops", "Operations a second"),
    "bandwidth": ("bytes_per_second", "Bandwidth"),
}
_STANDING = {
    _OURS + "probes": "Probes by state",
    _OURS + "ready": "1 if the probes are set up",
    _OURS + "leaves_volumes": "1 if the class retains the volumes of its probes",
    _OURS + "failing": "1 for each probe whose last run failed",
    _OURS + "last_success_timestamp_seconds": "When the probe last passed",
    _OURS + "node_condition": f"1 for each Node that has the condition {NODE_CONDITION}",
}


@dataclass(slots=True)
class _Probe:
    subject: Subject
    starts: list[int] = field(default_factory=lambda: [0, 0])
    """Late, and on time."""
    runs: list[int] = field(default_factory=lambda: [0, 0])
    """Failed, and passed."""
    report: Report | None = None


@dataclass
class _Totals:
    probes: dict[str, _Probe] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STAGES, 0))
    delays: list[int] = field(default_factory=lambda: [0] * len(_BUCKETS))
    delay_sum: float = 0


class Metrics:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._totals: defaultdict[Key, _Totals] = defaultdict(_Totals)
        books.probes.subscribe(self._probe_changed)

    def _probe_changed(self, old: PieProbe | None, new: PieProbe | None) -> None:
        if old and not new:  # at once, or a new one of this name would inherit its counts
            self._totals.pop(old.key, None)

    def started(self, plan: Plan, node: str, on_time: bool, delay: float | None) -> None:
        self._probe(plan, node).starts[on_time] += 1
        if delay is not None:
            totals = self._totals[plan.key]
            totals.delays[bisect_left(_BUCKETS, delay)] += 1
            totals.delay_sum += delay

    def ended(self, plan: Plan, node: str, result: Result, report: Report | None) -> None:
        probe = self._probe(plan, node)
        probe.report = report if report and report.performance_probe_succeed else None
        if node and result.stage in ("", "io", "integrity"):
            probe.runs[not result.failures] += 1
        if result.failures:
            self._totals[plan.key].failures[result.stage] += 1

    def nodes(self, plan: Key) -> set[str]:
        return set(self._totals[plan].probes) if plan in self._totals else set()

    def forget(self, target: Target) -> None:
        if target.plan in self._totals:
            self._totals[target.plan].probes.pop(target.node, None)

    def _probe(self, plan: Plan, node: str) -> _Probe:
        probes, subject = self._totals[plan.key].probes, plan.subject(node)
        if node not in probes or probes[node].subject != subject:
            probes[node] = _Probe(subject)
        return probes[node]

    def collect(self) -> Iterator[Metric]:
        """One family at a time, so that a scrape never holds all the series."""
        plans = list(self._books.plans.values())
        rows = [(plan, it) for plan in plans for it in self._totals[plan.key].probes.values()]
        measured = [
            (plan, probe.subject, probe.report)
            for plan, probe in rows
            if probe.report and probe.subject.node in self._books.tally(plan).passing
        ]
        for names, label, attribute, text in (
            (_STARTS, "on_time", "starts", "Probe Pods, by whether they started on time"),
            (_RUNS, "succeed", "runs", "Tests of I/O and data, by whether they passed"),
        ):
            for kind, name in names.items():
                yield _counter(
                    name, text, label, attribute, [p for _, p in rows if p.subject.kind == kind]
                )
        for way in ("read", "write"):
            for kind, pattern in _LATENCIES.items():
                family = Metric(pattern.format(way), f"Mean {way} latency", "gauge")
                # pie's labels have no namespace, so namesakes share a series.
                for subject, report in {s: r for _, s, r in measured if s.kind == kind}.items():
                    family.add_sample(family.name, _pie(subject), getattr(report, f"{way}_latency"))
                yield family
            for measure, (name, text) in _MEASURES.items():
                family = Metric(f"{_OURS}{way}_{name}", text, "gauge")
                for plan, subject, report in measured:
                    if (value := getattr(report, f"{way}_{measure}")) is not None:
                        family.add_sample(family.name, _ours(plan, node=subject.node), value)
                yield family
        yield from self._sums(plans)
        yield from self._standing(plans)

    def _sums(self, plans: list[Plan]) -> Iterator[Metric]:
        failures = Metric(_OURS + "failures", "Failed runs by stage", "counter")
        delays = Metric(_OURS + "start_seconds", "From a Pod's creation to its start", "histogram")
        for plan in plans:
            totals, count = self._totals.get(plan.key) or _Totals(), 0
            for stage, value in totals.failures.items():
                failures.add_sample(failures.name + "_total", _ours(plan, stage=stage), value)
            for bound, value in zip(_BUCKETS, totals.delays, strict=True):
                count += value
                labels = _ours(plan, le=str(float(bound)).replace("inf", "+Inf"))
                delays.add_sample(delays.name + "_bucket", labels, count)
            delays.add_sample(delays.name + "_count", _ours(plan), count)
            delays.add_sample(delays.name + "_sum", _ours(plan), totals.delay_sum)
        yield from (failures, delays)

    def _standing(self, plans: list[Plan]) -> Gauges:
        books, gauges = self._books, Gauges(_STANDING)
        for plan in plans:
            if books.plans.get(plan.key) is not plan:
                continue  # it changed during this scrape
            tally, storage_class, labels = books.tally(plan), books.storage_class(plan), _ours(plan)
            ready = readiness(plan, storage_class, tally).status == "True"
            gauges.set(_OURS + "ready", ready, **labels)
            gauges.set(_OURS + "leaves_volumes", bool(retention(plan, storage_class)), **labels)
            for state, count in tally.counts().items():
                gauges.set(_OURS + "probes", count, **labels, state=state)
            for node, failure in tally.failing.items():
                gauges.set(_OURS + "failing", 1, **labels, node=node, stage=failure.stage)
            for node in (*tally.passing, *tally.failing, *tally.pending):
                if (result := books.result(plan, node)) and result.last_success:
                    at = result.last_success.timestamp()
                    gauges.set(_OURS + "last_success_timestamp_seconds", at, **labels, node=node)
        for it in books.nodes:
            if any((c.type, c.status) == (NODE_CONDITION, "True") for c in it.status.conditions):
                gauges.set(_OURS + "node_condition", 1, node=it.metadata.name)
        return gauges


def _counter(name: str, text: str, label: str, attribute: str, probes: list[_Probe]) -> Metric:
    sums: defaultdict[tuple[Subject, str], int] = defaultdict(int)
    for probe in probes:
        for outcome, count in zip(("false", "true"), getattr(probe, attribute), strict=True):
            if count:
                sums[probe.subject, outcome] += count
    family = Metric(name, text, "counter")
    for (subject, outcome), count in sums.items():
        family.add_sample(name + "_total", {**_pie(subject), label: outcome}, count)
    return family


def _pie(subject: Subject) -> dict[str, str]:
    names = ("pie_probe_name", "node", "storage_class")
    return {name: value for name, value in zip(names, subject, strict=True) if value}


def _ours(plan: Plan, **more: str) -> dict[str, str]:
    labels = {"pie_probe_name": plan.name, "storage_class": plan.storage_class}
    return {"namespace": plan.namespace, **labels, **more}
