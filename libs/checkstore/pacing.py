"""Keeps long reads from holding up the event loop, on which checks are being timed."""

import asyncio
import time
from weakref import WeakKeyDictionary

_SLICE_SECONDS = 0.002

_turns = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()
_slice_ends = 0.0


async def pace() -> None:
    """Call this between small pieces of work. It lets the loop run when a slice is used up.

    All callers share one slice, so a hundred readers delay a check no more than one does.
    """
    global _slice_ends
    if time.monotonic() >= _slice_ends:
        async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            await asyncio.sleep(0)
            _slice_ends = time.monotonic() + _SLICE_SECONDS
