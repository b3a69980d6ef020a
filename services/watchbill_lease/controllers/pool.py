"""The Pool and Network controllers: keep what is in use from vanishing, and show what is free."""

import time
import zlib
from datetime import datetime, timedelta
from typing import Any

from k8score import (
    Condition,
    Manager,
    add_finalizer,
    changed_conditions,
    find_condition,
    now,
    remove_finalizer,
    set_conditions,
)
from watchbill_lease.api import (
    COOLDOWN_UNTIL,
    GATED,
    NETWORK_FINALIZER,
    OVERDRAWN,
    POOL_FINALIZER,
    Network,
    Pool,
    PoolStatus,
)
from watchbill_lease.controllers.state import Books
from watchbill_lease.decisions.inventory import cooldown_until
from watchbill_lease.decisions.usage import Usage, usage_of

_ADJECTIVES = ("bold", "brisk", "calm", "fair", "keen", "stout", "swift", "trim")
_NOUNS = ("anchor", "beacon", "compass", "harbor", "keel", "mast", "rudder", "tide")


def short_name(pool: Pool) -> str:
    """The installer rejects underscores. The uid's digits keep made-up names apart."""
    if pool.spec.short_name:
        return pool.spec.short_name.replace("_", "-")
    adjective, noun = divmod(zlib.crc32(pool.metadata.uid.encode()) % 64, 8)
    return f"{_ADJECTIVES[adjective]}-{_NOUNS[noun]}-{pool.metadata.uid[:4]}"


def pool_status(pool: Pool, usage: Usage, gated: Condition, at: datetime) -> PoolStatus:
    conditions = set_conditions(pool.status.conditions if pool.status else (), gated, at=at)
    if not pool.spec.health_gates:
        conditions = tuple(condition for condition in conditions if condition.type != GATED)
    overdrawn = Condition(type=OVERDRAWN, status="False", reason="WithinCapacity")
    if usage.overdrawn:
        overdrawn = Condition(
            type=OVERDRAWN,
            status="True",
            reason="LeasesExceedCapacity",
            message=f"its leases leave {usage.vcpus} vCPUs and {usage.memory} GB; none is revoked",
        )
    return PoolStatus(
        vcpus_available=usage.vcpus,
        memory_available=usage.memory,
        network_available=usage.networks,
        datastore_available=0,
        lease_count=usage.leases,
        initialized=True,
        conditions=set_conditions(conditions, overdrawn, at=at),
    )


class Stock:
    def __init__(self, manager: Manager, books: Books) -> None:
        self._client = manager.client
        self._events = manager.events
        self._books = books

    async def reconcile_pool(self, pool: Pool) -> float | None:
        namespace, name = pool.key
        verdict = self._books.gates.verdict(pool)
        if verdict.closed != self._books.lazily(namespace).inventory.gated.get(name, ""):
            self._books.restock(namespace)
        if not pool.deleting:
            pool = await self._adopt(pool)
        scheduler = self._books.lazily(namespace)
        if pool.deleting or name not in scheduler.inventory.offers:
            scheduler = self._books.scheduler(namespace)
        if not (offer := scheduler.inventory.offers.get(name)):
            return None
        usage = usage_of(offer, scheduler.room())
        if pool.deleting and not usage.leases:
            await remove_finalizer(self._client, pool, POOL_FINALIZER)
            return None
        status = pool_status(pool, usage, verdict.condition, now())
        if await self._client.patch_status(pool, status) is not pool:
            self._announce(pool, status)
            self._books.changed(namespace, after=1)  # what we wrote may be outdated by now
        return verdict.review_at and verdict.review_at - time.time()

    def _announce(self, pool: Pool, status: PoolStatus) -> None:
        old = pool.status.conditions if pool.status else ()
        for condition in changed_conditions(old, status.conditions):
            if condition.message:
                reason = condition.type if condition.status == "True" else condition.reason
                self._events.warning(pool, reason, condition.message)
            elif condition.type == GATED and find_condition(old, GATED):
                self._events.normal(pool, condition.reason, "every health gate passes")
        if pool.deleting:
            self._events.normal(pool, "InUse", f"stays until {status.lease_count} leases are gone")

    async def reconcile_network(self, network: Network) -> None:
        namespace, name = network.key
        scheduler = self._books.lazily(namespace)
        if network.deleting and name in scheduler.ledger.holders:
            scheduler = self._books.scheduler(namespace)
        if not network.deleting:
            until, recorded = scheduler.cooling.get(name), cooldown_until(network)
            network = await add_finalizer(self._client, network, NETWORK_FINALIZER)
            # A lease that was removed by force, or outlived our finalizer, left no record.
            if until and (not recorded or until - recorded > timedelta(seconds=1)):
                note = {COOLDOWN_UNTIL: until.isoformat()}
                await self._client.patch(network, {"metadata": {"annotations": note}})
        elif holders := scheduler.ledger.holders.get(name):
            self._events.normal(network, "InUse", f"stays until the lease {min(holders)} is gone")
        else:
            await remove_finalizer(self._client, network, NETWORK_FINALIZER)

    async def _adopt(self, pool: Pool) -> Pool:
        """One write, so that no pool is granted before it has the name that jobs need."""
        patch: dict[str, Any] = {}
        if POOL_FINALIZER not in pool.metadata.finalizers:
            patch["metadata"] = {"finalizers": [*pool.metadata.finalizers, POOL_FINALIZER]}
        if pool.spec.short_name != short_name(pool):
            patch["spec"] = {"shortName": short_name(pool)}
        return await self._client.patch(pool, patch) if patch else pool
