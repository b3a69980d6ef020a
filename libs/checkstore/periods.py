"""The periods that have ended, and their totals by day. No stored period crosses midnight, UTC."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from checkstore.availability import Interval, Period, Total, days_of
from checkstore.columns import DAY, SECOND, micro, storable
from checkstore.database import Batch, Database
from checkstore.pacing import pace

_ROWS_AT_ONCE = 1000
_ADD = "INSERT INTO watchbill_periods VALUES (...) ON CONFLICT DO NOTHING"
# A period that is stored twice, or that a clock has put inside another, would count twice. Its day
# is marked, and readers then add its periods up themselves. `ended` arrives as the period's end.
_ADD_TO_DAY = """INSERT INTO watchbill_days AS d VALUES ($1, $2, $3, $4, $5, 0)
    ON CONFLICT (key, day) DO UPDATE SET up = d.up + excluded.up, down = d.down + excluded.down,
    overlaps_found = CASE WHEN excluded.ended - excluded.up - excluded.down < d.ended
    THEN 1 ELSE d.overlaps_found END, ended = excluded.ended"""
_PERIODS = """SELECT key, started, ended, up, cause FROM watchbill_periods WHERE key = ANY($1)
    AND started >= $2 AND started < $3 AND up <= $4 ORDER BY key, started LIMIT $5"""
_TOTALS = """SELECT key, CAST(SUM(up) AS BIGINT), CAST(SUM(down) AS BIGINT), MAX(ended),
    MAX(overlaps_found) FROM watchbill_days WHERE key = ANY($1) AND day >= $2 AND day < $3
    GROUP BY key"""


def batches(ended: Iterable[tuple[int, Period]]) -> list[Batch]:
    """The writes for periods, each after its check's key. To run them twice does no harm."""
    periods, days = list[tuple[Any, ...]](), list[tuple[Any, ...]]()
    for key, period in ended:
        for midnight in days_of(period.start, period.end):
            day = midnight * SECOND
            start, end = max(micro(period.start), day), min(micro(period.end), day + DAY)
            if start < end:
                periods.append((key, start, end, int(period.up), storable(period.cause)))
                up, down = (end - start, 0) if period.up else (0, end - start)
                days.append((key, day, up, down, end))
    return [Batch(_ADD, periods), Batch(_ADD_TO_DAY, days)]


async def read_into(
    found: defaultdict[int, list[Period]],
    database: Database,
    keys: list[int],
    first_day: float,
    end: float,
    only_down: bool,
) -> None:
    """Appends each check's periods under its key, in order."""
    start, highest = micro(first_day), int(not only_down)
    left = [(keys, start)]
    while left:
        keys, first = left.pop()
        arguments = keys, first, micro(end), highest, _ROWS_AT_ONCE
        page = await database.read(_PERIODS, *arguments) if keys else []
        await pace()
        for key, started, ended, up, cause in page:
            found[key].append(Period(started / SECOND, ended / SECOND, bool(up), cause))
        if len(page) == _ROWS_AT_ONCE:
            last_key, last_start = page[-1][:2]
            left.append(([key for key in keys if key > last_key], start))
            left.append(([last_key], last_start + 1))


async def totals(
    database: Database, keys: list[int], days: Interval
) -> list[tuple[int, Total | None, float]]:
    """For each check that has periods in those days: its key, their total, and when they ended.

    The total is None if only the periods can tell.
    """
    stored = await database.read(_TOTALS, keys, *map(micro, days))
    await pace()
    return [
        (key, None if overlaps else Total(*days, up / SECOND, down / SECOND), ended / SECOND)
        for key, up, down, ended, overlaps in stored
    ]
