"""When the timeline that was read for a check's objective will do again.

A period is stored only when it ends. So while one goes on, the check's past stays as it was.
"""

from collections.abc import Sequence

from checkstore.availability import OBJECTIVE_SECONDS, Interval, Period, Timeline
from checkstore.checks import Check

BURN_WINDOWS = {"5m": 300, "30m": 1800, "1h": 3600, "6h": 21600}
TRUSTED_SECONDS = 600
"""Another replica may store a period late. It divides a day, so none is kept past midnight."""
_MOST_PERIODS = 50


def ranges(now: float) -> list[Interval]:
    """Those that such a timeline answers for. The first holds the others."""
    return [(now - seconds, now) for seconds in (OBJECTIVE_SECONDS, *BURN_WINDOWS.values())]


def is_worth_keeping(line: Timeline, now: float) -> bool:
    """At midnight sharp the first day is a total, which a later range would cut."""
    reaches_now = 0 < len(line.periods) <= _MOST_PERIODS and line.periods[-1].end == now
    return reaches_now and now % TRUSTED_SECONDS > 0


def extended(
    line: Timeline, check: Check, excused: Sequence[Interval], now: float
) -> Timeline | None:
    """The timeline up to now, if its last period has only gone on since."""
    last = line.periods[-1]
    is_the_same = (last.start, last.up) == (check.period_start, check.outcome == "success")
    if not (is_the_same and last.end <= now <= check.period_end and excused == line.excused):
        return None
    longer = Period(last.start, now, last.up, last.cause)
    return Timeline([*line.periods[:-1], longer], excused, line.totals)
