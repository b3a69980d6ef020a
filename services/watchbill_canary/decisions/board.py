"""What the status page needs of every check to count, filter and order them."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from watchbill_canary.decisions.verdict import State

ORDER: tuple[State, ...] = ("failing", "invalid", "unknown", "passing", "paused")
_NUMBER = re.compile(r"\d{1,15}")


class Row(Struct, gc=False):
    key: int
    home: str
    """The namespace of its Canary, which decides who may see it."""
    namespace: str
    labels: tuple[str, ...]
    """Each as NAME=VALUE."""
    words: str
    """All that a search looks through, in lower case."""
    rank: str
    state: State
    expires: float
    """From then on it is unknown."""


class Filter(NamedTuple):
    """What is empty does not filter."""

    state: str = ""
    namespace: str = ""
    labels: Sequence[str] = ()
    """Each as NAME=VALUE, or as a NAME that must be there."""
    words: Sequence[str] = ()


class View(NamedTuple):
    counts: dict[State, int]
    """Of all that the reader may see, whatever the filter hides."""
    matching: list[list[Row]]
    """By state, in ORDER."""

    @property
    def total(self) -> int:
        return sum(map(len, self.matching))

    def keys(self, offset: int = 0, limit: int | None = None) -> list[int]:
        rows = islice(chain.from_iterable(self.matching), offset, None)
        return [row.key for row in islice(rows, limit)]


def rank_of(key: int, *names: str) -> str:
    """Orders by the names as people do, with `node 9` before `node 10`."""
    # A number's length goes before it, as one character that sorts before the letters.
    text = _NUMBER.sub(lambda it: chr(47 + len(it[0])) + it[0], " ".join(names).casefold())
    return f"{text}\0{key % 1_000_000}"


class Board:
    def __init__(self) -> None:
        self.rows: dict[int, Row] = {}
        self._ordered: list[Row] = []
        self._is_ordered = True
        self._namespaces, self._labels = Counter[tuple[str, str]](), Counter[tuple[str, str]]()

    def put(self, row: Row) -> None:
        old = self.rows.get(row.key)
        if old and _listing(old) == _listing(row):
            old.words, old.state, old.expires = row.words, row.state, row.expires
            return
        self.remove(row.key)
        self.rows[row.key], self._is_ordered = row, False
        self._ordered.append(row)
        self._count(row, 1)

    def remove(self, key: int) -> None:
        if old := self.rows.pop(key, None):
            self._is_ordered = False
            self._count(old, -1)

    def homes(self) -> set[str]:
        return {home for home, _ in self._namespaces}

    def namespaces(self, visible: Container[str] | None) -> list[str]:
        return _seen(self._namespaces, visible)

    def labels(self, visible: Container[str] | None) -> list[str]:
        return _seen(self._labels, visible)

    def view(self, wanted: Filter, visible: Container[str] | None, now: float) -> View:
        if not self._is_ordered:  # most of it still is, which the sort makes use of
            self._ordered = [row for row in self._ordered if self.rows.get(row.key) is row]
            self._ordered.sort(key=attrgetter("rank"))
            self._is_ordered = True
        by_state: dict[State, list[Row]] = {state: [] for state in ORDER}
        for row in self._ordered:
            if visible is None or row.home in visible:
                by_state[row.state if now < row.expires else "unknown"].append(row)
        chosen = (rows for state, rows in by_state.items() if wanted.state in ("", state))
        counts = {state: len(rows) for state, rows in by_state.items()}
        return View(counts, [_filtered(rows, wanted) for rows in chosen])

    def _count(self, row: Row, change: int) -> None:
        for counter, values in ((self._namespaces, (row.namespace,)), (self._labels, row.labels)):
            for value in values:
                counter[key := (row.home, value)] += change
                if not counter[key]:
                    del counter[key]


def _listing(row: Row) -> tuple[object, ...]:
    return row.home, row.namespace, row.labels, row.rank


def _seen(pairs: Iterable[tuple[str, str]], visible: Container[str] | None) -> list[str]:
    return sorted({value for home, value in pairs if visible is None or home in visible})


def _filtered(rows: list[Row], wanted: Filter) -> list[Row]:
    if wanted.namespace:
        rows = [row for row in rows if row.namespace == wanted.namespace]
    for term in wanted.labels:
        if "=" in term:
            rows = [row for row in rows if term in row.labels]
        else:  # many rows have the same labels
            kinds, start = {row.labels for row in rows}, f"{term}="
            having = {labels for labels in kinds if any(it.startswith(start) for it in labels)}
            rows = [row for row in rows if row.labels in having]
    for word in map(str.lower, wanted.words):
        rows = [row for row in rows if word in row.words]
    return rows
