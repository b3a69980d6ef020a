"""Leader election on a Lease, compatible with client-go's."""

import asyncio
from contextlib import suppress
from typing import Any

from k8score import metrics
from k8score.builtin import Lease
from k8score.cache import Cache
from k8score.client import Client
from k8score.errors import Conflict, Error, NotFound
from k8score.informer import Informer
from k8score.objects import Key
from k8score.terms import ElectionTiming, Term, clock

_ADDRESS = "address.watchbill.dev/"
_ADDRESSES_OF = "watchbill.dev/addresses-of"


class Election:
    """Needs a client of its own, so that a renewal never queues behind other calls.

    `addresses` are where our HTTP servers listen. The leader publishes them for the standbys.
    """

    def __init__(
        self,
        client: Client,
        key: Key,
        identity: str,
        timing: ElectionTiming,
        addresses: dict[str, str] | None = None,
    ) -> None:
        self.term = Term(key, identity, timing)
        self._client = client
        self._key = key
        self._identity = identity
        self._timing = timing
        self._addresses = addresses or {}
        self._lease: Lease | None = None
        self._unchanged_since = 0.0
        self._existed = False
        self._gauge = metrics.LEADING.labels(key.name)

    def leader_address(self, server: str) -> str | None:
        if not self._lease:
            return None
        annotations = self._lease.metadata.annotations
        # A holder that is not one of us leaves its predecessor's annotations in place.
        current = annotations.get(_ADDRESSES_OF) == self._lease.spec.holder_identity
        return annotations.get(_ADDRESS + server) or None if current else None

    async def try_acquire(self) -> bool:
        try:
            async with asyncio.timeout(self._timing.renew_deadline):
                won = await self._claim()
        except Conflict:
            return False
        except (Error, TimeoutError) as error:
            self.term._failed(error)
            return False
        self.term.failure = ""
        return won

    async def acquire(self) -> None:
        """Waits to become the leader. A watch makes a hand-over take effect at once."""
        changed = asyncio.Event()
        cache = Cache(Lease, self._key.namespace, fields=f"metadata.name={self._key.name}")

        def on_change(old: Lease | None, new: Lease | None) -> None:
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
        await self.term.hold(self._renew)

    async def release(self) -> None:
        """Lets a standby take over at once. Call it only when all work has stopped."""
        if not self.term._lasts:
            return
        self.term._end("it was released")
        self._gauge.set(0)
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(self._timing.retry_period):
                lease = await self._client.get(Lease, self._key)
                if lease.spec.holder_identity == self._identity:
                    await self._client.patch(lease, {"spec": {"holderIdentity": ""}})

    async def _claim(self) -> bool:
        try:
            lease = await self._client.get(Lease, self._key)
        except NotFound:
            lease = None
        # The record's timestamps come from another clock, so only our own is trusted.
        if lease and (not self._lease or lease.spec != self._lease.spec):
            self._unchanged_since = clock()
        # If the Lease was deleted, its holder may still be at work: wait as if it were there.
        self._lease = known = lease or self._lease
        if known and known.spec.holder_identity not in ("", self._identity):
            if lease is None and self._existed:
                self._unchanged_since = clock()
            self._existed = lease is not None
            if clock() < self._unchanged_since + known.spec.lease_duration_seconds:
                return False
        self._lease = await self.term.extend(lambda spec: self._take(lease, spec))
        self._gauge.set(1)
        return True

    async def _take(self, lease: Lease | None, spec: dict[str, Any]) -> Lease:
        addresses = {_ADDRESS + name: address for name, address in self._addresses.items()}
        metadata = {"annotations": {_ADDRESSES_OF: self._identity, **addresses}}
        transitions = lease.spec.lease_transitions + 1 if lease else 0
        spec |= {"acquireTime": spec["renewTime"], "leaseTransitions": transitions}
        if lease:
            return await self._client.patch(lease, {"metadata": metadata, "spec": spec})
        named = metadata | self._key._asdict()
        return await self._client.create(Lease, {"metadata": named, "spec": spec})

    async def _renew(self, spec: dict[str, Any]) -> None:
        assert self._lease
        try:
            self._lease = await self._client.patch(self._lease, {"spec": spec})
        except Conflict:
            self._lease = await self._client.get(Lease, self._key)
            if (holder := self._lease.spec.holder_identity) != self._identity:
                self.term._end(f"it is now held by {holder or 'nobody'}")
                self.term.check()
            self._lease = await self._client.patch(self._lease, {"spec": spec})
