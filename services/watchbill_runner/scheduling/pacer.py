"""Spreads the runs of thousands of Canaries over time."""

import asyncio
import math
import resource
import time

from k8score.schedules import Every, Schedule
from probing.fairness import TENANT, FairSlots
from watchbill_runner.decisions.timing import jitter, resumed

_FIRST_RUNS_PER_SECOND = 400  # spreads a start with thousands of checks, and so all later runs


class Pacer:
    def __init__(self, *, with_jitter: bool) -> None:
        self._with_jitter = with_jitter
        self._next_start = 0.0
        self._next_of_tenant: dict[str, float] = {}
        self._gate = FairSlots(1)
        # A run holds about one socket, so no namespace can use up the process's descriptors.
        descriptors = min(abs(resource.getrlimit(resource.RLIMIT_NOFILE)[0]), 65536)
        self._runs = FairSlots(max(descriptors * 3 // 4, 768), max(descriptors // 2, 512))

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
        now, length = time.monotonic(), checks / _FIRST_RUNS_PER_SECOND
        if not (wait := max(self._next_start - now, 0)):
            self._next_of_tenant.clear()
        self._next_start = now + wait + length
        # A namespace waits in proportion to its own queue, however long that of the others is.
        own = max(self._next_of_tenant.get(TENANT.get(), 0) - now, 0)
        self._next_of_tenant[TENANT.get()] = now + own + length
        wait = min(wait, own * len(self._next_of_tenant) + wait % 1)
        return wait % when.seconds if isinstance(when, Every) else wait

    async def admit(self) -> str:
        """Starts one run at a time, each after the loop has served those under way.

        With too little CPU, runs then start late. Started all at once, they would time out.
        Give what it returns to `release` when the run has ended.
        """
        tenant = await self._runs.acquire()
        try:
            await self._gate.acquire()
        except BaseException:
            self._runs.release(tenant)
            raise
        asyncio.get_running_loop().call_soon(self._gate.release, tenant)
        return tenant

    def release(self, tenant: str) -> None:
        self._runs.release(tenant)
