"""Keeps a process's memory level, and its pauses for garbage collection short.

A full collection visits every object, which takes a second in a heap of 500 MiB. So once one has
turned slow, its survivors are frozen, and the next visits only what is newer. Reference counting
still frees a frozen object, unless it dies in a cycle. Those wait for a collection of the whole
heap, which is made only when the heap has grown by a quarter.
"""

import asyncio
import ctypes
import gc
import sys
import time
from dataclasses import dataclass

from k8score import metrics

_OLDEST_GENERATION = 2
_SLOW_SECONDS = 0.02
_THRESHOLDS = 2000, 10, 2  # a full collection is considered after about 70,000 new objects
_COLLECT_EVERY = 5
_TRIM_EVERY = 15
_SETTLING_SECONDS = 600
_TOLERATED_GROWTH = 1.25


class Collections:
    """Times each collection, and freezes the survivors of a slow one."""

    def __init__(self) -> None:
        self.has_frozen = False
        self._began = 0.0
        self._seconds = metrics.GC_SECONDS.labels()

    def note(self, phase: str, info: dict[str, int]) -> None:
        """For `gc.callbacks`. It takes CPU time, so that a busy machine does not count."""
        if phase == "start":
            self._began = time.thread_time()
            return
        seconds = time.thread_time() - self._began
        self._seconds.observe(seconds)
        if info["generation"] == _OLDEST_GENERATION and seconds > _SLOW_SECONDS:
            gc.freeze()
            self.has_frozen = True


@dataclass
class Growth:
    """Tells when frozen garbage may have piled up. A heap that is still filling is left alone."""

    settled_at: float
    level: int = 0

    def is_suspect(self, blocks: int, now: float) -> bool:
        if now < self.settled_at or blocks < self.level or not self.level:
            self.level = blocks
        return blocks > self.level * _TOLERATED_GROWTH


async def collect_garbage() -> None:
    """Runs until it is cancelled."""
    gc.collect()
    gc.freeze()  # all that is imported stays for good, so collections need not visit it
    gc.set_threshold(*_THRESHOLDS)
    collections = Collections()
    gc.callbacks.append(collections.note)
    growth = Growth(time.monotonic() + _SETTLING_SECONDS)
    try:
        while True:
            await asyncio.sleep(_COLLECT_EVERY)
            if not collections.has_frozen:
                continue
            if growth.is_suspect(sys.getallocatedblocks(), time.monotonic()):
                gc.unfreeze()
                growth = Growth(time.monotonic() + _SETTLING_SECONDS)
            # Python counts only the net gain of objects, so those that replace others would pile
            # up unvisited, until one collection had to visit them all.
            gc.collect()
    finally:
        gc.callbacks.remove(collections.note)


async def trim_heap() -> None:
    """glibc keeps free pages that lie between used ones, and large passing buffers leave many."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        while True:
            await asyncio.sleep(_TRIM_EVERY)
            trim(0)
