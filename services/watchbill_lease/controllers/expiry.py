"""Deletes leases whose job has stopped sending heartbeats.

Only time during which we could have heard a heartbeat counts, measured on our own clock. So a
new leader, or the end of an outage, gives every lease its whole ttl again.
"""

import asyncio
import time
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from k8score import ApiError, Key, Manager, NotFound, Watch, now, parse_duration
from watchbill_lease.api import FULFILLED, HEARTBEAT, Lease
from watchbill_lease.controllers import metrics

_PROBE_SECONDS = 0.5
_OUTAGE_SECONDS = 1.5  # this long without an answer is an outage
_SHOWN_PRECISION = timedelta(seconds=2)


class _Heartbeat(NamedTuple):
    sign: tuple[str, str | None, bool]
    """The lease's uid, its annotation and whether it is granted. Any change restarts the ttl."""
    heard: float


class Expiry:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._leases = manager.cache(Lease)
        self._beats: dict[Key, _Heartbeat] = {}
        self._listening_since = self._answered_at = 0.0
        self._needed = asyncio.Event()
        with_ttl = Watch(self._leases, lambda lease: [lease.key] if lease.spec.ttl else [])
        manager.keyed_controller("expiry", self._reconcile, watches=[with_ttl], workers=4)
        manager.task(self._listen)

    def expires_at(self, lease: Lease, phase: str) -> datetime | None:
        if (left := self._seconds_left(lease, phase)) is None:
            return None
        due = now() + timedelta(seconds=round(left))
        shown = lease.status.expires_at if lease.status else None
        return shown if shown and abs(shown - due) <= _SHOWN_PRECISION else due

    async def _reconcile(self, key: Key) -> float | None:
        if not (lease := self._leases.get(key)) or key in self._leases.unreadable:
            self._beats.pop(key, None)
            return None
        left = self._seconds_left(lease, lease.phase)
        if left is None or left > 0:
            return left
        if time.monotonic() - self._answered_at > _OUTAGE_SECONDS:
            return _PROBE_SECONDS
        # Conditional, because a heartbeat may have landed that our watch has yet to bring.
        await self._manager.client.delete(lease, if_unchanged=True)
        self._manager.events.warning(lease, "Expired", f"no heartbeat for {lease.spec.ttl}")
        metrics.EXPIRED.labels(lease.metadata.namespace).inc()
        return None

    async def _listen(self) -> None:
        """Notices outages, for as long as any lease can expire."""
        while True:
            while not self._beats:
                self._needed.clear()
                await self._needed.wait()
            path = Lease.resource.path(*next(iter(self._beats)))
            try:
                with suppress(NotFound):
                    await self._manager.client.request("GET", path)
            except ApiError:
                self._answered_at = 0
            else:
                before, self._answered_at = self._answered_at, time.monotonic()
                if self._answered_at - before > _OUTAGE_SECONDS:
                    self._listening_since = self._answered_at
            await asyncio.sleep(_PROBE_SECONDS)

    def _seconds_left(self, lease: Lease, phase: str) -> float | None:
        heartbeat = lease.metadata.annotations.get(HEARTBEAT)
        # A job that sends no heartbeats must not lose its place while it waits.
        if not lease.spec.ttl or lease.deleting or (phase != FULFILLED and heartbeat is None):
            self._beats.pop(lease.key, None)
            return None
        try:
            ttl = parse_duration(lease.spec.ttl)
        except ValueError as error:
            self._manager.events.warning(lease, "InvalidTTL", f"spec.ttl: {error}")
            return None
        if ttl <= 0:  # as in Go APIs, zero is no limit
            return None
        sign = (lease.metadata.uid, heartbeat, phase == FULFILLED)
        beat = self._beats.get(lease.key)
        if not beat or beat.sign != sign:
            beat = self._beats[lease.key] = _Heartbeat(sign, time.monotonic())
            self._needed.set()
        return max(beat.heard, self._listening_since) + ttl - time.monotonic()
