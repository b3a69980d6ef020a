"""Makes the calls of a pass side by side, and goes on without those that hang."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping

from k8score import Manager

_PATIENCE = 1.0


class Background:
    """`ended_late` is called when a call ends that no pass waits for any more."""

    def __init__(self, manager: Manager, ended_late: Callable[[], None]) -> None:
        self.running: set[Hashable] = set()
        self._ended_late = ended_late
        self._awaited: set[Hashable] = set()
        self._progress = asyncio.Event()
        self._to_start = asyncio.Queue[tuple[Hashable, Callable[[], Awaitable[object]]]]()
        manager.task(self._own_the_tasks, every_replica=True)

    async def run(self, calls: Mapping[Hashable, Callable[[], Awaitable[object]]]) -> None:
        """Returns when all have ended, or none has for a second. A key runs once at a time."""
        self._awaited = calls.keys() - self.running
        self.running |= self._awaited
        for key in filter(self._awaited.__contains__, calls):
            self._to_start.put_nowait((key, calls[key]))
        try:
            while self._awaited:
                self._progress.clear()
                async with asyncio.timeout(_PATIENCE):
                    await self._progress.wait()
        except TimeoutError:
            pass
        finally:
            self._awaited = set()

    async def _call(self, key: Hashable, call: Callable[[], Awaitable[object]]) -> None:
        await call()
        self.running.remove(key)
        if key in self._awaited:
            self._awaited.remove(key)
            self._progress.set()
        else:
            self._ended_late()

    async def _own_the_tasks(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                started = await self._to_start.get()
                tasks.create_task(self._call(*started))
