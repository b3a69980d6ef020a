"""Exports how each check with an objective is doing against it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from prometheus_client import Metric

from checkstore import checks
from checkstore.availability import OBJECTIVE_SECONDS, Timeline
from checkstore.checks import PUSHED, Which
from checkstore.database import Unavailable
from k8score import Gauges, exposition
from watchbill_status.decisions.trailing import BURN_WINDOWS
from watchbill_status.past import Past

_SHORTEST_PAUSE = 2
_CHECKS_A_SECOND = 50
_PREFIX = "watchbill_canary_"
_HELP = {
    "objective_ratio": "The share of 30 days for which the check should be up",
    "availability_ratio": "Time up, out of the time up or down, over 30 days",
    "unobserved_ratio": "The share of 30 days without a current result",
    "budget_remaining_ratio": "The share of the allowed downtime that is left",
    "burn_rate": "How fast the budget goes; at 1 it lasts the 30 days",
}
_LABELS = ("key", "name", "canary_name", "canary_namespace")
_COLUMNS = [(name, "") for name in _HELP if name != "burn_rate"]
_COLUMNS += [("burn_rate", window) for window in BURN_WINDOWS]
"""The name and the window of each of a check's values."""
_LINES_AT_ONCE = 500

_Row = tuple[tuple[str, ...], list[float | None]]
"""The values of a check's labels, and of the columns."""


class Objectives:
    def __init__(self, past: Past, mine: Callable[[str], bool]) -> None:
        self._past, self._mine = past, mine
        self._rows: list[_Row] = []

    async def run(self) -> None:
        while True:
            with suppress(Unavailable):
                await self.compute(time.time())
            await asyncio.sleep(_SHORTEST_PAUSE + len(self._rows) / _CHECKS_A_SECOND)

    async def compute(self, now: float) -> None:
        own = [
            it.check
            async for page in checks.pages(self._past.database, now, Which(with_objective=True))
            for it in page
            if self._mine(it.check.canary_id if it.root == PUSHED else it.root)
        ]
        rows: list[_Row] = []
        if own:
            async for check, line in self._past.trailing(own, now):
                labels = check.id, check.name[:1024], check.canary_name, check.canary_namespace
                rows.append((labels, _values(line, check.objective or 0, now)))
        self._rows = rows

    def text(self) -> Iterator[str]:
        rows, begun = self._rows, set[str]()
        written = [(exposition.labels(_LABELS, labels), values) for labels, values in rows]
        for column, (name, window) in enumerate(_COLUMNS):
            more = f',window="{window}"' if window else ""
            for first in range(0, len(written), _LINES_AT_ONCE):
                series = [
                    (labels + more, value)
                    for labels, values in written[first : first + _LINES_AT_ONCE]
                    if (value := values[column]) is not None
                ]
                if series and name not in begun:
                    begun.add(name)
                    yield exposition.heading(_PREFIX + name, "gauge", _HELP[name])
                yield exposition.lines(_PREFIX + name, series)

    def metrics(self) -> Iterator[Metric]:
        """The same series, for OTLP."""
        gauges = Gauges({_PREFIX + name: help for name, help in _HELP.items()})
        for labels, values in self._rows:
            named = dict(zip(_LABELS, labels, strict=True))
            for (name, window), value in zip(_COLUMNS, values, strict=True):
                if value is not None:
                    own = named | {"window": window} if window else named
                    gauges.set(_PREFIX + name, value, **own)
        return iter(gauges)


def _values(line: Timeline, objective: float, now: float) -> list[float | None]:
    """In the order of the columns."""
    month = line.times(now - OBJECTIVE_SECONDS, now)
    return [
        objective / 100,
        month.availability,
        month.unobserved / OBJECTIVE_SECONDS,
        month.budget_left(objective),
        *(line.times(now - it, now).burn_rate(objective) for it in BURN_WINDOWS.values()),
    ]
