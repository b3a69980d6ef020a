"""The checks' series, read from the states at each scrape, so that they go with their check.

10,000 checks have 180,000 series. prometheus-client would need seconds and more memory than the
rest of the service to print them, so the text is written here, a little at a time.
"""

import operator
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from prometheus_client import Metric

from k8score import Buckets
from watchbill_canary.api import Canary
from watchbill_canary.decisions import series
from watchbill_canary.decisions.series import Series
from watchbill_canary.decisions.state import CanaryState, CheckState, States
from watchbill_canary.decisions.verdict import OUTCOMES
from watchbill_canary.expressions.values import to_text

_LINES_AT_ONCE = 200  # a check under way waits for one batch at each of its steps
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_LONGEST_VALUE = 1024
_BRIEF = ("key", "type", "canary_name", "canary_namespace", "name")
_STANDARD = ("type", "endpoint", *_BRIEF[2:4], "owner", "severity", "key", "name")
_HELP = {
    "canary_check_http_response_status": "HTTP replies by status",
    "canary_check_http_ssl_expiry": "Days until the first certificate on the way expires",
    "canary_check_icmp_packetloss": "Percentage of pings lost",
}


L = TypeVar("L")
"""The labels of a series in the form that its reader wants."""
Pairs = Iterable[tuple[str, str]]
Row = tuple[str, L, str, float]
"""The name's suffix, the labels, `le` if it is a bucket, and the value."""


class _Family(NamedTuple, Generic[L]):
    name: str
    type: str
    help: str
    rows: Iterable[Row[L]]


def label_name(check_label: str) -> str:
    """Raises ValueError if the name is taken."""
    name = re.sub(r"\W|^(?=\d)", "_", check_label, flags=re.ASCII)
    if name in (*_STANDARD, "le", "") or name.startswith("__"):
        raise ValueError(f"the label {check_label!r} cannot be added to the metrics")
    return name


class Exporter:
    def __init__(self, states: States, allowed_labels: Sequence[str] = ()) -> None:
        self._states = states
        self._allowed = {label_name(label): label for label in allowed_labels}

    def text(self) -> Iterator[str]:
        for name, type, help, rows in self._families(_written):
            lines = [f"# HELP {name} {help}\n# TYPE {name} {type}\n"]
            labels = None
            for suffix, labels, le, value in rows:
                number = value if isinstance(value, int) else to_text(value)
                if le:
                    lines.append(f'{name}{suffix}{{{labels}{labels and ","}le="{le}"}} {number}\n')
                elif labels:
                    lines.append(f"{name}{suffix}{{{labels}}} {number}\n")
                else:
                    lines.append(f"{name}{suffix} {number}\n")
                if len(lines) >= _LINES_AT_ONCE:
                    yield "".join(lines)
                    lines.clear()
            if labels is not None:  # a family without series is left out
                yield "".join(lines)

    def collect(self) -> Iterator[Metric]:
        """The same series, for OTLP."""
        for name, type, help, rows in self._families(dict[str, str]):
            metric = Metric(name, help, type)
            for suffix, labels, le, value in rows:
                metric.add_sample(name + suffix, labels | {"le": le} if le else labels, value)
            yield metric

    def _families(self, form: Callable[[Pairs], L]) -> Iterator[_Family[L]]:
        """Read each family's rows before the next family. A reader may pause between any rows.

        Checks come and go during a scrape, so the first two families note the checks for the rest.
        They keep few objects, since many would start a full garbage collection and stall the loop.
        """
        checks, labelled, extras = list[CheckState](), list[L](), _Extras()

        now = time.time()

        def verdicts() -> Iterator[Row[L]]:
            for canary, check in self._checks():
                extras.add(check)
                if _has_verdict(canary, check, now):
                    yield "", form(self._brief(canary.canary, check)), "", int(not check.passed)

        def infos() -> Iterator[Row[L]]:
            for canary, check in self._checks():
                checks.append(check)
                labelled.append(labels := form(self._full(canary.canary, check)))
                if _has_verdict(canary, check, now):
                    yield "", labels, "", int(not check.passed)

        def states() -> Iterator[Row[L]]:
            for canary, check in self._checks():
                pairs = (*self._brief(canary.canary, check), ("state", canary.of(check, now)))
                yield "", form(dict(pairs).items()), "", 1

        def each() -> Iterator[tuple[CheckState, L]]:
            return zip(checks, labelled, strict=True)

        verdict = "0 if the check last passed, else 1"
        yield _Family("canary_check", "gauge", verdict, verdicts())
        yield _Family("canary_check_info", "gauge", verdict, infos())
        yield _Family("watchbill_canary_check_state", "gauge", "1 for the check's state", states())
        rows = (("", labels, "", sum(check.counts)) for check, labels in each())
        yield _Family("canary_check_count", "counter", "Results", rows)
        for index, outcome in enumerate(OUTCOMES):
            always = outcome in ("success", "failed")
            rows = (
                ("", labels, "", check.counts[index])
                for check, labels in each()
                if always or check.counts[index]
            )
            yield _Family(f"canary_check_{outcome}_count", "counter", f"Results: {outcome}", rows)
        durations = (row for check, labels in each() for row in _rows(labels, check.durations))
        yield _Family("canary_check_duration", "histogram", "Milliseconds a check took", durations)
        yield from extras.families(form)

    def _checks(self) -> Iterator[tuple[CanaryState, CheckState]]:
        for state in list(self._states.canaries.values()):
            for check in list(state.checks.values()):
                yield state, check

    def _brief(self, canary: Canary, state: CheckState) -> Pairs:
        meta, check = canary.metadata, state.identity
        values = (check.id, check.type, meta.name, meta.namespace, check.name)
        return *zip(_BRIEF, values, strict=True), *self._added(state)

    def _full(self, canary: Canary, state: CheckState) -> Pairs:
        meta, spec, check = canary.metadata, canary.spec, state.identity
        values = (check.type, check.endpoint, meta.name, meta.namespace, spec.owner, spec.severity)
        return *zip(_STANDARD, (*values, check.id, check.name), strict=True), *self._added(state)

    def _added(self, state: CheckState) -> Pairs:
        return [(name, state.identity.labels.get(key, "")) for name, key in self._allowed.items()]


def _has_verdict(canary: CanaryState, check: CheckState, now: float) -> bool:
    """An old pass has no series, which is neither a pass nor an alarm. An old failure stays."""
    return bool(check.outcome) and not (check.passed and canary.of(check, now) == "unknown")


class _Extras:
    """Checks that export the same series add up, except that the latest gauge wins."""

    def __init__(self) -> None:
        self._merged = defaultdict[tuple[str, str], dict[series.Labels, Series]](dict)
        self._set_at = defaultdict[str, dict[series.Labels, float]](dict)

    def add(self, check: CheckState) -> None:
        for (name, labels), new in check.extra.items():
            if not all(value for _, value in labels):
                # To Prometheus an empty label is an absent one, and a series given twice an error.
                labels = tuple(pair for pair in labels if pair[1])
            family = self._merged[name, new.type]
            if new.type == "gauge":
                if self._set_at[name].get(labels, 0) > check.checked:
                    continue
                self._set_at[name][labels] = check.checked
            elif old := family.get(labels):
                new = Series(new.type, operator.add(old.value, new.value))
            family[labels] = new

    def families(self, form: Callable[[Pairs], L]) -> Iterator[_Family[L]]:
        written = set[str]()
        for (name, type), family in self._merged.items():
            if name in written:  # its type has changed during the scrape
                continue
            written.add(name)
            rows = (row for pairs, one in family.items() for row in _rows(form(pairs), one.value))
            yield _Family(name, type, _HELP.get(name, "Defined by a Canary"), rows)


def _rows(labels: L, value: float | Buckets) -> list[Row[L]]:
    samples = value.samples() if isinstance(value, Buckets) else [("", "", value)]
    return [(suffix, labels, le, number) for suffix, le, number in samples]


def _written(pairs: Pairs) -> str:
    return ",".join([f'{name}="{_escaped(value)}"' for name, value in pairs])


def _escaped(value: str) -> str:
    plain = value.isprintable() and '"' not in value and "\\" not in value
    if plain and len(value) <= _LONGEST_VALUE:
        return value
    return value[:_LONGEST_VALUE].encode(errors="replace").decode().translate(_ESCAPES)
