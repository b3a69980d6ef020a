"""Availability by time. Time without a current result counts neither as up nor as down."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

DAY = 86400
OBJECTIVE_SECONDS = 30 * DAY

Interval = tuple[float, float]


class Span(NamedTuple):
    """A stretch of time in which a check was passing, or failing."""

    start: float
    end: float
    up: bool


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


def times(spans: Iterable[Span], excused: Sequence[Interval], start: float, end: float) -> Times:
    """`excused` are the maintenances, as `merged` gives them."""
    pauses = [(max(a, start), min(b, end)) for a, b in excused if a < end and b > start]
    counted = [0.0, 0.0]
    for span in spans:
        if (first := max(span.start, start)) < (last := min(span.end, end)):
            hidden = sum(max(min(b, last) - max(a, first), 0) for a, b in pauses)
            counted[span.up] += last - first - hidden
    maintenance = sum(b - a for a, b in pauses)
    return Times(
        counted[1], counted[0], maintenance, max(end - start - maintenance - sum(counted), 0)
    )


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    found: list[Interval] = []
    for start, end in sorted(intervals):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(found[-1][1], end)
        else:
            found.append((start, end))
    return found


def joined(spans: Iterable[Span]) -> list[Span]:
    """Takes spans in order, removes their overlaps, and makes one of equal neighbours."""
    found: list[Span] = []
    for span in spans:
        if not found or span.start > found[-1].end + 0.001:
            found.append(span)
        elif span.up == found[-1].up:
            found[-1] = found[-1]._replace(end=max(span.end, found[-1].end))
        else:
            found[-1] = found[-1]._replace(end=span.start)
            found.append(span)
    return found
