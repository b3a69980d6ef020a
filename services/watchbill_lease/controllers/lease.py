"""The Lease controller: writes the grants that were reserved, and says why the others wait."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from k8score import ApiError, Conflict, Key, Manager, NotFound, now, remove_finalizer
from watchbill_lease.api import FAILED, FULFILLED, LEASE_FINALIZER, PENDING, Lease, LeaseStatus
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.expiry import Expiry
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions import manifests
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.placement import is_whole
from watchbill_lease.decisions.reasons import DELAYED, UNSCHEDULABLE, why_waiting
from watchbill_lease.decisions.state import NamespaceState, Reservation
from watchbill_lease.decisions.status import (
    DOUBLE_BOOKED,
    fulfilled_status,
    rivalry,
    waiting_status,
    with_rivals,
)

log = logging.getLogger(__name__)


@dataclass
class _LastReason:
    """The reason last given to a waiter, which an older CRD would not keep for us."""

    uid: str
    reason: str
    since: float


class LeaseController:
    def __init__(self, manager: Manager, cluster: ClusterState, expiry: Expiry) -> None:
        self._client = manager.client
        self._events = manager.events
        self._cluster = cluster
        self._expiry = expiry
        self._last_reasons: dict[Key, _LastReason] = {}
        self.enqueue = manager.controller(
            "lease", cluster.leases, self._reconcile, gone=self._forget, workers=32
        ).enqueue

    def decide(self, namespace: str) -> NamespaceState:
        """Reserves a grant for every lease whose turn it is, and has those written."""
        state = self._cluster.of(namespace)
        for name in state.decide(datetime.now(UTC)):
            self.enqueue(Key(namespace, name))
        return state

    async def _reconcile(self, lease: Lease) -> float | None:
        namespace, name = lease.key
        if lease.deleting:
            await self._release(lease)
            return None
        self._cluster.of(namespace).bring_back(name)
        state = self.decide(namespace)
        if name in state.queue.by_name:
            return await self._wait(lease, state)
        self._last_reasons.pop(lease.key, None)
        if reservation := state.reservations.get(name):
            lease = await self._grant(lease, reservation, state)
            if state.leases.get(name) != lease:  # it has changed again, so another reconcile is due
                return None
        if grant := state.holdings.grants.get(name):
            await self._hold(lease, grant, self._cluster.of(namespace))
        return None

    async def _forget(self, key: Key) -> None:
        self._last_reasons.pop(key, None)

    async def _grant(self, lease: Lease, reservation: Reservation, state: NamespaceState) -> Lease:
        was_unconfirmed, reservation.unconfirmed = reservation.unconfirmed, True
        patch = manifests.lease_patch(lease, reservation.grant, state.inventory)
        try:
            return await self._client.patch(lease, patch)
        except Conflict:
            await self._client.get(Lease, lease.key)  # settles the reservation, ahead of the watch
            raise
        except ApiError as error:
            if error.refused and not was_unconfirmed:
                state.set_aside(lease.metadata.name)
                self.decide(lease.metadata.namespace)
                if not isinstance(error, NotFound):
                    self._events.warning(lease, "GrantRefused", str(error))
            raise

    async def _hold(self, lease: Lease, grant: Grant, state: NamespaceState) -> None:
        inventory = state.inventory
        rivals = state.holdings.rivals(lease.metadata.name)
        status = lease.status
        if not status or status.phase not in (FULFILLED, FAILED):
            if rivals or not is_whole(grant, state.demand(lease), inventory):
                # No job has been told of this grant, so it is safe to give it back.
                await self._client.patch(lease, manifests.lease_patch(lease, None, inventory))
                cause = rivalry(rivals) if rivals else "it is not what the lease asks for"
                self._events.warning(lease, "Requeued", f"gave back an unfinished grant: {cause}")
                return
            status = fulfilled_status(lease, grant, inventory, now())
        if patch := manifests.lease_patch(lease, grant, inventory):
            lease = await self._client.patch(lease, patch)
        await self._publish(lease, with_rivals(status, rivals, now()))
        if status.phase != lease.phase:
            log.info("granted %s with %s", ", ".join(grant.pools), ", ".join(grant.networks))
        if rivals:
            self._events.warning(lease, DOUBLE_BOOKED, rivalry(rivals))

    async def _wait(self, lease: Lease, state: NamespaceState) -> float | None:
        wait = why_waiting(state, lease.metadata.name)
        last = self._last_reasons.get(lease.key)
        if not last or (last.uid, last.reason) != (lease.metadata.uid, wait.reason):
            last = self._last_reasons[lease.key] = _LastReason(
                lease.metadata.uid, wait.reason, time.monotonic()
            )
            if lease.fulfillment.reason != wait.reason:
                metrics.count_wait(lease, wait.reason)
                record = self._events.normal if wait.reason == DELAYED else self._events.warning
                record(lease, wait.reason, wait.message)
        phase, grace = PENDING, None
        if wait.reason == UNSCHEDULABLE:
            if any(key.namespace == lease.key.namespace for key in self._cluster.pools.unreadable):
                last.since = time.monotonic()  # that pool might be the match
            grace = last.since + self._cluster.options.unschedulable_grace - time.monotonic()
            if grace <= 0:
                phase, grace = FAILED, None
        if patch := manifests.lease_patch(lease, None, state.inventory):
            lease = await self._client.patch(lease, patch)
        await self._publish(lease, waiting_status(lease, phase, wait, now()))
        return grace

    async def _publish(self, lease: Lease, status: LeaseStatus) -> None:
        if lease.spec.ttl or status.expires_at:
            status = replace(status, expires_at=self._expiry.expires_at(lease, status.phase))
        await self._client.patch_status(lease, status)
        if status.phase != lease.phase:
            metrics.count_transition(lease, status.phase)

    async def _release(self, lease: Lease) -> None:
        namespace, name = lease.key
        grant = self._cluster.of(namespace).holdings.grants.get(name)
        ours = LEASE_FINALIZER in lease.metadata.finalizers
        if grant and ours and self._cluster.options.network_cooldown:
            # Written while the finalizer still holds the lease, so that no crash can lose it.
            patch = manifests.cooldown_patch(self._cluster.options.cooldown_from_now())
            for network_name in grant.networks:
                if network := self._cluster.networks.get(Key(namespace, network_name)):
                    with suppress(NotFound):
                        await self._client.patch(network, patch)
        await remove_finalizer(self._client, lease, LEASE_FINALIZER)
