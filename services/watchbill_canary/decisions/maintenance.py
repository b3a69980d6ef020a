"""When a Maintenance is in force, and for which checks."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice

from msgspec import Struct

from k8score import Cron, Selector, parse_schedule
from watchbill_canary import units
from watchbill_canary.api.alerts import Maintenance, MaintenanceSpec

_MOST_WINDOWS = 100


class Window(Struct, frozen=True):
    id: str
    namespace: str
    selector: Selector
    reason: str
    start: float
    end: float
    announce: bool = False

    def selects(self, namespace: str, labels: Mapping[str, str]) -> bool:
        return namespace == self.namespace and self.selector.matches(labels)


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
