"""The work queue: each key waits at most once, and never runs twice at a time."""

import asyncio
from collections import OrderedDict

from k8score import metrics
from k8score.objects import Key

_FIRST_RETRY, _LONGEST_RETRY = 0.005, 15.0


class WorkQueue:
    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        # Fresh changes go ahead of the backlog that a new leader starts with.
        self._fresh: OrderedDict[Key, float] = OrderedDict()
        self._backlog: OrderedDict[Key, float] = OrderedDict()
        self._waiting = asyncio.Semaphore(0)
        self._running: dict[Key, float] = {}
        self._again: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._retry_delays: dict[Key, float] = {}

        self._adds = metrics.QUEUE_ADDS.labels(name, name)
        self._retries = metrics.QUEUE_RETRIES.labels(name, name)
        self._waits = metrics.QUEUE_SECONDS.labels(name, name)
        self._work = metrics.WORK_SECONDS.labels(name, name)
        metrics.QUEUE_DEPTH.labels(name, name, "0").set_function(lambda: len(self._fresh))
        metrics.QUEUE_DEPTH.labels(name, name, "-100").set_function(lambda: len(self._backlog))
        metrics.UNFINISHED.labels(name, name).set_function(lambda: sum(self._ages()))
        metrics.LONGEST.labels(name, name).set_function(lambda: max(self._ages(), default=0))
        metrics.ACTIVE_WORKERS.labels(name).set_function(lambda: len(self._running))

    def __len__(self) -> int:
        return len(self._fresh) + len(self._backlog)

    def add(self, key: Key, *, backlog: bool = False) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key in self._running:
            self._again.add(key)
        elif key in self._backlog:
            if not backlog:
                self._fresh[key] = self._backlog.pop(key)
        elif key not in self._fresh:
            (self._backlog if backlog else self._fresh)[key] = self._loop.time()
            self._adds.inc()
            self._waiting.release()

    def add_after(self, key: Key, seconds: float) -> None:
        """Adds the key later. Of several timers for one key, the earliest wins."""
        due = self._loop.time() + seconds
        if timer := self._timers.get(key):
            if timer.when() <= due:
                return
            timer.cancel()
        # uvloop answers a delay under a millisecond with a handle that has no when().
        self._timers[key] = self._loop.call_later(max(seconds, 0.001), self.add, key)

    def retry(self, key: Key) -> None:
        """Adds the key after a delay that doubles with each failure in a row."""
        delay = self._retry_delays.get(key, _FIRST_RETRY)
        self._retry_delays[key] = min(delay * 2, _LONGEST_RETRY)
        self._retries.inc()
        self.add_after(key, delay)

    def forget(self, key: Key) -> None:
        """Ends the key's run of failures."""
        self._retry_delays.pop(key, None)

    async def get(self) -> Key:
        await self._waiting.acquire()
        key, added = (self._fresh or self._backlog).popitem(last=False)
        self._running[key] = started = self._loop.time()
        self._waits.observe(started - added)
        return key

    def done(self, key: Key) -> None:
        self._work.observe(self._loop.time() - self._running.pop(key))
        if key in self._again:
            self._again.remove(key)
            self.add(key)

    def _ages(self) -> list[float]:
        return [self._loop.time() - started for started in self._running.values()]
