"""Limits how many clusters have their Pods replaced at once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from k8score import Key, Manager

_RECHECK_SECONDS = 10
_ALL = Key("", "rollouts")


class Rollouts:
    """`rolling` reads from the objects which clusters are busy, so a restart forgets none."""

    def __init__(self, manager: Manager, limit: int, rolling: Callable[[], Iterable[Key]]) -> None:
        self.limit = limit
        self.explanation = f"waits for its turn: at most {limit} clusters roll their Pods at once"
        self.waiting: dict[Key, Callable[[Key], None]] = {}
        """In order of arrival, each with the way to wake it."""
        self._rolling = rolling
        self._reserved: set[Key] = set()
        self._controller = manager.keyed_controller("rollouts", self._wake_next, workers=1)

    def busy(self) -> set[Key]:
        return self._reserved.union(self._rolling())

    def changed(self, *_: object) -> None:
        if self.waiting:
            self._controller.enqueue(_ALL)

    @contextmanager
    def slot(
        self, key: Key, wake: Callable[[Key], None], *, needed: bool, exempt: bool
    ) -> Iterator[bool]:
        """Yields whether to go ahead. The slot is held until our writes show in the caches."""
        if needed and not exempt and self.limit and len(self.busy() - {key}) >= self.limit:
            self.waiting[key] = wake
            self._controller.enqueue(_ALL, after=_RECHECK_SECONDS)
            yield False
            return
        self.leave(key)
        if needed:
            self._reserved.add(key)
        try:
            yield True
        finally:
            self._reserved.discard(key)
            self.changed()

    def leave(self, key: Key) -> None:
        if self.waiting.pop(key, None):
            self.changed()

    async def _wake_next(self, _: Key) -> float | None:
        busy = self.busy()
        # One that is counted among the busy itself needs no further slot.
        own = [key for key in busy if key in self.waiting and len(busy) <= self.limit]
        for key in [*own, *islice(self.waiting, max(self.limit - len(busy), 0))]:
            self.waiting[key](key)
        return _RECHECK_SECONDS if self.waiting else None
