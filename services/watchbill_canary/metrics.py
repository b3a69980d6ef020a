"""The checks' series, read from the ledger at each scrape, so that they go with their check.

10,000 checks have 180,000 series. prometheus-client would need seconds and more memory than the
rest of the service to print them, so the text is written here, a little at a time.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from prometheus_client import Metric

from watchbill_canary import series
from watchbill_canary.api import Canary
from watchbill_canary.expressions.values import to_text
from watchbill_canary.ledger import DURATION_BUCKETS, OUTCOMES, CheckState, Ledger
from watchbill_canary.results import Identity
from watchbill_canary.series import Series

_LINES_AT_ONCE = 1000
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_LONGEST_VALUE = 1024
_STANDARD = (
    "type",
    "endpoint",
    "canary_name",
    "canary_namespace",
    "owner",
    "severity",
    "key",
    "name",
)
_BRIEF = ("key", "type", "canary_name", "canary_namespace", "name")
_HELP = {
    "canary_check_http_response_status": "HTTP replies by status",
    "canary_check_http_ssl_expiry": "Days until the first certificate on the way expires",
    "canary_check_icmp_packetloss": "Percentage of pings lost",
}


class _Labels:
    """Written once for all the series that have them."""

    __slots__ = ("_text", "names", "values")

    def __init__(self, names: Sequence[str], values: Sequence[str]) -> None:
        self.names, self.values, self._text = names, values, ""

    @property
    def text(self) -> str:
        if not self._text:
            pairs = zip(self.names, self.values, strict=True)
            self._text = ",".join([f'{name}="{_escaped(value)}"' for name, value in pairs])
        return self._text


Row = tuple[str, _Labels, str, float]
"""The name's suffix, the labels, `le` if it is a bucket, and the value."""


class _Family(NamedTuple):
    name: str
    type: str
    help: str
    rows: Iterable[Row]


def label_name(check_label: str) -> str:
    """Raises ValueError if the name is taken."""
    name = re.sub(r"\W|^(?=\d)", "_", check_label, flags=re.ASCII)
    if name in (*_STANDARD, "le", "") or name.startswith("__"):
        raise ValueError(f"the label {check_label!r} cannot be added to the metrics")
    return name


class Exporter:
    def __init__(self, ledger: Ledger, allowed_labels: Sequence[str] = ()) -> None:
        self._ledger = ledger
        self._allowed = {label_name(label): label for label in allowed_labels}
        self._brief, self._full = (*_BRIEF, *self._allowed), (*_STANDARD, *self._allowed)

    def text(self) -> Iterator[str]:
        for name, type, help, rows in self._families():
            lines = [f"# HELP {name} {help}\n# TYPE {name} {type}\n"]
            labels = None
            for suffix, labels, le, value in rows:
                inside = f'{labels.text},le="{le}"'.lstrip(",") if le else labels.text
                braced = f"{{{inside}}}" if inside else ""
                number = value if isinstance(value, int) else to_text(value)
                lines.append(f"{name}{suffix}{braced} {number}\n")
                if len(lines) >= _LINES_AT_ONCE:
                    yield "".join(lines)
                    lines.clear()
            if labels:  # a family without series is left out
                yield "".join(lines)

    def collect(self) -> Iterator[Metric]:
        """The same series, for OTLP."""
        for name, type, help, rows in self._families():
            metric = Metric(name, help, type)
            for suffix, labels, le, value in rows:
                pairs = dict(zip(labels.names, labels.values, strict=True))
                metric.add_sample(name + suffix, pairs | ({"le": le} if le else {}), value)
            yield metric

    def _families(self) -> Iterator[_Family]:
        # Checks come and go while a scrape is under way, so it works from a list of its own.
        checks = [
            (check, *self._labels(state.canary, check.identity))
            for state in self._ledger.canaries.values()
            for check in state.checks.values()
        ]
        verdict = "0 if the check last passed, else 1"
        rows = (("", brief, "", int(not check.passed)) for check, brief, _ in checks)
        yield _Family("canary_check", "gauge", verdict, rows)
        rows = (("", labels, "", int(not check.passed)) for check, _, labels in checks)
        yield _Family("canary_check_info", "gauge", verdict, rows)
        rows = (("", labels, "", sum(check.counts)) for check, _, labels in checks)
        yield _Family("canary_check_count", "counter", "Results", rows)
        for index, outcome in enumerate(OUTCOMES):
            always = outcome in ("success", "failed")
            rows = (
                ("", labels, "", check.counts[index])
                for check, _, labels in checks
                if always or check.counts[index]
            )
            yield _Family(f"canary_check_{outcome}_count", "counter", f"Results: {outcome}", rows)
        durations = (
            row
            for check, _, labels in checks
            for row in _histogram(labels, DURATION_BUCKETS, check.buckets, check.total_duration)
        )
        yield _Family("canary_check_duration", "histogram", "Milliseconds a check took", durations)
        yield from _extra_families(check for check, _, _ in checks)

    def _labels(self, canary: Canary, check: Identity) -> tuple[_Labels, _Labels]:
        """Those of `canary_check`, and those of the other families."""
        meta, spec = canary.metadata, canary.spec
        added = [check.labels.get(key, "") for key in self._allowed.values()]
        brief = (check.id, check.type, meta.name, meta.namespace, check.name, *added)
        full = (check.type, check.endpoint, meta.name, meta.namespace, spec.owner, spec.severity)
        return _Labels(self._brief, brief), _Labels(
            self._full, (*full, check.id, check.name, *added)
        )


def _extra_families(checks: Iterable[CheckState]) -> Iterator[_Family]:
    """Checks that export the same series add up, except that the latest gauge wins."""
    merged = defaultdict[tuple[str, str], dict[series.Labels, Series]](dict)
    for check in sorted(checks, key=lambda check: check.checked):
        for (name, labels), new in check.extra.items():
            # To Prometheus an empty label is an absent one, and a series given twice an error.
            family, labels = merged[name, new.type], tuple(pair for pair in labels if pair[1])
            if (old := family.get(labels)) and new.type != "gauge":
                buckets = [a + b for a, b in zip(old.buckets or (), new.buckets or (), strict=True)]
                new = Series(new.type, old.value + new.value, buckets)
            family[labels] = new
    for (name, type), family in merged.items():
        bounds = series.BUCKETS.get(name, series.DEFAULT_BUCKETS)
        rows = (
            row
            for pairs, one in family.items()
            for labels in [_Labels([name for name, _ in pairs], [value for _, value in pairs])]
            for row in (
                _histogram(labels, bounds, one.buckets, one.value)
                if one.buckets
                else [("", labels, "", one.value)]
            )
        )
        yield _Family(name, type, _HELP.get(name, "Defined by a Canary"), rows)


def _histogram(
    labels: _Labels, bounds: Sequence[float], buckets: list[int], sum: float
) -> list[Row]:
    counts = list(accumulate(buckets))
    rows: list[Row] = [
        ("_bucket", labels, str(le), count)
        for le, count in zip((*bounds, "+Inf"), counts, strict=True)
    ]
    return [*rows, ("_sum", labels, "", sum), ("_count", labels, "", counts[-1])]


def _escaped(value: str) -> str:
    plain = value.isprintable() and '"' not in value and "\\" not in value
    if plain and len(value) <= _LONGEST_VALUE:
        return value
    return value[:_LONGEST_VALUE].encode(errors="replace").decode().translate(_ESCAPES)
