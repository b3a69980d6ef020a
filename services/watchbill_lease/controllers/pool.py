"""The Pool controller: shows what is free, and keeps a Pool while it has leases."""

from k8score import (
    Controller,
    Manager,
    Object,
    changed_conditions,
    find_condition,
    now,
    remove_finalizer,
)
from watchbill_lease.api import GATED, POOL_FINALIZER, Pool, PoolStatus
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions import manifests
from watchbill_lease.decisions.inventory import changes_inventory
from watchbill_lease.decisions.status import pool_status
from watchbill_lease.decisions.usage import usage_of


def pool_controller(manager: Manager, cluster: ClusterState) -> Controller:
    client, events = manager.client, manager.events

    async def reconcile(pool: Pool) -> None:
        namespace, name = pool.key
        state = cluster.last_known(namespace)
        if not pool.deleting and (patch := manifests.pool_patch(pool, state)):
            pool = await client.patch(pool, patch)
        if pool.deleting or name not in state.inventory.offers:
            state = cluster.of(namespace)
        if not (offer := state.inventory.offers.get(name)):
            return
        usage = usage_of(offer, state.free())
        if pool.deleting and not usage.leases:
            await remove_finalizer(client, pool, POOL_FINALIZER)
            return
        gated = cluster.gates.status(pool).condition
        status = pool_status(pool, usage, gated, state.problems.of_pool(offer), now())
        if await client.patch_status(pool, status) is not pool:
            announce(pool, status)

    async def unreadable(pool: Object) -> float | None:
        if not pool.deleting:
            return None
        if pool.metadata.name in cluster.of(pool.metadata.namespace).holdings.on_pool:
            return 5
        await remove_finalizer(client, pool, POOL_FINALIZER)
        return None

    def announce(pool: Pool, status: PoolStatus) -> None:
        old = pool.status.conditions if pool.status else ()
        for condition in changed_conditions(old, status.conditions):
            if condition.message:
                reason = condition.type if condition.status == "True" else condition.reason
                events.warning(pool, reason, condition.message)
            elif condition.type == GATED and find_condition(old, GATED):
                events.normal(pool, condition.reason, "every health gate passes")
        if pool.deleting:
            events.normal(pool, "InUse", f"stays until {status.lease_count} leases are gone")

    return manager.controller(
        "pool", cluster.pools, reconcile, changed=changes_inventory, unreadable=unreadable
    )
