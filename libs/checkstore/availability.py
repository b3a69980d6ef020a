"""A timeline, and the figures that follow from it. All of this is pure.

A check is up or down in its periods, and unobserved between them. Maintenance lies over all.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple, TypeVar

DAY = 86400
OBJECTIVE_SECONDS = 30 * DAY
_TOUCHING = 0.001
_START, _END = itemgetter(0), itemgetter(1)

Interval = tuple[float, float]
S = TypeVar("S", "Period", "Total")


class Period(NamedTuple):
    """A stretch of time in which a check was passing, or failing."""

    start: float
    end: float
    up: bool
    cause: str = ""
    """That of its first failure."""


class Total(NamedTuple):
    """Whole days, and the seconds that their stored periods add up to."""

    start: float
    end: float
    up: float
    down: float


class Times(NamedTuple):
    """Seconds, which add up to the length of the range."""

    up: float
    down: float
    maintenance: float
    unobserved: float

    @property
    def availability(self) -> float | None:
        return self.up / (self.up + self.down) if self.up + self.down else None

    def budget_left(self, objective: float) -> float:
        """The share of the allowed downtime that is left. It is negative once that is overdrawn."""
        allowed = (1 - objective / 100) * (sum(self) - self.maintenance)
        return 1 - self.down / allowed if self.down else 1

    def burn_rate(self, objective: float) -> float | None:
        """At 1, the budget would last exactly the 30 days."""
        found = self.availability
        return None if found is None else (1 - found) / (1 - objective / 100)


@dataclass
class Timeline:
    periods: Sequence[Period] = ()
    """In order, with no overlap."""
    excused: Sequence[Interval] = ()
    """The maintenances, as `merged` gives them."""
    totals: Sequence[Total] = ()
    """In order, for the days whose periods are left out.

    No maintenance, and no range that is asked about, may begin or end inside one.
    """

    def times(self, start: float, end: float) -> Times:
        up = down = counted = 0.0
        whole = [(start, end)] if start < end else []
        for first, last in without(whole, self.excused) if self.excused else whole:
            counted += last - first
            for began, ended, is_up, _ in _touching(self.periods, first, last):
                length = (last if last < ended else ended) - (first if first > began else began)
                if is_up:
                    up += length
                else:
                    down += length
            for total in _touching(self.totals, first, last) if self.totals else ():
                up, down = up + total.up, down + total.down
        return Times(up, down, max(end - start - counted, 0), max(counted - up - down, 0))

    def outages(self) -> list[Period]:
        """The stretches in which it was down, outside maintenance. It needs every period."""
        found: list[Period] = []
        for period in self.periods:
            for start, end in () if period.up else without([period[:2]], self.excused):
                if found and start <= found[-1].end + _TOUCHING:
                    found[-1] = found[-1]._replace(end=end)
                else:
                    found.append(Period(start, end, False, period.cause))
        return found


@dataclass
class Joint:
    """Several checks as one, which is at each moment in the worst state of those that existed.

    From worst to best, the states are: down, unobserved, in maintenance, up.
    """

    _down: list[Interval] = field(default_factory=list)
    _unobserved: list[Interval] = field(default_factory=list)
    _excused: list[Interval] = field(default_factory=list)
    _existing: list[Interval] = field(default_factory=list)

    def add(self, timeline: Timeline, life: Interval) -> None:
        """The timeline needs every period."""
        observed = merged([*(it[:2] for it in timeline.periods), *timeline.excused])
        _unite(self._down, (it[:2] for it in timeline.outages()))
        _unite(self._unobserved, without([life], observed))
        _unite(self._excused, timeline.excused)
        _unite(self._existing, [life])

    def timeline(self) -> Timeline:
        worse = merged([*self._down, *self._unobserved])
        periods = [Period(*it, True) for it in without(self._existing, worse)]
        periods += [Period(*it, False) for it in self._down]
        return Timeline(sorted(periods), list(without(self._excused, worse)))


def days_of(start: float, end: float) -> range:
    """The start of each day that the range touches, in UTC."""
    return range(int(start // DAY) * DAY, int(-(-end // DAY)) * DAY, DAY)


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    found: list[Interval] = []
    for start, end in sorted(intervals):
        if found and start <= found[-1][1] + _TOUCHING:
            found[-1] = found[-1][0], max(found[-1][1], end)
        elif start < end:
            found.append((start, end))
    return found


def without(intervals: Iterable[Interval], holes: Sequence[Interval]) -> Iterator[Interval]:
    """`holes` must be as `merged` gives them."""
    for start, end in intervals:
        for index in range(bisect_right(holes, start, key=_END), len(holes)):
            hole_start, hole_end = holes[index]
            if hole_start >= end:
                break
            if start < hole_start:
                yield start, hole_start
            start = hole_end
        if start < end:
            yield start, end


def disjoint(periods: list[Period]) -> list[Period]:
    """Takes periods in order. Where a clock that was set back has made them overlap, down wins."""
    if all(a.end <= b.start + _TOUCHING for a, b in pairwise(periods)):
        return periods
    found, covered = list[Period](), float("-inf")
    for period in periods:
        if not period.up and period.end > covered:
            found.append(period._replace(start=max(period.start, covered)))
            covered = period.end
    up = merged(it[:2] for it in periods if it.up)
    found += [Period(*it, True) for it in without(up, merged(it[:2] for it in found))]
    return sorted(found)


def _touching(ordered: Sequence[S], start: float, end: float) -> Sequence[S]:
    return ordered[bisect_right(ordered, start, key=_END) : bisect_left(ordered, end, key=_START)]


def _unite(intervals: list[Interval], more: Iterable[Interval]) -> None:
    """Adds to what `merged` has given, and leaves it so. It visits only what it changes."""
    for start, end in more:
        first = bisect_left(intervals, start - _TOUCHING, key=_END)
        after = bisect_right(intervals, end + _TOUCHING, key=_START)
        intervals[first:after] = merged([*intervals[first:after], (start, end)])
