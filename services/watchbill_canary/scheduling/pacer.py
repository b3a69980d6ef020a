"""Spreads the runs of thousands of Canaries over time."""

import asyncio
import math
import time

from k8score import Every, Schedule
from watchbill_canary.decisions.timing import jitter, resumed

_FIRST_RUNS_PER_SECOND = 400  # spreads a start with thousands of checks, and so all later runs


class Pacer:
    def __init__(self, *, with_jitter: bool) -> None:
        self._with_jitter = with_jitter
        self._next_start = 0.0
        self._gate = asyncio.Lock()

    def due(self, when: Schedule, tick: float, uid: str) -> float:
        return tick + jitter(when, tick, uid) if self._with_jitter else tick

    def first_wait(
        self, when: Schedule | None, uid: str, last_run: float | None, *, checks: int
    ) -> float:
        """Seconds until the first run, which queues with its `checks` behind other first runs."""
        now = time.time()
        if when is None:
            return math.inf
        if last_run is not None and (tick := resumed(when, last_run, now)):
            return self.due(when, tick, uid) - now
        if not checks:
            return 0
        wait = max(self._next_start - time.monotonic(), 0)
        self._next_start = time.monotonic() + wait + checks / _FIRST_RUNS_PER_SECOND
        return wait % when.seconds if isinstance(when, Every) else wait

    async def admitted(self) -> None:
        """Starts one run at a time, each after the loop has served those under way.

        With too little CPU, runs then start late. Started all at once, they would time out.
        """
        async with self._gate:
            await asyncio.sleep(0)
