"""A limit on concurrent API calls, in which calls that hang do not crowd out the others."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar

_SLOW_SECONDS = 1.0
_MOST_SLOW = 512

when_slow: ContextVar[Callable[[], None] | None] = ContextVar("when_slow", default=None)
"""Called when a call of the current task has turned slow."""


class Slots:
    """A call that has waited a second, as for a webhook that hangs, gives up its slot."""

    def __init__(self, size: int) -> None:
        self._free = asyncio.Semaphore(size)
        self._slow: set[object] = set()
        self._loop = asyncio.get_running_loop()

    async def take(self) -> Callable[[], None]:
        """Waits for a slot, and returns the function that ends the call."""
        await self._free.acquire()

        def turn_slow() -> None:
            if len(self._slow) < _MOST_SLOW:
                self._slow.add(timer)
                self._free.release()
                if notify := when_slow.get():
                    notify()

        def end() -> None:
            timer.cancel()
            if timer in self._slow:
                self._slow.remove(timer)
            else:
                self._free.release()

        timer: asyncio.TimerHandle = self._loop.call_later(_SLOW_SECONDS, turn_slow)
        return end
