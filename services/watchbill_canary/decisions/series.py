"""The metrics that a check adds to those of every check: their rules, and their running values."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from k8score import Buckets
from watchbill_canary.probe import Result, Sample

MAX_SERIES_PER_CHECK = 1000
MAX_SERIES = 100_000
DEFAULT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
BUCKETS = dict.fromkeys(
    ("canary_check_s3_list", "canary_check_s3_update"),
    (25, 50, 100, 200, 400, 800, 1000, 1200, 1500, 2000),
)

_LONGEST_LABEL = 1024
_SUFFIXES = ("_bucket", "_sum", "_count")
_NAME = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]{0,199}")
_LABEL = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]{0,199}")
_RESERVED = re.compile(
    r"canary_check(_(info|count|(success|failed|invalid|error)_count|duration.*"
    r"|http_response_status|http_ssl_expiry|icmp_packetloss|s3_.*))?"
    r"|(controller_runtime|workqueue|rest_client|leader_election|watchbill|python)_.*"
    r"|process_(cpu_seconds.*|start_time_seconds|\w+_memory_bytes|\w+_fds)|up|scrape_.*"
)

Labels = tuple[tuple[str, str], ...]


@dataclass(slots=True)
class Series:
    type: str
    value: float | Buckets


Owned = dict[tuple[str, Labels], Series]
"""One check's series, by name and labels."""


def drop_malformed(result: Result) -> None:
    """One bad name would make Prometheus reject the whole scrape, so it fails its check instead."""
    kept, flaws = [], dict[str, None]()
    for sample in result.samples:
        if flaw := not sample.built_in and _flaw(sample):
            flaws[f"metric {sample.name[:200]}: {flaw}"] = None
        else:
            kept.append(sample)
    result.samples = kept
    for flaw in list(flaws)[:10]:
        result.fail(flaw)


def _flaw(sample: Sample) -> str:
    if not _NAME.fullmatch(sample.name):
        return "the name is not one that Prometheus accepts"
    if _RESERVED.fullmatch(sample.name):
        return "the name is reserved"
    if sample.type not in ("counter", "gauge", "histogram"):
        return "type must be counter, gauge or histogram"
    if sample.type != "gauge" and not math.isfinite(sample.value):
        return "the value is not finite"
    for name, value in sample.labels:
        if not _LABEL.fullmatch(name) or (name == "le" and sample.type == "histogram"):
            return f"{name[:200]!r} cannot be the name of a label"
        if len(value) > _LONGEST_LABEL:
            return f"the label {name} is longer than {_LONGEST_LABEL} characters"
    return ""


class Names:
    """All checks share one space of names, in which each name has one type."""

    def __init__(self) -> None:
        self._types: dict[str, str] = {}
        self._uses = Counter[str]()
        self._total = 0

    def observe(self, owned: Owned, result: Result, *, keep_gauges: bool) -> None:
        """Fails the result for a sample that does not fit.

        A gauge that this result does not set is withdrawn, since its old value would pass for new.
        """
        if len(owned) == len(result.samples) == 1:  # as for most HTTP checks, run after run
            [only] = result.samples
            if (known := owned.get((only.name, only.labels))) and known.type == only.type:
                return _add(known, only)
        present = {(sample.name, sample.labels): sample.type for sample in result.samples}
        for key, series in list(owned.items()):
            stale = series.type == "gauge" and not keep_gauges and key not in present
            if stale or present.get(key, series.type) != series.type:
                self._release(owned, key)
        refusal = ""
        for sample in result.samples:
            key = (sample.name, sample.labels)
            if key not in owned:
                if cause := self._claim(sample, len(owned)):
                    refusal = f"metric {sample.name}: {cause}"
                    continue
                bounds = BUCKETS.get(sample.name, DEFAULT_BUCKETS)
                owned[key] = Series(
                    sample.type, Buckets(bounds) if sample.type == "histogram" else 0
                )
            _add(owned[key], sample)
        if refusal:
            result.fail(refusal)
        return None

    def release(self, owned: Owned) -> None:
        for key in list(owned):
            self._release(owned, key)

    def _claim(self, sample: Sample, owned: int) -> str:
        name = sample.name
        if not sample.built_in and (owned >= MAX_SERIES_PER_CHECK or self._total >= MAX_SERIES):
            return f"over {MAX_SERIES_PER_CHECK:,} series in one check, or {MAX_SERIES:,} in all"
        if self._types.get(name, sample.type) != sample.type:
            return f"another check has it as a {self._types[name]}"
        longer = sample.type == "histogram" and any(name + s in self._types for s in _SUFFIXES)
        stem = name.rpartition("_")[0] if name.endswith(_SUFFIXES) else ""
        if longer or self._types.get(stem) == "histogram":
            return "the name clashes with a part of a histogram"
        self._types[name] = sample.type
        self._uses[name] += 1
        self._total += 1
        return ""

    def _release(self, owned: Owned, key: tuple[str, Labels]) -> None:
        del owned[key]
        self._total -= 1
        self._uses[name := key[0]] -= 1
        if not self._uses[name]:
            del self._uses[name], self._types[name]


def _add(series: Series, sample: Sample) -> None:
    if isinstance(series.value, Buckets):
        series.value.observe(sample.value)
    else:
        series.value = (
            sample.value if series.type == "gauge" else series.value + max(sample.value, 0)
        )
