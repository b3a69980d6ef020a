"""Reads when checks were up and down, and the maintenances that excuse a part of that."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from watchbill_canary.decisions import availability
from watchbill_canary.decisions.availability import Interval, Span
from watchbill_canary.decisions.maintenance import Window
from watchbill_canary.history import rows
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Item
from watchbill_canary.history.schema import SECOND, key_of, micro

_WINDOW = msgspec.json.Decoder(Window)
CHECKS_AT_ONCE = 100


async def closed(
    database: Database, checks: Sequence[str], start: float, end: float
) -> dict[str, list[Span]]:
    """The spans that have ended, by check and in order. Give at most CHECKS_AT_ONCE."""
    ids, found = {key_of(id): id for id in checks}, defaultdict[str, list[Span]](list)
    stored = await database.read(
        """SELECT key, started, ended, up FROM watchbill_spans
        WHERE key = ANY($1) AND ended > $2 AND started < $3 ORDER BY key, started""",
        list(ids),
        micro(start),
        micro(end),
    )
    for key, started, ended, up in stored:
        found[ids[key]].append(Span(started / SECOND, ended / SECOND, bool(up)))
    return found


async def of(
    database: Database, items: Sequence[Item], start: float, end: float
) -> dict[str, list[Span]]:
    """All the spans of these checks, with the one that each is in now."""
    found = {}
    for first in range(0, len(items), CHECKS_AT_ONCE):
        some = items[first : first + CHECKS_AT_ONCE]
        stored = await closed(database, [item.id for item in some], start, end)
        for item in some:
            last = item.last_runtime.timestamp() + (item.valid_for or 0)
            current = [Span(item.span_start, last, item.outcome == "success")] * bool(
                item.span_start
            )
            found[item.id] = availability.joined(sorted([*stored[item.id], *current]))
    return found


async def windows(database: Database, since: float) -> list[Window]:
    stored = await database.read(
        "SELECT id, item FROM watchbill_windows WHERE ended > $1", micro(since)
    )
    return list(filter(None, (rows.decoded(_WINDOW, text, "windows", id) for id, text in stored)))


def excused(windows: Iterable[Window], namespace: str, labels: Mapping[str, str]) -> list[Interval]:
    return availability.merged(
        (it.start, it.end) for it in windows if it.selects(namespace, labels)
    )
