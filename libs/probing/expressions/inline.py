"""Evaluates bounded CEL in the service's own process, which saves the trip to a worker."""

import asyncio
import time
from typing import Any

from probing.expressions import bounds, engines

MOST_PROGRAMS = 256  # each can take 0.3 MiB
_RENEWAL_SECONDS = 3600


class Inline:
    """Once it has its fill of programs, further ones are left to the workers.

    To replace one would let a namespace keep the event loop busy with compiling.
    """

    def __init__(self) -> None:
        self._programs: set[tuple[str, tuple[str, ...]]] = set()
        self._renewed = time.monotonic()
        self._is_loaded = False

    async def answer(self, source: str, variables: dict[str, Any]) -> tuple[str, str] | None:
        """A kind, and the result or the error. None if it is work for a worker."""
        if not (bounds.is_bounded(source) and bounds.is_small(variables.values())):
            return None
        if not self._admits((source, tuple(variables))):
            return None
        if not self._is_loaded:  # on the loop, the import would count as the time of other checks
            kind, _ = await asyncio.to_thread(engines.answer, "load", "cel", "", {})
            if kind != engines.RESULT:
                return None
            self._is_loaded = True
        kind, text = engines.answer("evaluate", "cel", source, variables)
        return kind, text.decode(errors="replace")

    def _admits(self, program: tuple[str, tuple[str, ...]]) -> bool:
        if program in self._programs:
            return True
        if len(self._programs) >= MOST_PROGRAMS:
            if time.monotonic() < self._renewed + _RENEWAL_SECONDS:
                return False
            self._renewed = time.monotonic()  # edits leave programs behind that nothing runs
            self._programs.clear()
            engines.forget_programs()
        self._programs.add(program)
        return True
