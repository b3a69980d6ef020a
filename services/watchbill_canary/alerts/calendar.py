"""The maintenances that are in force, and a record of those that were."""

import asyncio
import time
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from watchbill_canary.alerts import Resources
from watchbill_canary.api.alerts import Maintenance
from watchbill_canary.decisions import maintenance
from watchbill_canary.decisions.maintenance import Window
from watchbill_canary.history import spans
from watchbill_canary.history.schema import micro
from watchbill_canary.history.writer import Writer

_RECORD_SECONDS = 2
_SET_WINDOW = """INSERT INTO watchbill_windows VALUES (...) ON CONFLICT (id) DO UPDATE SET
    ended = excluded.ended, item = excluded.item, written = excluded.written"""


class Calendar:
    def __init__(self, resources: Resources, writer: Writer) -> None:
        self._resources, self._writer = resources, writer

    def between(self, after: float, before: float) -> list[Window]:
        """The windows of the Maintenances that exist now."""
        return list(maintenance.windows(self._resources.of(Maintenance), after, before))

    def covers(self, namespace: str, labels: Mapping[str, str], now: float) -> bool:
        own = [it for it in self._resources.of(Maintenance) if it.metadata.namespace == namespace]
        return any(it.selects(namespace, labels) for it in maintenance.windows(own, now, now))

    async def past(self, since: float, now: float) -> list[Window]:
        """Those that were in force, also if their Maintenance has been deleted or edited since."""
        return [*await spans.windows(self._writer.database, since), *self.between(now, now)]

    async def keep_recording(self) -> None:
        """Records only what has elapsed, so a Maintenance that is deleted excuses nothing more."""
        last = time.time()
        while True:
            await asyncio.sleep(_RECORD_SECONDS)
            now = time.time()
            for window in self.between(last, now):
                elapsed = replace(window, end=min(window.end, now))
                row = (window.id, micro(elapsed.end), msgspec.json.encode(elapsed).decode())
                self._writer.keep(_SET_WINDOW, window.id, row)
            last = now
