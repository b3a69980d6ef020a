"""Keeps a Board in step with the database, by reading only the checks that may have changed."""

import asyncio
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache

from watchbill_canary.decisions.board import Board, Row, rank_of
from watchbill_canary.decisions.verdict import State
from watchbill_canary.history import queries
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Listed
from watchbill_canary.history.schema import Unavailable, micro

_KEEP_UP_SECONDS = 10
_IDLE_SECONDS = 300
_KEYS_AT_ONCE = 1000
_OVERLAP_SECONDS = 60  # a write may land this long after its time, as the replicas' clocks differ
_UNKNOWN_SECONDS = 10  # a result that only ends an outage of the database is no news
_REREAD_SECONDS = 300  # an earlier release leaves no news, and may run beside us in an upgrade
_NEWS = "SELECT key, written FROM watchbill_news WHERE written > $1"


class Follower:
    def __init__(self, database: Database) -> None:
        self._database, self._turn = database, asyncio.Lock()
        self._wanted_until = 0.0
        self._forget()

    def _forget(self) -> None:
        self._board: Board | None = None
        self._file, self._read_at = self._database.replacements, 0.0
        self._news = set[tuple[int, int]]()
        # For each second, the checks to read again then. A check has one such time that counts.
        self._agenda, self._due = defaultdict[int, list[int]](list), dict[int, int]()

    async def board(self, now: float) -> Board:
        """Raises Unavailable."""
        self._wanted_until = time.monotonic() + _IDLE_SECONDS
        async with self._turn:
            return await self._catch_up(now)

    async def keep_up(self, *, unasked: bool) -> None:
        """Keeps the Board current while it has readers, or if `unasked` also for the first one."""
        while True:
            await asyncio.sleep(_KEEP_UP_SECONDS)
            async with self._turn:
                if unasked or time.monotonic() < self._wanted_until:
                    with suppress(Unavailable):
                        await self._catch_up(time.time())
                else:
                    self._forget()

    async def _catch_up(self, now: float) -> Board:
        """It notes what it has read only at its end, so a failure leaves that to the next call."""
        since = micro((self._read_at or now) - _OVERLAP_SECONDS)
        news = set(map(tuple, await self._database.read(_NEWS, since)))
        clock_went_back = now < self._read_at - _OVERLAP_SECONDS
        if clock_went_back or self._file != self._database.replacements:
            self._forget()
        passed = [second for second in self._agenda if second <= now]
        if board := self._board:
            due = {key for at in passed for key in self._agenda[at] if self._due.get(key) == at}
            keys = sorted(due | {key for key, _ in news - self._news})
        else:
            board, keys = Board(), await queries.live_keys(self._database)
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            await self._read(board, keys[start : start + _KEYS_AT_ONCE], now)
        for second in passed:  # what ends within this very second has been entered again
            if not (
                left := [key for key in set(self._agenda[second]) if self._due.get(key) == second]
            ):
                del self._agenda[second]
            else:
                self._agenda[second] = left
        self._board, self._news, self._read_at = board, news, now
        return board

    async def _read(self, board: Board, keys: list[int], now: float) -> None:
        found = await queries.listed(self._database, keys, now)
        for key in set(keys) - found.keys():
            board.remove(key)
            self._due.pop(key, None)
        for key, (listed, checked) in found.items():
            board.put(row := _row(key, listed, listed.state_at(checked, now)))
            at = now + _REREAD_SECONDS + key % _REREAD_SECONDS
            if row.state == "unknown" and listed.outcome:
                at = now + _UNKNOWN_SECONDS
            elif row.state not in ("unknown", "paused"):
                at = min(at, listed.expiry(checked))
            # Rounded down, so that no result outlasts its time.
            self._due[key] = int(at)
            self._agenda[int(at)].append(key)


@lru_cache(maxsize=1024)  # so that the rows share them
def _labels(pairs: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    return tuple(f"{name}={value}" for name, value in pairs)


def _row(key: int, it: Listed, state: State) -> Row:
    labels = _labels(tuple(it.labels.items()))
    texts = it.name, it.namespace, it.canary_namespace, it.canary_name, it.type, it.endpoint
    return Row(
        key,
        sys.intern(it.canary_namespace),
        sys.intern(it.namespace),
        labels,
        " ".join((*texts, it.owner, *labels, it.error, it.message)).lower(),
        rank_of(key, it.namespace, it.canary_name, it.name),
        state,
    )
