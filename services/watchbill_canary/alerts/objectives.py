"""Exports how each check with an objective is doing against it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import Metric

from k8score import Gauges
from watchbill_canary.alerts.calendar import Calendar
from watchbill_canary.decisions import availability
from watchbill_canary.decisions.availability import OBJECTIVE_SECONDS, Interval, Span
from watchbill_canary.decisions.state import CanaryState, CheckState, Listener, States
from watchbill_canary.history import spans
from watchbill_canary.history.schema import Unavailable
from watchbill_canary.history.writer import Writer

_BURN_WINDOWS = {"5m": 300, "30m": 1800, "1h": 3600, "6h": 21600}
_CHECKS_A_SECOND = 150
_HELP = {
    "objective_ratio": "The share of 30 days for which the check should be up",
    "availability_ratio": "Time up, out of the time up or down, over 30 days",
    "unobserved_ratio": "The share of 30 days without a current result",
    "budget_remaining_ratio": "The share of the allowed downtime that is left",
    "burn_rate": "How fast the budget goes; at 1 it lasts the 30 days",
}
_Row = tuple[str, str, float | None]
"""A name, a window, and the value if there is one."""


class Objectives(Listener):
    def __init__(self, writer: Writer, calendar: Calendar) -> None:
        self._writer, self._calendar = writer, calendar
        self._spans: dict[str, list[Span]] = {}
        """Those that have ended, for each check that has an objective."""
        self._loaded: set[str] = set()
        self._rows: dict[str, tuple[dict[str, str], list[_Row]]] = {}

    def spanned(self, state: CanaryState, check: CheckState, span: Span) -> None:
        if state.canary.spec.objective or check.identity.id in self._spans:
            self._spans.setdefault(check.identity.id, []).append(span)

    def released(self, check: CheckState) -> None:
        for known in (self._spans, self._rows):
            known.pop(check.identity.id, None)
        self._loaded.discard(check.identity.id)

    async def run(self, states: States) -> None:
        while True:
            wanted = [s for s in states.canaries.values() if s.canary.spec.objective]
            checks = [(state, check) for state in wanted for check in state.checks.values()]
            self._rows = {
                c.identity.id: self._rows[c.identity.id]
                for _, c in checks
                if c.identity.id in self._rows
            }
            with suppress(Unavailable):
                for first in range(0, len(checks), spans.CHECKS_AT_ONCE):
                    await self._compute(checks[first : first + spans.CHECKS_AT_ONCE])
                    await asyncio.sleep(min(len(checks), spans.CHECKS_AT_ONCE) / _CHECKS_A_SECOND)
            await asyncio.sleep(2)

    def metrics(self) -> Iterator[Metric]:
        gauges = Gauges({f"watchbill_canary_{name}": help for name, help in _HELP.items()})
        for labels, rows in list(self._rows.values()):
            for name, window, value in rows:
                if value is not None:
                    gauges.set(
                        f"watchbill_canary_{name}",
                        value,
                        **labels,
                        **{"window": window} if window else {},
                    )
        return iter(gauges)

    async def _compute(self, checks: list[tuple[CanaryState, CheckState]]) -> None:
        start = (now := time.time()) - OBJECTIVE_SECONDS
        new = [check.identity.id for _, check in checks if check.identity.id not in self._loaded]
        stored = await spans.closed(self._writer.database, new, start, now) if new else {}
        windows = await self._calendar.past(start, now)
        for state, check in checks:
            id, meta, objective = (
                check.identity.id,
                state.canary.metadata,
                state.canary.spec.objective,
            )
            if not objective or state.checks.get(id) is not check:
                continue
            known = sorted(
                it for it in (*stored.get(id, ()), *self._spans.get(id, ())) if it.end > start
            )
            self._spans[id] = known = availability.joined(known)
            self._loaded.add(id)
            current = [Span(check.span_start, check.span_end, check.passed)] * bool(
                check.span_start
            )
            excused = spans.excused(windows, meta.namespace, check.identity.labels)
            labels = {"key": id, "name": check.identity.name[:1024], "canary_name": meta.name}
            rows = list(_rows(availability.joined(known + current), excused, objective, now))
            self._rows[id] = labels | {"canary_namespace": meta.namespace}, rows


def _rows(
    every: list[Span], excused: list[Interval], objective: float, now: float
) -> Iterator[_Row]:
    month = availability.times(every, excused, now - OBJECTIVE_SECONDS, now)
    yield "objective_ratio", "", objective / 100
    yield "availability_ratio", "", month.availability
    yield "unobserved_ratio", "", month.unobserved / OBJECTIVE_SECONDS
    yield "budget_remaining_ratio", "", month.budget_left(objective)
    for window, seconds in _BURN_WINDOWS.items():
        yield (
            "burn_rate",
            window,
            availability.times(every, excused, now - seconds, now).burn_rate(objective),
        )
