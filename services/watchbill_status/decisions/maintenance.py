"""When a Maintenance is in force, and for which checks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice

import msgspec
from msgspec import Struct

from checkstore.availability import Interval, merged
from checkstore.checks import Check
from checkstore.incidents import Incident
from k8score import Selector
from k8score.schedules import Cron, parse_schedule
from probing import units
from watchbill_status.api import Maintenance, MaintenanceSpec

_MOST_WINDOWS = 100
SILENCE = "silence-"
"""The start of the id of a window that is only in the history, and has no Maintenance."""

_Mark = tuple[str, ...]
"""A namespace: alone, with the id of a check, or with the name and the value of a label."""


class Window(Struct, frozen=True):
    id: str
    namespace: str
    selector: Selector
    reason: str
    start: float
    end: float
    announce: bool = False
    check: str = ""
    """For a silence: the id of its one check."""
    by: str = ""


class Cover:
    """Finds the windows that cover a check.

    There may be one for each of thousands of checks, so it asks only those that demand something
    which this check has. It asks each selector once, however often its window recurs.
    """

    def __init__(self, windows: Iterable[Window]) -> None:
        alike = defaultdict[bytes, list[Window]](list)
        for it in windows:
            alike[msgspec.json.encode((it.namespace, it.selector, it.check))].append(it)
        self._groups = list(alike.values())
        demands = [_demands(group[0]) for group in self._groups]
        demanded = Counter(mark for own in demands for demand in own for mark in demand)
        self._by_mark = defaultdict[_Mark, list[int]](list)
        for place, own in enumerate(demands):
            for mark in min(own, key=lambda demand: sum(demanded[it] for it in demand)):
                self._by_mark[mark].append(place)
        self._merged: dict[tuple[int, ...], list[Interval]] = {}

    def windows(self, it: Check | Incident) -> list[Window]:
        return [window for place in self._places_of(it) for window in self._groups[place]]

    def of(self, it: Check | Incident) -> list[Interval]:
        """When it was in maintenance."""
        if (places := self._places_of(it)) not in self._merged:
            self._merged[places] = merged((each.start, each.end) for each in self.windows(it))
        return self._merged[places]

    def selects(self, namespace: str, labels: Mapping[str, str]) -> bool:
        """Whether it covers every check that has these labels."""
        return bool(self._places(namespace, "", labels))

    def _places_of(self, it: Check | Incident) -> tuple[int, ...]:
        if not self._groups:
            return ()
        id = it.check_id if isinstance(it, Incident) else it.id
        return self._places(it.canary_namespace, id, it.labels)

    def _places(self, namespace: str, id: str, labels: Mapping[str, str]) -> tuple[int, ...]:
        marks = [(namespace,), (namespace, id), *((namespace, *pair) for pair in labels.items())]
        found = []
        for mark in marks:
            for place in self._by_mark.get(mark, ()):
                window = self._groups[place][0]
                if window.check in ("", id) and window.selector.matches(labels):
                    found.append(place)
        return tuple(sorted(found))


def _demands(window: Window) -> list[set[_Mark]]:
    """A check that it covers has one mark from each of these."""
    home, selector = window.namespace, window.selector
    found: list[set[_Mark]] = [{(home, window.check)}] if window.check else []
    found += ({(home, name, value)} for name, value in selector.match_labels.items())
    found += (
        {(home, it.key, value) for value in it.values}
        for it in selector.match_expressions
        if it.operator == "In"
    )
    return found or [{(home,)}]


def problem(spec: MaintenanceSpec) -> str:
    """A Maintenance with a problem silences nothing."""
    try:
        spec.selector.check()
        given = [bool(field) for field in (spec.start, spec.end, spec.schedule, spec.duration)]
        if given not in ([True, True, False, False], [False, False, True, True]):
            return "give either start and end, or schedule and duration"
        if spec.start and spec.end:
            return "end must lie after start" if _seconds(spec.end) <= _seconds(spec.start) else ""
        _cron(spec)
        return "" if units.seconds(spec.duration) > 0 else "duration must be positive"
    except ValueError as error:
        return str(error)


def windows(maintenances: Iterable[Maintenance], after: float, before: float) -> Iterator[Window]:
    """Those that overlap the time between `after` and `before`."""
    for each in maintenances:
        spec, meta = each.spec, each.metadata
        if each.deleting or problem(spec):
            continue
        for start, end in islice(_times(spec, after, before), _MOST_WINDOWS):
            id = f"{meta.uid}/{start:.0f}"
            yield Window(id, meta.namespace, spec.selector, spec.reason, start, end, spec.announce)


def _times(spec: MaintenanceSpec, after: float, before: float) -> Iterator[tuple[float, float]]:
    if spec.start and spec.end:
        if _seconds(spec.start) <= before and _seconds(spec.end) > after:
            yield _seconds(spec.start), _seconds(spec.end)
        return
    length, cron = units.seconds(spec.duration), _cron(spec)
    start = cron.after(after - length)
    while start <= before:
        yield start, start + length
        start = cron.after(start)


def _cron(spec: MaintenanceSpec) -> Cron:
    found = parse_schedule(f"CRON_TZ={spec.time_zone or 'UTC'} {spec.schedule}")
    if not isinstance(found, Cron):
        raise ValueError("schedule must be five cron fields")
    return found


def _seconds(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
