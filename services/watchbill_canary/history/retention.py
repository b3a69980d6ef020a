"""Rolls results up, deletes what is too old, and retires what nobody runs any more."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from itertools import count
from typing import NamedTuple, Protocol

from watchbill_canary import units
from watchbill_canary.decisions.state import PUSHED
from watchbill_canary.history import schema
from watchbill_canary.history.database import Batch, Database
from watchbill_canary.history.schema import DAY, HOUR, SECOND, Unavailable

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600
_ORPHAN_SECONDS = 15
_EARLY_PASSES = 5
_CHECKS_AT_ONCE = 20
_OWNERS_AT_ONCE = 1000
_PAGE_SECONDS = 1


class Retention(NamedTuple):
    results: int = 30 * DAY
    retired: int = 7 * DAY

    @classmethod
    def of(cls, properties: Mapping[str, str]) -> "Retention":
        """Raises ValueError."""
        days = properties.get("check.status.retention.days", "30")
        if not (days.isdecimal() and 0 < int(days) <= 3650):
            raise ValueError("check.status.retention.days must be a whole number from 1 to 3650")
        try:
            retired = units.seconds(properties.get("check.retention.age", "7d"))
        except ValueError as error:
            raise ValueError(f"check.retention.age: {error}") from None
        return cls(int(days) * DAY, round(max(retired, 0) * SECOND))

    @property
    def hours(self) -> int:
        return 3 * self.results

    @property
    def days(self) -> int:
        return 9 * self.results


def _roll_up(span: int, totals: str) -> str:
    """Computes the latest roll-up anew, and all after it. So it may run twice, or late."""
    return f"""INSERT INTO watchbill_rollups (key, span, at, passed, failed, duration)
        SELECT CAST($1 AS BIGINT), {span}, totals.* FROM ({totals}) totals WHERE true
        ON CONFLICT (key, span, at) DO UPDATE SET passed = excluded.passed,
        failed = excluded.failed, duration = excluded.duration"""


_HOURLY = _roll_up(HOUR, schema.totals_of_results(HOUR, f"at >= {schema.last_rollup(HOUR)}"))
_DAILY = _roll_up(DAY, schema.totals_of_rollups(HOUR, DAY, f"at >= {schema.last_rollup(DAY)}"))
_OLD_RESULTS = "DELETE FROM watchbill_results WHERE key = $1 AND at < $2"
_OLD_ROLLUPS = "DELETE FROM watchbill_rollups WHERE key = $1 AND span = $2 AND at < $3"
_OLD_SPANS = "DELETE FROM watchbill_spans WHERE key = $1 AND started < $2"
_OLD_DELIVERIES = """DELETE FROM watchbill_deliveries
    WHERE incident IN (SELECT id FROM watchbill_incidents WHERE closed < $1)"""
_RETIRE = "UPDATE watchbill_checks SET retired = $1 WHERE retired IS NULL"
_RETIRE_SILENT = f"{_RETIRE} AND root = $2 AND checked < $3"
_TELL_OF_CANARY = schema.ADD_NEWS.format(
    "SELECT key, CAST($1 AS BIGINT) FROM watchbill_checks WHERE canary = $2"
)
_OWNERS = """SELECT key, canary, root FROM watchbill_checks
    WHERE retired IS NULL AND root <> $1 AND key > $2 ORDER BY key LIMIT $3"""
_EXPIRED = "EXISTS (SELECT 1 FROM watchbill_checks WHERE key = $1 AND retired < $2)"


async def sweep(database: Database, retention: Retention, now: int) -> None:
    """In short transactions, so that new results get their turn."""
    checks = await database.read("SELECT key, retired FROM watchbill_checks")
    # Whole days, so that no roll-up is ever computed anew from a part of its rows.
    results, hours, days = (
        (now - age) // DAY * DAY for age in (retention.results, retention.hours, retention.days)
    )
    expiry = now - retention.retired
    for start in range(0, len(checks), _CHECKS_AT_ONCE):
        some = checks[start : start + _CHECKS_AT_ONCE]
        keys = [(key,) for key, _ in some]
        expired = [(key, expiry) for key, retired in some if retired and retired < expiry]
        old = [(key, *limit) for key, _ in some for limit in ((HOUR, hours), (DAY, days))]
        try:
            await database.write(Batch(_HOURLY, keys), Batch(_DAILY, keys))
        finally:  # a full database must still get smaller
            await database.write(
                Batch(_OLD_RESULTS, [(key, results) for key, _ in some]),
                Batch(_OLD_ROLLUPS, old),
                Batch(_OLD_SPANS, [(key, days) for key, _ in some]),
                *(
                    Batch(f"DELETE FROM watchbill_{table} WHERE key = $1 AND {_EXPIRED}", expired)
                    for table in ("results", "rollups", "spans", "checks")
                ),
            )
    await database.write(
        Batch(_RETIRE_SILENT, [(now, PUSHED, expiry)]),
        Batch("DELETE FROM watchbill_news WHERE written < $1", [(now - HOUR,)]),
        Batch(_OLD_DELIVERIES, [(now - 7 * DAY,)]),
        Batch("DELETE FROM watchbill_incidents WHERE closed < $1", [(days,)]),
        Batch("DELETE FROM watchbill_windows WHERE ended < $1", [(days,)]),
    )


async def keep_sweeping(database: Database, retention: Retention, mine: Callable[[], bool]) -> None:
    await asyncio.sleep(_ORPHAN_SECONDS)
    while True:
        pause = 60
        try:
            if mine():
                await sweep(database, retention, round(time.time() * SECOND))
                pause = _SWEEP_SECONDS
        except Unavailable as error:
            log.warning("cannot roll up and trim the history: %s", error)
        await asyncio.sleep(pause)


class Owners(Protocol):
    """Says which Canaries and Topologies exist. A root is the uid of an object or a document."""

    def deleted(self, root: str) -> bool:
        """It would be this replica's, and it certainly does not exist."""

    def missing(self, uid: str, root: str) -> bool:
        """It would be this replica's, and it does not run. It may be just about to start."""


async def _stored_owners(database: Database, pause: float) -> AsyncIterator[tuple[str, str]]:
    """Each uid with its root. In pages, since asking about 100,000 at once would delay checks."""
    for (id,) in await database.read("SELECT id FROM watchbill_trees"):
        yield id, id
    key = -(2**63)
    while page := await database.read(_OWNERS, PUSHED, key, _OWNERS_AT_ONCE):
        for _, uid, root in page:
            yield uid, root
        if len(page) < _OWNERS_AT_ONCE:
            return
        key = page[-1][0]
        await asyncio.sleep(pause)


async def retire_orphans(
    database: Database, owners: Owners, suspects: set[str], pause: float = 0
) -> set[str]:
    """For Canaries and Topologies that went while no process was watching.

    What is merely missing must be so on two passes, so give each pass the result of the last.
    """
    seen = {it async for it in _stored_owners(database, pause) if owners.missing(*it)}
    found = {uid: root for uid, root in seen if owners.missing(uid, root)}  # some may have started
    now = round(time.time() * SECOND)
    if orphans := [uid for uid, root in found.items() if uid in suspects or owners.deleted(root)]:
        await database.write(
            Batch(f"{_RETIRE} AND canary = $2", [(now, uid) for uid in orphans]),
            Batch(_TELL_OF_CANARY, [(now, uid) for uid in orphans]),
            Batch("DELETE FROM watchbill_trees WHERE id = $1", [(uid,) for uid in orphans]),
        )
    return set(found)


async def keep_retiring(database: Database, owners: Owners) -> None:
    suspects = set[str]()
    for number in count():
        # The first passes come quickly, since what was deleted must not show as passing.
        early = number < _EARLY_PASSES
        try:
            earlier = set() if number <= _EARLY_PASSES else suspects
            suspects = await retire_orphans(database, owners, earlier, _PAGE_SECONDS * (not early))
        except Unavailable:
            suspects = set()  # the writer reports it
        await asyncio.sleep(0.1 * 2**number if early else _ORPHAN_SECONDS)
