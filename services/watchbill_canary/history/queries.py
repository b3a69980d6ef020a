"""What the API reads. It comes from the database alone, so every replica gives the same."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import msgspec

from watchbill_canary.history import schema
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Latency, Uptime
from watchbill_canary.history.retention import Retention
from watchbill_canary.history.schema import DAY, HOUR, INVALID, PASSED, SECOND, key_of

_MINUTE = 60 * SECOND
_WINDOWS = ((2 * HOUR, _MINUTE), (DAY, 15 * _MINUTE), (7 * DAY, HOUR))
_RANGE = "at >= $2 AND at <= $3"


async def items(database: Database) -> list[str]:
    """The JSON of each check that is not retired."""
    sql = "SELECT item FROM watchbill_checks WHERE retired IS NULL ORDER BY key"
    return [item for (item,) in await database.read(sql)]


async def root_of(database: Database, check: str) -> str | None:
    sql = "SELECT root FROM watchbill_checks WHERE key = $1 AND retired IS NULL"
    return next((root for (root,) in await database.read(sql, key_of(check))), None)


async def trees(database: Database) -> list[str]:
    return [tree for (tree,) in await database.read("SELECT tree FROM watchbill_trees ORDER BY id")]


async def tree(database: Database, id: str) -> str | None:
    rows = await database.read("SELECT tree FROM watchbill_trees WHERE id = $1", id)
    return next((tree for (tree,) in rows), None)


async def recent(
    database: Database, check: str, limit: int, *, failed: bool = False
) -> list[dict[str, Any]]:
    """The newest first."""
    rows = await database.read(
        f"""SELECT at, outcome, duration, message, error FROM watchbill_results
        WHERE key = $1 {f"AND outcome <> {PASSED}" * failed} ORDER BY at DESC LIMIT $2""",
        key_of(check),
        limit,
    )
    return [
        {
            "time": _time(at),
            "status": outcome == PASSED,
            "invalid": outcome == INVALID,
            "duration": duration / 1000,
            "message": message,
            "error": error,
        }
        for at, outcome, duration, message, error in rows
    ]


async def detail(database: Database, check: str, at: int) -> msgspec.Raw | None:
    """Of the first result in the second from `at`. None if there is no such result."""
    rows = await database.read(
        f"SELECT detail FROM watchbill_results WHERE key = $1 AND {_RANGE} ORDER BY at LIMIT 1",
        key_of(check),
        at,
        at + SECOND - 1,
    )
    return next((msgspec.Raw(text or "{}") for (text,) in rows), None)


async def graph(
    database: Database, retention: Retention, check: str, start: int, end: int, now: int
) -> dict[str, Any]:
    window = next((size for most, size in _WINDOWS if end - start <= most), 4 * HOUR)
    if start < now - retention.results:
        window = max(window, DAY if start < now - retention.hours else HOUR)
    arguments = key_of(check), start // window * window, end

    # Each tier gives what is complete in it, and the next finer one the rest.
    parts, rest = [], _RANGE
    for span in (DAY, HOUR):
        if window >= span:
            edge = schema.last_rollup(span)
            parts.append(schema.totals_of_rollups(span, window, f"{rest} AND at < {edge}"))
            rest = _from(edge)
    parts.append(schema.totals_of_results(window, rest))
    totals = defaultdict[int, list[int]](lambda: [0, 0, 0])
    for at, *counts in await database.read(" UNION ALL ".join(parts), *arguments):
        totals[at] = [old + int(new) for old, new in zip(totals[at], counts, strict=True)]

    means = {at: total / (passed + failed) / 1000 for at, (passed, failed, total) in totals.items()}
    durations = list(means.values())
    if window < HOUR:
        sql = f"SELECT duration FROM watchbill_results WHERE key = $1 AND outcome <> {INVALID}"
        durations = [d / 1000 for (d,) in await database.read(f"{sql} AND {_RANGE}", *arguments)]
    return {
        "window": window // SECOND,
        "uptime": Uptime(*(sum(counts[n] for counts in totals.values()) for n in (0, 1))),
        "latency": Latency.of(durations),
        "status": [
            {
                "time": _time(at),
                "status": not failed,
                "duration": round(means[at], 1),
                "count": passed + failed,
                "passed": passed,
                "failed": failed,
            }
            for at, (passed, failed, _) in sorted(totals.items())
        ],
    }


def _from(edge: str) -> str:
    """One lower bound, since SQLite would seek to only one of two."""
    return f"at >= CASE WHEN {edge} > $2 THEN {edge} ELSE $2 END AND at <= $3"


def _time(at: int) -> datetime:
    return datetime.fromtimestamp(at / SECOND, UTC)
