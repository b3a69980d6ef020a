"""The Lease controller: writes what the scheduler reserved, and says why the others wait."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from k8score import (
    ApiError,
    Conflict,
    Key,
    Manager,
    NotFound,
    find_condition,
    now,
    remove_finalizer,
)
from watchbill_lease.api import (
    COOLDOWN_UNTIL,
    FAILED,
    FULFILLED,
    LEASE_FINALIZER,
    PENDING,
    Lease,
    LeaseStatus,
)
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.expiry import Expiry
from watchbill_lease.controllers.state import Books
from watchbill_lease.decisions import status as rendering
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.placement import is_whole
from watchbill_lease.decisions.reasons import DELAYED, UNSCHEDULABLE, why_waiting
from watchbill_lease.decisions.state import Reservation, Scheduler

log = logging.getLogger(__name__)


@dataclass
class _Told:
    """The reason last given to a waiter, which an older CRD would not keep for us."""

    uid: str
    reason: str
    since: float


class Leases:
    def __init__(self, manager: Manager, books: Books, expiry: Expiry) -> None:
        self._client = manager.client
        self._events = manager.events
        self._books = books
        self._expiry = expiry
        self._told: dict[Key, _Told] = {}

    async def reconcile(self, lease: Lease) -> float | None:
        namespace, name = lease.key
        if lease.deleting:
            await self._release(lease)
            return None
        self._books.scheduler(namespace).unbench(name)
        scheduler = self._books.decided(namespace)
        if name in scheduler.queue.by_name:
            return await self._wait(lease, scheduler)
        self._told.pop(lease.key, None)
        if reservation := scheduler.reservations.get(name):
            lease = await self._grant(lease, reservation, scheduler)
            if scheduler.leases.get(name) != lease:  # it has changed again, and we will be back
                return None
        if grant := scheduler.ledger.grants.get(name):
            await self._hold(lease, grant, self._books.scheduler(namespace))
        return None

    async def forget(self, key: Key) -> None:
        self._told.pop(key, None)

    async def _grant(self, lease: Lease, reservation: Reservation, scheduler: Scheduler) -> Lease:
        earlier_may_land, reservation.may_land = reservation.may_land, True
        patch = rendering.record(lease, reservation.grant, scheduler.inventory)
        try:
            return await self._client.patch(lease, patch)
        except Conflict:
            await self._client.get(Lease, lease.key)  # settles the reservation, ahead of the watch
            raise
        except ApiError as error:
            if error.refused and not earlier_may_land:
                scheduler.bench(lease.metadata.name)
                self._books.changed(lease.metadata.namespace)
                if not isinstance(error, NotFound):
                    self._events.warning(lease, "GrantRefused", str(error))
            raise

    async def _hold(self, lease: Lease, grant: Grant, scheduler: Scheduler) -> None:
        inventory = scheduler.inventory
        rivals = scheduler.ledger.rivals(lease.metadata.name)
        status = lease.status
        if not status or status.phase not in (FULFILLED, FAILED):
            if rivals or not is_whole(grant, scheduler.demand(lease), inventory):
                # No job has been told of this grant, so it is safe to give it back.
                await self._client.patch(lease, rendering.record(lease, None, inventory))
                cause = rendering.rivalry(rivals) if rivals else "it is not what the lease asks for"
                self._events.warning(lease, "Requeued", f"gave back an unfinished grant: {cause}")
                return
            status = rendering.fulfilled_status(lease, grant, inventory, now())
        if patch := rendering.record(lease, grant, inventory):
            lease = await self._client.patch(lease, patch)
        await self._publish(lease, rendering.with_rivals(status, rivals, now()))
        if status.phase != lease.phase:
            log.info("granted %s with %s", ", ".join(grant.pools), ", ".join(grant.networks))
        if rivals:
            self._events.warning(lease, rendering.DOUBLE_BOOKED, rendering.rivalry(rivals))

    async def _wait(self, lease: Lease, scheduler: Scheduler) -> float | None:
        wait = why_waiting(scheduler, lease.metadata.name)
        told = self._told.get(lease.key)
        if not told or (told.uid, told.reason) != (lease.metadata.uid, wait.reason):
            told = self._told[lease.key] = _Told(lease.metadata.uid, wait.reason, time.monotonic())
            shown = find_condition(lease.status.conditions, "Fulfilled") if lease.status else None
            if not shown or shown.reason != wait.reason:
                metrics.count_wait(lease, wait.reason)
                record = self._events.normal if wait.reason == DELAYED else self._events.warning
                record(lease, wait.reason, wait.message)
        phase, grace = PENDING, None
        if wait.reason == UNSCHEDULABLE:
            if any(key.namespace == lease.key.namespace for key in self._books.pools.unreadable):
                told.since = time.monotonic()  # that pool might be the match
            grace = told.since + self._books.options.unschedulable_grace - time.monotonic()
            if grace <= 0:
                phase, grace = FAILED, None
        if patch := rendering.record(lease, None, scheduler.inventory):
            lease = await self._client.patch(lease, patch)
        await self._publish(lease, rendering.waiting_status(lease, phase, wait, now()))
        return grace

    async def _publish(self, lease: Lease, status: LeaseStatus) -> None:
        if lease.spec.ttl or status.expires_at:
            status = replace(status, expires_at=self._expiry.expires_at(lease, status.phase))
        await self._client.patch_status(lease, status)
        if status.phase != lease.phase:
            metrics.count_transition(lease, status.phase)

    async def _release(self, lease: Lease) -> None:
        namespace, name = lease.key
        grant = self._books.scheduler(namespace).ledger.grants.get(name)
        ours = LEASE_FINALIZER in lease.metadata.finalizers
        if grant and ours and self._books.options.network_cooldown:
            # Written while the finalizer still holds the lease, so that no crash can lose it.
            note = {COOLDOWN_UNTIL: self._books.cooldown_from_now().isoformat()}
            for network_name in grant.networks:
                if network := self._books.networks.get(Key(namespace, network_name)):
                    with suppress(NotFound):
                        await self._client.patch(network, {"metadata": {"annotations": note}})
        await remove_finalizer(self._client, lease, LEASE_FINALIZER)
