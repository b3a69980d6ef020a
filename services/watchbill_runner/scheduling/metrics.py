"""The checks' series, read from the states at each scrape, so that they go with their check.

10,000 checks have 180,000 series. prometheus-client would need seconds and more memory than the
rest of the service to print them, so the text is written here, a little at a time.
"""

import operator
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Generic, NamedTuple, TypeVar

from prometheus_client import Metric

from checkstore.states import OUTCOMES, State
from k8score import exposition
from probing.probe.results import PHASES
from watchbill_runner.api.agents import Report
from watchbill_runner.decisions import series
from watchbill_runner.decisions.check_state import CanaryState, CheckState
from watchbill_runner.decisions.series import Series
from watchbill_runner.decisions.state import States
from watchbill_runner.decisions.votes import Poll

_CHECKS_AT_ONCE = 50  # a check under way waits for one batch at each of its steps
_LINES_AT_ONCE = 400  # which take as long, in a family with one series for each check
_PAIR = re.compile(r'\w+="(?:[^"\\]|\\.)*"')
_BRIEF = ("key", "type", "canary_name", "canary_namespace", "name")
_STANDARD = ("type", "endpoint", *_BRIEF[2:4], "owner", "severity", "key", "name")
_TARGET_LABELS = {"url", "endpoint", "ip", "bucket"}
_SKIPPED = "1 while the check waits for one that it depends on, or for a silent location"
_PHASE = "The time that the last HTTP request spent in each phase"
_HELP = {
    "canary_check_http_response_status": "HTTP replies by status",
    "canary_check_http_ssl_expiry": "Days until the first certificate on the way expires",
    "canary_check_icmp_packetloss": "Percentage of pings lost",
}


L = TypeVar("L")
"""The labels of a series in the form that its reader wants."""
T = TypeVar("T")
Batch = Sequence[tuple[L, Any]]
"""Series, each with its labels and its number or its Buckets."""


class _Form(NamedTuple, Generic[L]):
    labels: Callable[[tuple[str, ...], tuple[str, ...]], L]
    """From their names and their values."""
    plus: Callable[[L, str, str], L]
    """With one more, whose value is a plain word."""
    instead: Callable[[L, str, str], L]
    """The same, where a check's own label may have that name too."""


class _Family(NamedTuple, Generic[L]):
    name: str
    type: str
    help: str
    batches: Iterable[Batch[L]]


def label_name(check_label: str) -> str:
    """Raises ValueError if the name is taken."""
    name = re.sub(r"\W|^(?=\d)", "_", check_label, flags=re.ASCII)
    if name in (*_STANDARD, "le", "") or name.startswith("__"):
        raise ValueError(f"the label {check_label!r} cannot be added to the metrics")
    return name


class Exporter:
    def __init__(
        self, states: States, allowed_labels: Sequence[str] = (), *, targets: bool = True
    ) -> None:
        """Without `targets`, a label that would hold a target holds the check's name."""
        self._states, self._targets = states, targets
        self._allowed = {label_name(label): label for label in allowed_labels}

    def text(self) -> Iterator[str]:
        for name, type, help, batches in self._families(_TEXT):
            head = exposition.heading(name, type, help)
            for batch in batches:
                if batch:  # a family without series is left out
                    write = _histograms if type == "histogram" else exposition.lines
                    yield head + write(name, batch)
                    head = ""
                else:
                    yield ""

    def collect(self) -> Iterator[Metric]:
        """The same series, for OTLP."""
        for name, type, help, batches in self._families(_DICTS):
            metric = Metric(name, help, type)
            for labels, value in chain.from_iterable(batches):
                samples = value.samples() if type == "histogram" else [("", "", value)]
                for suffix, le, number in samples:
                    metric.add_sample(name + suffix, labels | {"le": le} if le else labels, number)
            yield metric

    def _families(self, form: _Form[L]) -> Iterator[_Family[L]]:
        """Read each family's batches before the next family. A reader may pause between batches.

        Checks come and go during a scrape, so the first family notes the checks for the rest. It
        keeps few objects, since many would start a full garbage collection and stall the loop.
        """
        checks, states, briefs, fulls = list[CheckState](), list[State](), list[L](), list[L]()
        extras, now, plus = _Extras(), time.time(), form.plus
        polls: list[tuple[L, Poll]] = []
        brief_names, full_names = (*_BRIEF, *self._allowed), (*_STANDARD, *self._allowed)
        if self._allowed.keys() & {"state", "phase", "location"}:
            plus = form.instead

        def note(state: CanaryState, check: CheckState) -> None:
            meta, spec, it = state.canary.metadata, state.canary.spec, check.identity
            added = (
                [it.labels.get(key, "") for key in self._allowed.values()] if self._allowed else ()
            )
            name, endpoint, stand_in = it.name, it.endpoint, ""
            if not self._targets:
                name = endpoint = f"{it.type}-{it.id[:8]}" if it.named_by_target else it.name
                stand_in = f"{meta.namespace}/{meta.name}/{name}"
            brief = it.id, it.type, meta.name, meta.namespace, name, *added
            full = it.type, endpoint, meta.name, meta.namespace, spec.owner, spec.severity
            briefs.append(form.labels(brief_names, brief))
            fulls.append(form.labels(full_names, (*full, it.id, name, *added)))
            checks.append(check)
            states.append(state.of(check, now))
            extras.add(check, stand_in)
            if poll := state.polls.get(it.id):
                polls.append((briefs[-1], poll))

        def first() -> Iterator[Batch[L]]:
            for batch in _batched(self._checks()):
                for state, check in batch:
                    note(state, check)
                yield verdicts(briefs, slice(len(checks) - len(batch), None))

        def verdicts(labels: list[L], part: slice) -> Batch[L]:
            """An old pass has no series, which is neither pass nor alarm. An old failure stays."""
            return [
                (it, 0 if check.outcome == "success" else 1)
                for it, check, state in zip(labels[part], checks[part], states[part], strict=True)
                if check.outcome and not (state == "unknown" and check.outcome == "success")
            ]

        def parts(size: int = _LINES_AT_ONCE) -> Iterator[slice]:
            return (slice(n, n + size) for n in range(0, len(checks), size))

        def each(
            labels: list[L], values: list[T], size: int = _LINES_AT_ONCE
        ) -> Iterator[Iterator[tuple[L, T]]]:
            return (zip(labels[part], values[part], strict=True) for part in parts(size))

        batches: Iterable[Batch[L]]
        verdict = "0 if the check last passed, else 1"
        yield _Family("canary_check", "gauge", verdict, first())
        yield _Family(
            "canary_check_info", "gauge", verdict, (verdicts(fulls, it) for it in parts())
        )
        batches = ([(plus(it, "state", s), 1) for it, s in some] for some in each(briefs, states))
        yield _Family("watchbill_canary_check_state", "gauge", "1 for the check's state", batches)
        batches = ([(it, 1) for it, c in some if c.skipped] for some in each(briefs, checks))
        yield _Family("watchbill_canary_check_skipped", "gauge", _SKIPPED, batches)
        batches = ([(it, 1) for it, c in some if c.warning] for some in each(briefs, checks))
        yield _Family(
            "watchbill_canary_check_warning", "gauge", "1 while it has a warning", batches
        )
        batches = ([(it, sum(c.counts)) for it, c in some] for some in each(fulls, checks))
        yield _Family("canary_check_count", "counter", "Results", batches)
        for index, outcome in enumerate(OUTCOMES):
            always = outcome in ("success", "failed")
            batches = (
                [(it, c.counts[index]) for it, c in some if always or c.counts[index]]
                for some in each(fulls, checks)
            )
            yield _Family(
                f"canary_check_{outcome}_count", "counter", f"Results: {outcome}", batches
            )
        few = each(fulls, checks, _CHECKS_AT_ONCE)
        batches = ([(it, c.durations) for it, c in some] for some in few)
        yield _Family("canary_check_duration", "histogram", "Milliseconds a check took", batches)
        batches = (
            [
                (plus(it, "phase", phase), int(milliseconds * 1000) / 1e6)
                for it, check in some
                for phase, milliseconds in zip(PHASES, check.phases, strict=False)
                if milliseconds
            ]
            for some in each(briefs, checks, _CHECKS_AT_ONCE)
        )
        yield _Family("watchbill_canary_http_phase_seconds", "gauge", _PHASE, batches)
        yield from _of_locations(polls, plus, now)
        yield from extras.families(form)

    def _checks(self) -> Iterator[tuple[CanaryState, CheckState]]:
        for state in list(self._states.canaries.values()):
            for check in list(state.checks.values()):
                yield state, check


def _of_locations(
    polls: list[tuple[L, Poll]], plus: Callable[[L, str, str], L], now: float
) -> Iterator[_Family[L]]:
    """A location with no current pass or failure has no series."""

    def batches(value: Callable[[Report], float]) -> Iterator[Batch[L]]:
        for some in _batched(polls):
            yield [
                (plus(labels, "location", name), value(report))
                for labels, poll in some
                for name, report in poll.current(now).items()
                if report.outcome in ("success", "failed")
            ]

    name, help = "watchbill_canary_location_up", "1 if the check last passed at the location"
    yield _Family(name, "gauge", help, batches(lambda it: int(it.outcome == "success")))
    name, help = "watchbill_canary_location_seconds", "The time that it last took at the location"
    yield _Family(name, "gauge", help, batches(lambda it: round(it.milliseconds / 1000, 6)))


class _Extras:
    """Checks that export the same series add up, except that the latest gauge wins."""

    def __init__(self) -> None:
        self._merged = defaultdict[tuple[str, str], dict[series.Labels, Series]](dict)
        self._set_at = defaultdict[str, dict[series.Labels, float]](dict)

    def add(self, check: CheckState, stand_in: str) -> None:
        """`stand_in`, if there is one, takes the place of the targets in our own series."""
        for (name, labels), new in check.extra.items():
            if stand_in and new.built_in:
                labels = tuple((k, stand_in if k in _TARGET_LABELS else v) for k, v in labels)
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

    def families(self, form: _Form[L]) -> Iterator[_Family[L]]:
        written = set[str]()
        for (name, type), family in self._merged.items():
            if name in written:  # its type has changed during the scrape
                continue
            written.add(name)
            batches = (
                [(form.labels(*_split(pairs)), one.value) for pairs, one in batch]
                for batch in _batched(family.items())
            )
            yield _Family(name, type, _HELP.get(name, "Defined by a Canary"), batches)


def _split(pairs: series.Labels) -> tuple[tuple[str, ...], tuple[str, ...]]:
    names, values = zip(*pairs, strict=True) if pairs else ((), ())
    return names, values


def _batched(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _CHECKS_AT_ONCE)):
        yield batch


def _histograms(name: str, batch: Batch[str]) -> str:
    lines, texts = _histogram_lines(name, batch[0][1].bounds), []
    for labels, value in batch:
        counts = value.counts()
        text = lines % (*counts, value.sum, counts[-1])
        texts.append(text.replace("\0", labels) if labels else re.sub("\0,|{\0}", "", text))
    return "".join(texts)


@lru_cache(maxsize=256)
def _histogram_lines(name: str, bounds: tuple[float, ...]) -> str:
    """A NUL stands for the labels. To format whole histograms is what makes a scrape quick."""
    buckets = "".join(f'{name}_bucket{{\0,le="{le}"}} %d\n' for le in (*bounds, "+Inf"))
    return f"{buckets}{name}_sum{{\0}} %r\n{name}_count{{\0}} %d\n"


def _plus(labels: str, name: str, value: str) -> str:
    return f'{labels},{name}="{value}"'


def _instead(labels: str, name: str, value: str) -> str:
    others = (it for it in _PAIR.findall(labels) if not it.startswith(f"{name}="))
    return _plus(",".join(others), name, value)


def _dict_plus(labels: dict[str, str], name: str, value: str) -> dict[str, str]:
    return labels | {name: value}


_TEXT = _Form[str](exposition.labels, _plus, _instead)
_DICTS = _Form[dict[str, str]](lambda *both: dict(zip(*both, strict=True)), _dict_plus, _dict_plus)
