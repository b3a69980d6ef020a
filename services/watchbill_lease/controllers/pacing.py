"""Keeps long decisions from starving the event loop, on which the lead is renewed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SLICE_SECONDS = 0.05


class Pacing:
    """After work that took longer than a slice, nothing is decided for as long again."""

    def __init__(self) -> None:
        self._rested_at = 0.0

    @property
    def rest(self) -> float:
        """The seconds to wait before the next piece of work."""
        return max(self._rested_at - time.monotonic(), 0)

    @contextmanager
    def working(self) -> Iterator[Callable[[], bool]]:
        """Gives a function that says whether the slice is over."""
        started = time.monotonic()
        yield lambda: time.monotonic() - started > _SLICE_SECONDS
        if (taken := time.monotonic() - started) > _SLICE_SECONDS:
            self._rested_at = time.monotonic() + taken
