"""What the API reads. It comes from the database alone, so every replica gives the same."""

from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from watchbill_canary.decisions.incidents import Seen
from watchbill_canary.decisions.state import PUSHED
from watchbill_canary.decisions.verdict import OUTCOMES, SHORTEST_SECONDS, State
from watchbill_canary.history import rows, schema
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Item, Latency, Listed, Standing, Uptime
from watchbill_canary.history.retention import Retention
from watchbill_canary.history.schema import DAY, FAILED, HOUR, INVALID, PASSED, SECOND, key_of

S = TypeVar("S", bound=Standing)
T = TypeVar("T")

_MINUTE = 60 * SECOND
_WINDOWS = ((2 * HOUR, _MINUTE), (DAY, 15 * _MINUTE), (7 * DAY, HOUR))
_RANGE = "at >= $2 AND at <= $3"


# A check's row is refreshed less often than results are stored, so its results give their age.
_ITEMS = """SELECT key, item, checked, CASE WHEN checked < $1
    THEN (SELECT MAX(at) FROM watchbill_results r WHERE r.key = c.key) END
    FROM watchbill_checks c WHERE {} ORDER BY key"""
_LIVE = "retired IS NULL"
_STANDING, _ITEM = msgspec.json.Decoder(Standing), msgspec.json.Decoder(Item)
_LISTED = msgspec.json.Decoder(Listed)
_RAW = msgspec.json.Decoder(msgspec.Raw)
_MAX_OUTAGES = 10
_OF_CHECK = "FROM watchbill_results WHERE key = $1"
_FAILURES, _PASSES = f"{_OF_CHECK} AND outcome = {FAILED}", f"{_OF_CHECK} AND outcome = {PASSED}"
_LAST_FAILURE = f"SELECT (SELECT at {_FAILURES} AND {_RANGE} ORDER BY at DESC LIMIT 1)"
_PASSES_AROUND = f"""SELECT (SELECT at {_PASSES} AND at < $2 ORDER BY at DESC LIMIT 1),
    (SELECT at {_PASSES} AND at > $2 ORDER BY at LIMIT 1)"""
_FIRST_FAILURE = f"SELECT at, message, error {_FAILURES} AND at > $2 ORDER BY at LIMIT 1"
_NEVER = '"last_runtime":"1970-01-01T00:00:00Z"'


async def summary(
    database: Database, now: float, namespaces: Container[str] | None = None
) -> list[str]:
    """The JSON of each check that is not retired. Editing the text is far quicker than encoding."""
    texts = []
    for text, standing, state, _ in await _with_states(database, _STANDING, now):
        if namespaces is not None and standing.canary_namespace not in namespaces:
            continue
        if not standing.outcome:
            text = text.replace(_NEVER, '"last_runtime":null')
        elif state == "unknown":  # for those who read only `status`, which comes before the labels
            text = text.replace('"status":"healthy"', '"status":"unknown"', 1)
        texts.append(f'{text.rstrip()[:-1]},"state":"{state}"}}')
    return texts


async def items(
    database: Database,
    now: float,
    *,
    ids: Sequence[str] = (),
    keys: Sequence[int] | None = None,
    root: str = "",
    retired: bool = False,
) -> list[Item]:
    """Each check, or those with these ids or keys, or of this root. Retired ones if asked for."""
    where, arguments = "true" if retired else _LIVE, list[Any]()
    if ids or keys is not None:
        where += " AND key = ANY($2)"
        arguments.append([*map(key_of, ids), *(keys or ())])
    if root:
        where += f" AND root = ${len(arguments) + 2}"
        arguments.append(root)
    found = await _with_states(database, _ITEM, now, where, *arguments)
    for _, item, state, checked in found:
        item.state, item.last_runtime = state, _time(checked if item.outcome else 0)
    return [item for _, item, _, _ in found]


def shown(item: Item) -> dict[str, Any]:
    """One of `items`, as the summary has it."""
    found: dict[str, Any] = msgspec.to_builtins(item)
    if not item.outcome:
        found["last_runtime"] = None
    elif item.state == "unknown" and item.status == "healthy":
        found["status"] = "unknown"
    return found


async def live_keys(database: Database) -> list[int]:
    sql = f"SELECT key FROM watchbill_checks WHERE {_LIVE} ORDER BY key"
    return [key for (key,) in await database.read(sql)]


async def listed(
    database: Database, keys: Sequence[int], now: float
) -> dict[int, tuple[Listed, float]]:
    """Those that are not retired, each with the time of a result that gives its present state."""
    found: dict[int, tuple[Listed, float]] = {}
    # Most rows are current by their own time, so the results are asked only about the others.
    for moment in (0, now):
        for _, it, _, at in await _with_states(
            database, _LISTED, moment, f"{_LIVE} AND key = ANY($2)", list(keys)
        ):
            with suppress(ValueError):  # the id of a damaged row
                found[key_of(it.id)] = it, at / SECOND
        if not (keys := [key for key, (it, at) in found.items() if 0 < it.expiry(at) <= now]):
            break
    return found


async def generated_webhooks(database: Database, name: str) -> list[tuple[str, Item]]:
    """The webhooks of that name in generated Canaries, each after the uid of its root."""
    sql = f"SELECT key, root, item FROM watchbill_checks WHERE {schema.GENERATED} AND root <> $1"
    stored = await database.read(f"{sql} AND item LIKE $2", PUSHED, '%"type":"webhook"%')
    found = ((root, rows.decoded(_ITEM, text, "checks", key)) for key, root, text in stored)
    wanted = name, "webhook", ""
    return [(root, it) for root, it in found if it and (it.name, it.type, it.parent_id) == wanted]


async def namespaces(database: Database) -> set[str]:
    return {
        it.canary_namespace for _, it, _, _ in await _with_states(database, _STANDING, 0, "true")
    }


async def _with_states(
    database: Database,
    decoder: msgspec.json.Decoder[S],
    now: float,
    where: str = _LIVE,
    *arguments: Any,
) -> list[tuple[str, S, State, int]]:
    """Each check's text, what that decodes to, its state, and the time of its last result."""
    found, recent = [], round((now - SHORTEST_SECONDS) * SECOND)
    for key, text, checked, latest in await database.read(_ITEMS.format(where), recent, *arguments):
        if standing := rows.decoded(decoder, text, "checks", key):
            at = latest or checked
            found.append((text, standing, standing.state_at(at / SECOND, now), at))
    return found


async def root_of(database: Database, check: str) -> str | None:
    sql = "SELECT root FROM watchbill_checks WHERE key = $1 AND retired IS NULL"
    return next((root for (root,) in await database.read(sql, key_of(check))), None)


async def trees(database: Database, kind: type[T], id: str | None = None) -> list[T]:
    """All of them, or the one with that id."""
    sql, decoder = "SELECT id, tree FROM watchbill_trees", msgspec.json.Decoder(kind)
    stored = await (database.read(f"{sql} WHERE id = $1", id) if id else database.read(sql))
    found = (rows.decoded(decoder, text, "trees", key) for key, text in sorted(map(tuple, stored)))
    return [tree for tree in found if tree is not None]


async def outcomes(database: Database, check: str, after: float, limit: int) -> list[Seen]:
    """The latest results since `after`, the oldest first."""
    stored = await database.read(
        f"SELECT at, outcome, message, error {_OF_CHECK} AND at > $2 ORDER BY at DESC LIMIT $3",
        *(key_of(check), schema.micro(after), limit),
    )
    known = (row for row in reversed(stored) if row[1] in range(len(OUTCOMES)))
    return [
        Seen(at / SECOND, OUTCOMES[n], str(error or text)[:500]) for at, n, text, error in known
    ]


async def recent(
    database: Database, check: str, limit: int, *, failed: bool = False
) -> list[dict[str, Any]]:
    """The newest first."""
    stored = await database.read(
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


async def outages(database: Database, check: str, start: int) -> list[dict[str, Any]]:
    """The latest stretches of failures that reach past `start`, the newest first."""
    found: list[dict[str, Any]] = []
    key, before = key_of(check), 2**62
    while len(found) < _MAX_OUTAGES:
        [(last,)] = await database.read(_LAST_FAILURE, key, start, before)
        if last is None:
            break
        [(before, end)] = await database.read(_PASSES_AROUND, key, last)
        [(first, message, error)] = await database.read(_FIRST_FAILURE, key, before := before or 0)
        found.append({"start": _time(first), "end": end and _time(end), "cause": error or message})
    return found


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
