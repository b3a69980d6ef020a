"""Workers that take keys from a queue, and the watches that fill it."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic

from k8score import metrics
from k8score.cache import Cache
from k8score.errors import Conflict, Error, Terminal, first_cause
from k8score.objects import Key, Object, T
from k8score.queue import WorkQueue
from k8score.slots import when_slow
from k8score.tracing import mark_failed, working_on

__all__ = ["Controller", "generation_changed", "owner_keys"]

log = logging.getLogger(__name__)

_MOST_SLOW = 64
_TURN_SECONDS = 0.001

Handler = Callable[[Key], Awaitable[float | None]]


@dataclass(frozen=True)
class Watch(Generic[T]):
    """Wakes a controller for `keys(obj)`, of both the old and the new object.

    `changed(old, new)` may say that an update is of no interest.
    """

    cache: Cache[T]
    keys: Callable[[T], Iterable[Key]]
    changed: Callable[[T, T], bool] | None = None


def generation_changed(old: Object, new: Object) -> bool:
    """A filter for spec changes and deletions. It hides label, annotation and status changes."""
    return old.metadata.generation != new.metadata.generation or old.deleting != new.deleting


def owner_keys(owner: type[Object]) -> Callable[[Object], list[Key]]:
    """Maps a child to the object of kind `owner` that controls it."""
    resource = owner.resource

    def keys(child: Object) -> list[Key]:
        return [
            Key(child.metadata.namespace if resource.namespaced else "", reference.name)
            for reference in child.metadata.owner_references
            if reference.controller
            and reference.kind == resource.kind
            and reference.api_version.rpartition("/")[0] == resource.group
        ]

    return keys


class Controller:
    """A work queue and its workers, made by `Manager.controller` or `keyed_controller`."""

    def __init__(self, name: str, handle: Handler, workers: int, timeout: float) -> None:
        self._name = name
        self._handle = handle
        self._workers = workers
        self._timeout = timeout
        self._queue = WorkQueue(name)
        self._watches: list[Callable[[], list[Key]]] = []
        self._started = self._draining = False
        self._turn_ends = 0.0
        self._idle: set[asyncio.Task[None]] = set()
        self._slow = Counter[str]()  # by namespace: the reconciles that wait for a slow call
        self._metrics = metrics.ControllerMetrics(name, workers)

    def enqueue(self, key: Key, after: float = 0) -> None:
        """Asks for a reconcile, now or within `after` seconds."""
        if after > 0:
            self._queue.add_after(key, after)
        else:
            self._queue.add(key, backlog=not self._started)

    def watch(self, watch: Watch[T]) -> None:
        """Adds a watch. Call it in the setup function."""

        def on_change(old: T | None, new: T | None) -> None:
            if not self._started or (old and new and watch.changed and not watch.changed(old, new)):
                return
            for obj in filter(None, (old, new)):
                for key in watch.keys(obj):
                    self.enqueue(key)

        watch.cache.subscribe(on_change)
        self._watches.append(lambda: [key for obj in watch.cache for key in watch.keys(obj)])

    async def _run(self) -> None:
        # Until now nothing was queued: a standby would collect every key that ever existed.
        for current_keys in self._watches:
            for key in current_keys():
                self.enqueue(key)
        self._started = True
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._workers):
                tasks.create_task(self._work(tasks))

    def _drain(self) -> None:
        """Lets `_run` end once the reconciles under way have."""
        self._draining = True
        for worker in self._idle:
            worker.cancel()

    async def _work(self, tasks: asyncio.TaskGroup) -> None:
        worker = asyncio.current_task()
        assert worker
        relieved = False

        def hand_over() -> None:
            """Another worker takes this one's place, so that a call that hangs delays nobody."""
            nonlocal relieved
            if self._workers > 1 and not (relieved or self._draining or worker in self._idle):
                with suppress(RuntimeError):  # the group is shutting down
                    tasks.create_task(self._work(tasks))
                    relieved = True
                    self._slow[key.namespace] += 1

        when_slow.set(hand_over)
        # A TaskGroup or timeout that fails just as it is cancelled reports only the failure.
        while not (relieved or self._draining or worker.cancelling()):
            self._idle.add(worker)
            key = await self._queue.get()
            self._idle.remove(worker)
            if self._slow and self._slow[key.namespace] >= _MOST_SLOW:
                self._queue.done(key)
                self._queue.add_after(key, 1)
                continue
            started = time.perf_counter()
            try:
                with working_on(f"reconcile {self._name}", controller=self._name, object=str(key)):
                    self._metrics.results[await self._reconcile(key)].inc()
            finally:
                ended = time.perf_counter()
                self._metrics.seconds.observe(ended - started)
                self._queue.done(key)
                if relieved:
                    self._slow -= Counter([key.namespace])
            if self._queue and ended > self._turn_ends:
                self._turn_ends = ended + _TURN_SECONDS
                await asyncio.sleep(0)  # a backlog of no-ops must not starve the watches

    async def _reconcile(self, key: Key) -> str:
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                delay = await self._handle(key)
        except Exception as error:
            return self._failed(key, first_cause(error), deadline.expired())
        self._queue.forget(key)
        if delay is None:
            return "success"
        self._queue.add_after(key, delay)
        return "requeue_after"

    def _failed(self, key: Key, error: BaseException, timed_out: bool) -> str:
        if isinstance(error, Conflict):  # routine: someone else wrote first
            log.debug("deciding again: %s", error)
            self._queue.retry(key)
            return "requeue"
        self._metrics.errors.inc()
        mark_failed(error)
        if isinstance(error, Terminal):
            log.warning("%s", error)
            self._metrics.terminal_errors.inc()
            self._queue.forget(key)
            return "error"
        if timed_out:
            log.error("reconcile gave up after %g s", self._timeout)
            self._metrics.timeouts.inc()
        elif isinstance(error, Error):
            log.error("%s", error)
        else:
            log.error("reconcile failed", exc_info=error)
            self._metrics.panics.inc()
        self._queue.retry(key)
        return "error"
