"""Leader election on a Lease, compatible with client-go's."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from k8score import builtin, metrics
from k8score.cache import Cache
from k8score.client import Client
from k8score.errors import Conflict, Error, NotFound
from k8score.informer import Informer
from k8score.objects import Key, Model, Object

log = logging.getLogger(__name__)

_ADDRESS = "address.watchbill.dev/"
_ADDRESSES_OF = "watchbill.dev/addresses-of"


class LeadershipLost(Error):
    """Another replica may be in charge by now, so this process must end."""


@dataclass(frozen=True)
class ElectionTiming:
    lease_duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2

    def __post_init__(self) -> None:
        if not self.lease_duration > self.renew_deadline > 1.2 * self.retry_period > 0:
            raise ValueError(
                "the lease duration must exceed the renew deadline, "
                "and that must exceed 1.2 times the retry period"
            )


class _LeaseSpec(Model):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: str | None = None
    lease_transitions: int = 0


class _Lease(Object):
    resource = builtin.LEASE
    spec: _LeaseSpec = _LeaseSpec()


def _clock() -> float:
    # Unlike the monotonic clock, this one runs on while the machine is suspended.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Election:
    """Needs a client of its own, so that a renewal never queues behind other calls."""

    def __init__(self, client: Client, key: Key, identity: str, timing: ElectionTiming) -> None:
        self.addresses: dict[str, str] = {}
        """Where our HTTP servers listen, by name. The leader publishes them for the standbys."""
        self.failure = ""
        self._client = client
        self._key = key
        self._identity = identity
        self._timing = timing
        self._lease: _Lease | None = None
        self._unchanged_since = 0.0
        self._existed = False
        self._deadline: float | None = None
        self._gauge = metrics.LEADING.labels(key.name)

    def check(self) -> None:
        """Raises if we have led and cannot be sure that we still do."""
        if self._deadline is not None and _clock() >= self._deadline:
            cause = self.failure or "it was not renewed in time"
            raise LeadershipLost(f"lost the leader Lease {self._key}: {cause}")

    def leader_address(self, server: str) -> str | None:
        if not self._lease:
            return None
        annotations = self._lease.metadata.annotations
        # A holder that is not one of us leaves its predecessor's annotations in place.
        current = annotations.get(_ADDRESSES_OF) == self._lease.spec.holder_identity
        return annotations.get(_ADDRESS + server) if current else None

    async def try_acquire(self) -> bool:
        try:
            async with asyncio.timeout(self._timing.renew_deadline):
                won = await self._claim()
        except Conflict:
            return False
        except (Error, TimeoutError) as error:
            self._failed(error)
            return False
        self.failure = ""
        return won

    async def acquire(self) -> None:
        """Waits to become the leader. A watch makes a hand-over take effect at once."""
        changed = asyncio.Event()
        cache = Cache(_Lease, self._key.namespace, fields=f"metadata.name={self._key.name}")

        def on_change(old: _Lease | None, new: _Lease | None) -> None:
            if not (old and new and old.spec.holder_identity == new.spec.holder_identity):
                changed.set()

        cache.subscribe(on_change)
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(Informer(self._client, cache, optional=True).run())
            while not await self.try_acquire():
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), self._timing.retry_period)
                changed.clear()
            watching.cancel()

    async def hold(self) -> None:
        """Renews until it cannot, and then raises LeadershipLost."""
        while True:
            assert self._deadline is not None
            await asyncio.sleep(min(self._timing.retry_period, self._deadline - _clock()))
            self.check()
            # Half the time left, so that one hung connection still leaves room for another try.
            limit = max((self._deadline - _clock()) / 2, self._timing.retry_period)
            try:
                async with asyncio.timeout(min(limit, self._deadline - _clock())):
                    await self._renew()
                self.failure = ""
            except LeadershipLost:
                raise
            except (Error, TimeoutError) as error:
                self._failed(error)

    async def release(self) -> None:
        """Lets a standby take over at once. Call it only when all work has stopped."""
        if self._deadline is None or _clock() >= self._deadline:
            return
        self._deadline = 0
        self._gauge.set(0)
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(self._timing.retry_period):
                lease = await self._client.get(_Lease, self._key)
                if lease.spec.holder_identity == self._identity:
                    await self._client.patch(lease, {"spec": {"holderIdentity": ""}})

    async def _claim(self) -> bool:
        try:
            lease = await self._client.get(_Lease, self._key)
        except NotFound:
            lease = None
        # The record's timestamps come from another clock, so only our own is trusted.
        if lease and (not self._lease or lease.spec != self._lease.spec):
            self._unchanged_since = _clock()
        # If the Lease was deleted, its holder may still be at work: wait as if it were there.
        self._lease = known = lease or self._lease
        if known and known.spec.holder_identity not in ("", self._identity):
            if lease is None and self._existed:
                self._unchanged_since = _clock()
            self._existed = lease is not None
            if _clock() < self._unchanged_since + known.spec.lease_duration_seconds:
                return False
        annotations = {_ADDRESS + name: address for name, address in self.addresses.items()}
        metadata = {"annotations": {_ADDRESSES_OF: self._identity, **annotations}}
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": math.ceil(self._timing.lease_duration),
            "acquireTime": _timestamp(),
            "leaseTransitions": lease.spec.lease_transitions + 1 if lease else 0,
        }
        await self._write(lease, metadata, spec)
        self._gauge.set(1)
        return True

    async def _renew(self) -> None:
        try:
            await self._write(self._lease, {}, {})
        except Conflict:
            self._lease = await self._client.get(_Lease, self._key)
            if (holder := self._lease.spec.holder_identity) != self._identity:
                self._deadline, self.failure = 0, f"it is now held by {holder or 'nobody'}"
                self.check()
            await self._write(self._lease, {}, {})
        except NotFound:
            self._deadline, self.failure = 0, "it was deleted"
            self.check()

    async def _write(
        self, lease: _Lease | None, metadata: dict[str, Any], spec: dict[str, Any]
    ) -> None:
        # Counted from before the write: no standby can start counting any earlier.
        deadline = _clock() + self._timing.renew_deadline
        spec = {**spec, "renewTime": _timestamp()}
        if lease:
            self._lease = await self._client.patch(lease, {"metadata": metadata, "spec": spec})
        else:
            metadata = metadata | self._key._asdict()
            self._lease = await self._client.create(_Lease, {"metadata": metadata, "spec": spec})
        self.check()  # a term that has lapsed stays over
        self._deadline = deadline

    def _failed(self, error: Exception) -> None:
        failure = str(error) or "the API server did not answer in time"
        if failure != self.failure:
            log.warning("leader election on %s failed: %s", self._key, failure)
        self.failure = failure
