"""Single results, and their totals by hour and by day."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from checkstore import rows
from checkstore.checks import CLOCK_SLACK_SECONDS, Latency, Uptime
from checkstore.columns import DAY, HOUR, SECOND, key_of, micro
from checkstore.database import Database
from checkstore.pacing import pace
from checkstore.states import OUTCOMES, Outcome

ADD = "INSERT INTO watchbill_results VALUES (...) ON CONFLICT DO NOTHING"
# The column `outcome` is an index into OUTCOMES. Only the first two say anything of the target.
PASSED, FAILED, INVALID = 0, 1, 2

PHASES = {"dns": "dns", "connect": "connect", "tls": "tls"}
PHASES |= {"firstByte": "first_byte", "transfer": "transfer"}
"""The column of each phase of an HTTP request, in their order. Other results have NULL in them."""
TOTALS = ("passed", "failed", "duration", "timed", *PHASES.values())
"""The columns of a roll-up that add up."""

_MINUTE = 60 * SECOND
_WINDOWS = ((2 * HOUR, _MINUTE), (DAY, 15 * _MINUTE), (7 * DAY, HOUR))
_RANGE = "at >= $2 AND at <= $3"
_OF_CHECK = "FROM watchbill_results WHERE key = $1"
_RAW = msgspec.json.Decoder(msgspec.Raw)


class Retention(NamedTuple):
    """In microseconds."""

    results: int = 30 * DAY
    retired: int = 7 * DAY

    @property
    def hours(self) -> int:
        return 3 * self.results

    @property
    def days(self) -> int:
        return 9 * self.results


class Seen(NamedTuple):
    at: float
    outcome: Outcome
    cause: str
    error: str = ""
    """The cause, unless that is only the check's own message."""


class Latest(NamedTuple):
    at: float
    outcome: Outcome
    milliseconds: float
    message: str
    error: str
    detail: str | None


def totals_of_results(window: int, where: str) -> str:
    """The start and the TOTALS of each window of the check `$1`."""
    phases = ", ".join(f"SUM({column})" for column in PHASES.values())
    return f"""SELECT at / {window} * {window}, SUM(1 - outcome), SUM(outcome), SUM(duration),
        COUNT(dns), {phases} {_OF_CHECK} AND outcome <= {FAILED} AND {where} GROUP BY 1"""


def totals_of_rollups(span: int, window: int, where: str) -> str:
    sums = ", ".join(f"SUM({column})" for column in TOTALS)
    return f"""SELECT at / {window} * {window}, {sums}
        FROM watchbill_rollups WHERE key = $1 AND span = {span} AND {where} GROUP BY 1"""


def last_rollup(span: int) -> str:
    """Where the latest roll-up of the check `$1` starts. All before it are complete."""
    return f"(SELECT COALESCE(MAX(at), 0) FROM watchbill_rollups WHERE key = $1 AND span = {span})"


async def latest(database: Database, canary: str, now: float) -> dict[int, Latest | None]:
    """The last result of each check of a Canary, by its key. None stands for a damaged one."""
    sql = """SELECT r.key, r.at, r.outcome, r.duration, r.message, r.error, r.detail
        FROM watchbill_checks c JOIN watchbill_results r ON r.key = c.key AND r.at =
        (SELECT MAX(at) FROM watchbill_results WHERE key = c.key AND at <= $2)
        WHERE c.canary = $1"""
    found: dict[int, Latest | None] = {}
    for key, at, outcome, duration, *texts in await database.read(sql, canary, _horizon(now)):
        if _is_sound(outcome, duration) and all(isinstance(it, str) for it in texts[:2]):
            found[key] = Latest(at / SECOND, OUTCOMES[outcome], duration / 1000, *texts)
        else:
            rows.warn_once("results", (key, at))
            found[key] = None
    return found


async def last_hour(
    database: Database, canary: str, now: float
) -> defaultdict[int, list[tuple[float, bool, float]]]:
    """For each check of a Canary: each result's time, whether it passed, and its milliseconds."""
    sql = f"""SELECT r.key, r.at, r.outcome, r.duration FROM watchbill_checks c
        JOIN watchbill_results r ON r.key = c.key AND r.at > $2 AND r.at <= $3
        WHERE c.canary = $1 AND r.outcome <= {FAILED} ORDER BY r.key, r.at"""
    found = defaultdict[int, list[tuple[float, bool, float]]](list)
    stored = await database.read(sql, canary, micro(now) - HOUR, _horizon(now))
    for key, at, outcome, duration in stored:
        if _is_sound(outcome, duration):
            found[key].append((at / SECOND, outcome == PASSED, duration / 1000))
    return found


async def outcomes(
    database: Database, check: str, after: float, now: float, limit: int
) -> list[Seen]:
    """The latest results since `after`, the oldest first."""
    stored = await database.read(
        f"SELECT at, outcome, message, error {_OF_CHECK} AND {_RANGE} ORDER BY at DESC LIMIT $4",
        *(key_of(check), micro(after) + 1, _horizon(now), limit),
    )
    known = (row for row in reversed(stored) if row[1] in range(len(OUTCOMES)))
    return [
        Seen(at / SECOND, OUTCOMES[n], str(error or text)[:500], str(error)[:500])
        for at, n, text, error in known
    ]


async def recent(
    database: Database, check: str, now: float, limit: int, *, failed: bool = False
) -> list[dict[str, Any]]:
    """The newest first."""
    stored = await database.read(
        """SELECT at, outcome, duration, message, error FROM watchbill_results
        WHERE key = $1 AND at <= $2 AND outcome >= $3 ORDER BY at DESC LIMIT $4""",
        key_of(check),
        _horizon(now),
        FAILED if failed else PASSED,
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
        for at, outcome, duration, message, error in stored
    ]


async def detail(database: Database, check: str, at: int) -> msgspec.Raw | None:
    """Of the first result in the second from `at`. None if there is no such result."""
    stored = await database.read(
        f"SELECT detail FROM watchbill_results WHERE key = $1 AND {_RANGE} ORDER BY at LIMIT 1",
        key_of(check),
        at,
        at + SECOND - 1,
    )
    found = (rows.decoded(_RAW, text or "{}", "results", (check, at)) for (text,) in stored)
    return next(found, None)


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
            edge = last_rollup(span)
            parts.append(totals_of_rollups(span, window, f"{rest} AND at < {edge}"))
            rest = _from(edge)
    parts.append(totals_of_results(window, rest))
    totals = defaultdict[int, list[int]](lambda: [0] * len(TOTALS))
    for at, *counts in await database.read(" UNION ALL ".join(parts), *arguments):
        await pace()
        totals[at] = [old + int(new or 0) for old, new in zip(totals[at], counts, strict=True)]

    means = {at: it[2] / (it[0] + it[1]) / 1000 for at, it in totals.items()}
    durations = list(means.values())
    if window < HOUR:
        sql = f"SELECT duration FROM watchbill_results WHERE key = $1 AND outcome <= {FAILED}"
        durations = [d / 1000 for (d,) in await database.read(f"{sql} AND {_RANGE}", *arguments)]
    await pace()
    return {
        "window": window // SECOND,
        "uptime": Uptime(*(sum(counts[n] for counts in totals.values()) for n in (0, 1))),
        "latency": Latency.of(durations),
        "status": [_window(at, means[at], totals[at]) for at in sorted(totals)],
    }


def _window(at: int, mean: float, totals: list[int]) -> dict[str, Any]:
    passed, failed, _, timed, *phases = totals
    sums = zip(PHASES, phases, strict=True)
    return {
        "time": _time(at),
        "status": not failed,
        "duration": round(mean, 1),
        "count": passed + failed,
        "passed": passed,
        "failed": failed,
        "timings": {name: round(total / timed / 1000, 3) for name, total in sums if timed},
    }


def _from(edge: str) -> str:
    """One lower bound, since SQLite would seek to only one of two."""
    return f"at >= CASE WHEN {edge} > $2 THEN {edge} ELSE $2 END AND at <= $3"


def _time(at: int) -> datetime:
    return datetime.fromtimestamp(at / SECOND, UTC)


def _horizon(now: float) -> int:
    return micro(now + CLOCK_SLACK_SECONDS)


def _is_sound(outcome: object, duration: object) -> bool:
    """SQLite lets any column hold anything."""
    return outcome in range(len(OUTCOMES)) and isinstance(duration, int)
