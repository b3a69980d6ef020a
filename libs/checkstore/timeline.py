"""Reads each check's one timeline: its stored periods, the one that it is in, and maintenance."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from itertools import chain, pairwise

from checkstore import availability, periods
from checkstore.availability import DAY, Interval, Period, Timeline, Total, days_of
from checkstore.checks import Check
from checkstore.columns import key_of
from checkstore.database import Database
from checkstore.pacing import pace

CHECKS_AT_ONCE = 100

Excused = Callable[[Check], Sequence[Interval]]
"""Gives a check's maintenances, as `availability.merged` does."""


async def of(
    database: Database,
    checks: Sequence[Check],
    excused: Excused,
    start: float,
    end: float,
    *,
    ranges: Callable[[Check], Sequence[Interval]] | None = None,
    only_down: bool = False,
) -> AsyncIterator[tuple[Check, Timeline]]:
    """The timelines between `start` and `end`, which must not lie in the future.

    With `ranges`, a timeline answers only for those. It is then made of totals wherever they will
    do, so its cost does not grow with how often the check flapped. With `only_down`, it cannot
    tell the time up from the time that was not observed.
    """
    days = days_of(start, end)
    for first in range(0, len(checks), CHECKS_AT_ONCE):
        some = {key_of(it.id): it for it in checks[first : first + CHECKS_AT_ONCE]}
        maintenances, edges = {}, {end}
        for key, check in some.items():
            await pace()
            maintenances[key] = excused(check)
            if ranges:
                edges.update(*ranges(check), *maintenances[key])
        # 1. Choose the days to read in full. A total cannot be cut.
        detailed, summed = _divided(days, edges) if ranges else ([(days.start, days.stop)], [])
        wanted = [(list(some), stretch) for stretch in detailed]
        # 2. Add up the others. A total cannot be laid over another period either.
        totals = defaultdict[int, list[Total]](list)
        for stretch in summed:
            overlaid = []
            for key, total, ended in await periods.totals(database, list(some), stretch):
                if total and not _lies_under_open(some[key], total.start, ended):
                    totals[key].append(total)
                else:
                    overlaid.append(key)
            wanted.append((overlaid, stretch))
        # 3. Read the periods.
        stored = defaultdict[int, list[Period]](list)
        for keys, (since, until) in sorted(wanted, key=lambda it: it[1]):
            await periods.read_into(stored, database, keys, since, min(until, end), only_down)
        # 4. Put each timeline together.
        for key, check in some.items():
            await pace()
            own = _with_open(stored[key], check, end)
            yield check, Timeline(own, maintenances[key], totals[key])


def _divided(days: range, edges: Iterable[float]) -> tuple[list[Interval], list[Interval]]:
    """The days that an edge lies inside, and the runs of days that have no edge in or between."""
    inside = [edge for edge in edges if days.start < edge < days.stop]
    cut = {edge // DAY * DAY for edge in inside if edge % DAY}
    midnights = {days.start, days.stop, *(edge for edge in inside if not edge % DAY)}
    detailed = availability.merged((day, day + DAY) for day in cut)
    bounds = sorted(midnights.union(chain.from_iterable(detailed)))
    return detailed, [it for it in pairwise(bounds) if it[0] not in cut]


def _lies_under_open(check: Check, start: float, end: float) -> bool:
    return 0 < check.period_start < end and start < check.period_end


def _with_open(stored: list[Period], check: Check, end: float) -> list[Period]:
    if 0 < check.period_start < min(check.period_end, end):
        up, cause = check.outcome == "success", check.period_cause or check.error or check.message
        stored.append(Period(check.period_start, check.period_end, up, "" if up else cause))
        stored.sort()
    found = availability.disjoint(stored)
    while found and found[-1].start >= end:
        found.pop()
    if found and found[-1].end > end:
        found[-1] = found[-1]._replace(end=end)
    return found
