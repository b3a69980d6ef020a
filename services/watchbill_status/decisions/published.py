"""All that the public may learn. The public pages are made from this alone."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from checkstore.availability import DAY, Interval, Timeline, Times, days_of, without
from checkstore.checks import Check
from checkstore.incidents import Incident
from checkstore.notes import Note
from watchbill_status.decisions import downtime
from watchbill_status.decisions.maintenance import Cover

DAYS = 90
Shown = Literal["down", "unknown", "maintenance", "up"]
WORST_FIRST: tuple[Shown, ...] = ("down", "unknown", "maintenance", "up")


class Row(NamedTuple):
    name: str
    state: Shown
    days: tuple[Times, ...]

    @property
    def whole(self) -> Times:
        return Times(*map(sum, zip(*self.days, strict=True)))


class Update(NamedTuple):
    at: float
    status: str
    text: str


class Notice(NamedTuple):
    id: str
    kind: Literal["outage", "trouble", "posted", "maintenance"]
    """Trouble is an incident without downtime, of which somebody has written to the public."""
    subject: str
    start: float
    end: float
    """0 while an incident goes on."""
    seconds: float = 0
    """The downtime of an outage."""
    reason: str = ""
    """That of a maintenance."""
    incidents: tuple[str, ...] = ()
    """The ids of those that it tells of."""
    updates: tuple[Update, ...] = ()
    """The newest first."""


class Published(NamedTuple):
    id: str
    title: str
    logo: str
    link: str
    groups: dict[str, list[Row]]
    incidents: list[Notice]
    maintenance: list[Notice]
    at: float


class Record(NamedTuple):
    """One row's past, as it was worked out at some time. The next one need only go on from it."""

    at: float
    days: tuple[Times, ...]
    outages: tuple[Notice, ...]
    members: tuple[object, ...]
    periods: tuple[float, ...] | None
    """Since when each check had been up, if all of them were and none had an open incident."""
    settled: float
    """What lies before this will not change, and no outage lies across it."""
    begun: float
    """When it was last worked out from the first day on."""


def first_day(now: float) -> float:
    return (now // DAY - DAYS + 1) * DAY


def worst(states: Iterable[Shown]) -> Shown:
    return min(states, key=WORST_FIRST.index, default="unknown")


def state_of(check: Check, in_force: Cover, *, stale: bool) -> Shown:
    """A maintenance that is not announced shows only where it explains why a check is not up."""
    is_up = check.state == "passing" and not stale
    if any(it.announce or not is_up for it in in_force.windows(check)):
        return "maintenance"
    return "up" if is_up else "down" if check.state == "failing" else "unknown"


def can_go_on(record: Record, own: Sequence[Check], now: float) -> bool:
    first = first_day(now)
    if first > first_day(record.at) and any(it.start < first < it.end for it in record.outages):
        return False  # a part of that outage has left the page
    return first <= record.settled <= record.at <= now and record.members == _members(own)


def extended(record: Record, own: Sequence[Check], cover: Cover, now: float) -> Record | None:
    """The record up to now, if its checks have only stayed up since. That needs no reading."""
    if record.periods is None or record.periods != _periods(own, now):
        return None
    if record.at // DAY != now // DAY or any(map(cover.windows, own)):
        return None
    today = record.days[-1]._replace(up=record.days[-1].up + now - record.at)
    return record._replace(at=now, days=(*record.days[:-1], today))


def recorded(
    earlier: Record | None,
    own: Sequence[Check],
    incidents: Sequence[Incident],
    line: Timeline,
    now: float,
) -> Record:
    """`incidents` and `line` need only reach back to what `earlier` had settled."""
    first, since = first_day(now), earlier.settled if earlier else 0
    days, outages = list[Times](), list[Notice]()
    if earlier:
        dropped = round((first - first_day(earlier.at)) / DAY)
        days += earlier.days[dropped : dropped + int((since - first) // DAY)]
        outages += (it for it in earlier.outages if it.start < since and it.end > first)
    rest = days_of(first + len(days) * DAY, first + DAYS * DAY)
    days += (line.times(day, min(day + DAY, now)) for day in rest)

    # A result may be stored late, and a failure counts from the start of its attempt.
    settled = max(now - DAY, since)
    for (start, end), ids in _stretches((it for it in incidents if it.start >= since), now):
        if start < settled <= end:
            settled = start
        counted = list(without([(start, end)], line.excused))
        if counted and (seconds := line.times(start, end).down):
            span = counted[0][0], counted[-1][1]
            outages.append(Notice(ids[0], "outage", "", *span, seconds, incidents=ids))
    periods = _periods(own, now) if all(it.closed for it in incidents) else None
    begun = earlier.begun if earlier else now
    return Record(now, tuple(days), tuple(outages), _members(own), periods, settled, begun)


def outage_of(row: Row, outage: Notice, now: float) -> Notice:
    goes_on = outage.end == now and row.state == "down"
    return outage._replace(subject=row.name, end=0 if goes_on else outage.end)


def public_updates(notes: Iterable[Note]) -> list[Update]:
    """Who wrote one is never published."""
    return [Update(it.at, it.status or "", it.text) for it in notes if it.public]


def notice_of(incident: Incident, subject: str) -> Notice:
    """For an incident that has public updates, and is no part of an outage."""
    end = incident.end if incident.closed else 0
    if incident.kind == "posted":
        return Notice(incident.id, "posted", subject, incident.start, end, incidents=(incident.id,))
    return Notice(incident.id, "trouble", subject, incident.start, end, incidents=(incident.id,))


def _members(own: Sequence[Check]) -> tuple[object, ...]:
    """The labels decide which maintenances cover a check, past ones too."""
    return tuple((it.id, it.labels) for it in own)


def _periods(own: Sequence[Check], now: float) -> tuple[float, ...] | None:
    are_up = all(it.outcome == "success" and it.period_start < now <= it.period_end for it in own)
    return tuple(it.period_start for it in own) if own and are_up else None


def _stretches(incidents: Iterable[Incident], now: float) -> list[tuple[Interval, tuple[str, ...]]]:
    """The times in which any of the incidents went on, each with their ids."""
    found: list[tuple[Interval, list[str]]] = []
    for incident in sorted(incidents, key=lambda it: (it.start, it.id)):
        (start, end), ids = downtime.range_of(incident, now), list[str]()
        if found and start <= found[-1][0][1]:
            (start, earlier_end), ids = found.pop()
            end = max(end, earlier_end)
        ids.append(incident.id)
        found.append(((start, end), ids))
    return [(span, tuple(ids)) for span, ids in found]
