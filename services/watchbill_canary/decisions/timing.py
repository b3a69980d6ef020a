"""When a run starts: after a restart, among thousands of others, and how far off its tick."""

import asyncio
import math
import time
import zlib

from k8score import Cron, Every, Schedule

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

        So too little CPU makes runs late. Started all at once, they would time each other out.
        """
        async with self._gate:
            await asyncio.sleep(0)


def resumed(when: Schedule, last_run: float, now: float) -> float | None:
    """The tick at which a new process takes a schedule up, or None for at once."""
    if isinstance(when, Cron):
        missed = when.after(last_run) <= now
        return None if missed and when.allows(now) else when.after(now)
    # The time of the last run is known only to the minute.
    waiting = when.seconds > 60 and now - last_run < when.seconds
    return min(last_run, now) + when.seconds if waiting else None


def jitter(when: Schedule, tick: float, seed: str) -> float:
    """Cron fires many Canaries at once. Each gets a steady offset that never leaves the hour."""
    if isinstance(when, Every):
        return 0
    share = zlib.crc32(seed.encode()) / 2**32
    return share * min(0.09 * min(when.after(tick) - tick, 900), 899 - tick % 900)
