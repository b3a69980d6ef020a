"""Stores results, the state of each check and trees, twice a second. No check waits for it."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from prometheus_client import Counter, Metric

from k8score import Gauges
from watchbill_canary.decisions.availability import Span
from watchbill_canary.decisions.state import CanaryState, CheckState, Listener, States
from watchbill_canary.decisions.verdict import OUTCOMES
from watchbill_canary.history.database import Batch, Database
from watchbill_canary.history.items import Item
from watchbill_canary.history.schema import ADD_NEWS, Unavailable, key_of, micro
from watchbill_canary.probe import Result
from watchbill_canary.text import shortened

log = logging.getLogger(__name__)

MAX_BACKLOG_BYTES = 32 << 20
MAX_DETAIL_BYTES = 64 << 10
_MAX_ERROR_BYTES = 4 << 10
_ROW_BYTES = 250
_FLUSH_SECONDS = 0.5
_LAST_FLUSH_SECONDS = 3
_RESULTS_AT_ONCE = 5000
_NEWS_AT_ONCE = 500
_REFRESHES_AT_ONCE = 100
_MOST_OTHERS = 200_000

ADD_RESULTS = "INSERT INTO watchbill_results VALUES (...) ON CONFLICT DO NOTHING"
_SET_CHECKS = """INSERT INTO watchbill_checks VALUES (...) ON CONFLICT (key) DO UPDATE SET
    root = excluded.root, spec = excluded.spec, checked = excluded.checked,
    retired = excluded.retired, item = excluded.item"""
_SET_TREES = """INSERT INTO watchbill_trees VALUES (...)
    ON CONFLICT (id) DO UPDATE SET tree = excluded.tree"""
_ADD_SPAN = """INSERT INTO watchbill_spans VALUES (...)
    ON CONFLICT (key, started) DO UPDATE SET ended = excluded.ended"""
_DROP_TREES = "DELETE FROM watchbill_trees WHERE id = $1"
_DROPPED = Counter(
    "watchbill_canary_history_dropped", "Results that the database was unavailable too long for"
)


class _Change(NamedTuple):
    state: CanaryState
    check: CheckState
    retired: int | None = None


class Writer(Listener):
    def __init__(self, database: Database) -> None:
        self.database = database
        self.failure = ""
        """Why the last write failed; empty if it did not."""
        self._results: deque[tuple[Any, ...]] = deque()
        self._bytes = 0
        # A check's row costs more than a result. One whose verdict stands can wait its turn.
        self._news: dict[str, _Change] = {}
        self._refreshes: dict[str, _Change] = {}
        self._trees: dict[str, str | None] = {}
        self._stored_trees: dict[str, str] = {}
        self._others: dict[tuple[str, object], tuple[Any, ...]] = {}
        self._flushing, self._hurried = asyncio.Lock(), asyncio.Event()

    async def run(self, states: States) -> None:
        replacements = self.database.replacements
        while True:
            if replacements != (replacements := self.database.replacements):
                self._trees = {**self._stored_trees, **self._trees}
                for state in states.canaries.values():
                    self.changed(state)
            await self.flush(everything=False)
            await asyncio.sleep(_FLUSH_SECONDS / 10)
            with suppress(TimeoutError):
                async with asyncio.timeout(_FLUSH_SECONDS * 0.9):
                    await self._hurried.wait()
            self._hurried.clear()

    async def settle(self) -> None:
        """Writes all that waits, unless that takes long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_FLUSH_SECONDS):
                await self.flush(everything=True)

    async def flush(self, *, everything: bool) -> None:
        async with self._flushing:
            try:
                await self._write()
                while len(self._results) >= _RESULTS_AT_ONCE or len(self._news) >= _NEWS_AT_ONCE:
                    await self._write()
                # Bounded, since checks go on adding more.
                for _ in range(len(self._refreshes) // _REFRESHES_AT_ONCE + 1 if everything else 0):
                    await self._write()
            except Unavailable as error:
                self.failed(error)

    def is_failing(self) -> bool:
        return bool(self.failure)

    def failed(self, error: Exception) -> None:
        if not self.failure:
            log.warning("the history is unavailable, and checks go on without it: %s", error)
        self.failure = str(error) or "timed out"

    def changed(self, state: CanaryState) -> None:
        for id, check in state.checks.items():
            self._note(id, _Change(state, check), urgent=True)

    def keep(self, sql: str, key: object, row: tuple[Any, ...], *, hurry: bool = False) -> None:
        """Stores a row with the next results, and appends the time of that write to it.

        It replaces a waiting row of the same key. `sql` must be safe to run twice.
        """
        if len(self._others) >= _MOST_OTHERS and (sql, key) not in self._others:
            del self._others[next(iter(self._others))]
            _DROPPED.inc()
        self._others[sql, key] = row
        if hurry and not self.failure:
            self._hurried.set()

    def waits(self, sql: str, key: object) -> bool:
        return (sql, key) in self._others

    def spanned(self, state: CanaryState, check: CheckState, span: Span) -> None:
        key, start = key_of(check.identity.id), micro(span.start)
        self.keep(_ADD_SPAN, (key, start), (key, start, micro(span.end), int(span.up)))
        self._note(check.identity.id, _Change(state, check), urgent=True)

    def keep_tree(self, id: str, tree: str | None) -> None:
        self._trees[id] = tree
        self._stored_trees.pop(id, None)
        if tree:
            self._stored_trees[id] = tree

    def metrics(self) -> Iterator[Metric]:
        up, backlog = "watchbill_canary_history_up", "watchbill_canary_history_backlog"
        gauges = Gauges({up: "1 if the database takes writes", backlog: "Results not yet stored"})
        gauges.set(up, not self.failure)
        gauges.set(backlog, len(self._results))
        return iter(gauges)

    def recorded(self, state: CanaryState, check: CheckState, result: Result) -> None:
        id = result.check.id
        row = (
            key_of(id),
            micro(check.checked),
            OUTCOMES.index(check.outcome or "error"),
            round(check.duration * 1000),
            result.message.replace("\0", "\ufffd"),  # which PostgreSQL cannot store
            shortened(result.error.replace("\0", "\ufffd"), _MAX_ERROR_BYTES),
            _encoded(result.detail),
        )
        self._results.append(row)
        self._bytes += _size(row)
        while self._bytes > MAX_BACKLOG_BYTES:
            self._bytes -= _size(self._results.popleft())
            _DROPPED.inc()
        is_news = state.changed or check.relisted or sum(check.counts) == 1
        self._note(id, _Change(state, check), urgent=is_news)

    def turned(self, state: CanaryState, check: CheckState, now: float) -> None:
        self._note(check.identity.id, _Change(state, check), urgent=True)

    def retired(self, state: CanaryState, check: CheckState, now: float) -> None:
        change = _Change(state, check, micro(now))
        self._note(check.identity.id, change, urgent=True)

    def _note(self, id: str, change: _Change, *, urgent: bool) -> None:
        if urgent or id in self._news:
            self._refreshes.pop(id, None)
            self._news[id] = change
        else:
            self._refreshes[id] = change

    async def _write(self) -> None:
        """Takes nothing off the queues until it is stored. To store it twice does no harm."""
        results, trees = list(islice(self._results, _RESULTS_AT_ONCE)), dict(self._trees)
        changes = dict(islice(self._news.items(), _NEWS_AT_ONCE))
        news = list(map(key_of, changes))
        changes |= islice(self._refreshes.items(), _REFRESHES_AT_ONCE)
        if not (results or trees or changes or self._others or self.failure):
            return
        others, by_sql, now = (
            dict(self._others),
            defaultdict[str, list[Any]](list),
            micro(time.time()),
        )
        for (sql, _), row in others.items():
            by_sql[sql].append((*row, now))
        await self.database.write(
            Batch(ADD_RESULTS, results),
            Batch(_SET_CHECKS, [_check_row(change) for change in changes.values()]),
            Batch(ADD_NEWS.format("VALUES (...)"), [(key, now) for key in news]),
            Batch(_SET_TREES, [(id, tree) for id, tree in trees.items() if tree]),
            Batch(_DROP_TREES, [(id,) for id, tree in trees.items() if not tree]),
            *(Batch(sql, by_sql[sql]) for sql in sorted(by_sql)),
        )
        if self.failure:
            log.info("the history is available again")
        self.failure = ""
        for row in results:
            if self._results and self._results[0] is row:  # else it was dropped meanwhile
                self._bytes -= _size(self._results.popleft())
        for queue in (self._news, self._refreshes):
            _remove_unchanged(queue, changes)
        _remove_unchanged(self._trees, trees)
        _remove_unchanged(self._others, others)


def _remove_unchanged(queue: dict[Any, Any], written: dict[Any, Any]) -> None:
    for id, entry in written.items():
        if id in queue and queue[id] is entry:
            del queue[id]


def _check_row(change: _Change) -> tuple[Any, ...]:
    state, check, retired = change
    item = msgspec.json.encode(Item.of(state, check)).decode()
    uid, checked = state.canary.metadata.uid, micro(check.checked)
    return key_of(check.identity.id), uid, state.root, check.spec, checked, retired, item


def _size(row: tuple[Any, ...]) -> int:
    return _ROW_BYTES + len(row[4]) + len(row[5]) + len(row[6] or "")


def _encoded(detail: Any) -> str | None:
    if detail is None:
        return None
    try:
        encoded = msgspec.json.encode(detail, enc_hook=str)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    return encoded.decode() if len(encoded) <= MAX_DETAIL_BYTES else None
