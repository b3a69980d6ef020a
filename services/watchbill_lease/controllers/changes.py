"""Takes each change of the caches into the state, and wakes the controllers that it concerns."""

import time
from datetime import UTC, datetime

from k8score import Controller, Key, Manager, fence
from watchbill_lease.api import FAILED, FULFILLED, Lease, Network, Pool
from watchbill_lease.controllers.lease import LeaseController
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.inventory import changes_inventory, cooldown_until
from watchbill_lease.decisions.queue import FRONT
from watchbill_lease.decisions.usage import usage_of

_SUMMARY_SECONDS = 1.0


class Changes:
    def __init__(
        self,
        manager: Manager,
        cluster: ClusterState,
        leases: LeaseController,
        pools: Controller,
        networks: Controller,
    ) -> None:
        self._manager = manager
        self._cluster = cluster
        self._leases, self._pools, self._networks = leases, pools, networks
        self._numbered = cluster.leases.index(_namespace_if_numbered)
        self._new_inventory: set[str] = set()
        self._summarized_at = 0.0
        self._turns = manager.keyed_controller("queue", self._take_turns, workers=1)
        self._summaries = manager.keyed_controller("summary", self._summarize, workers=1)
        manager.keyed_controller("gate", self._review_gates, watches=cluster.gates.watches)
        manager.before_leading(self._take_over)

    async def _take_over(self) -> None:
        """The state stays empty until no grant of the last leader can still land."""
        cluster, decided = self._cluster, (FULFILLED, FAILED)
        undecided = [it for it in cluster.leases if not (it.deleting or it.phase in decided)]
        await fence(self._manager, undecided)
        cluster.load()
        cluster.leases.subscribe(self._on_lease)
        cluster.leases.subscribe_unreadable(lambda key: self._observe(key, cluster.lease(key)))
        for cache in (cluster.pools, cluster.networks):
            cache.subscribe(self._on_pool_or_network)
            cache.subscribe_unreadable(lambda key: self._inventory_changed(key.namespace))
        cluster.networks.subscribe(self._on_cooldown)
        for namespace in cluster.namespaces:
            self._turns.enqueue(Key(namespace, ""))

    def _changed(self, namespace: str, after: float = 0) -> None:
        key = Key(namespace, "")
        self._turns.enqueue(key, after)
        # Pool status and queue positions follow promptly when quiet, and once a second under load.
        due = self._summarized_at + _SUMMARY_SECONDS - time.monotonic()
        self._summaries.enqueue(key, after=max(due, after, 0.05))

    def _inventory_changed(self, namespace: str) -> None:
        self._cluster.outdated.add(namespace)
        self._new_inventory.add(namespace)
        self._changed(namespace, after=self._cluster.rested_at - time.monotonic())

    def _on_lease(self, old: Lease | None, new: Lease | None) -> None:
        if lease := new or old:
            self._observe(lease.key, new)

    def _observe(self, key: Key, lease: Lease | None) -> None:
        state = self._cluster.of(key.namespace)
        holdings = state.holdings
        before = holdings.grants.get(key.name)
        was_reserved = key.name in state.reservations
        rivals = holdings.rivals(key.name)
        if not state.observe(key.name, lease) and lease:
            return  # as when our own write comes back
        if before != holdings.grants.get(key.name):
            for name in rivals + holdings.rivals(key.name):
                self._leases.enqueue(Key(key.namespace, name))
            if before:
                self._released(key.namespace, before, used=not (lease or was_reserved))
        self._changed(key.namespace)

    def _released(self, namespace: str, grant: Grant, *, used: bool) -> None:
        state, options = self._cluster.of(namespace), self._cluster.options
        for name in grant.networks:
            if used and options.network_cooldown and name not in state.holdings.holders:
                state.set_cooldown(name, options.cooldown_from_now())
            self._networks.enqueue(Key(namespace, name))

    def _on_pool_or_network(self, old: Pool | Network | None, new: Pool | Network | None) -> None:
        if old and new and not changes_inventory(old, new):
            if isinstance(new, Pool):  # the status that we wrote may be outdated by now
                self._changed(new.metadata.namespace, after=_SUMMARY_SECONDS)
        elif obj := new or old:
            self._inventory_changed(obj.metadata.namespace)

    def _on_cooldown(self, old: Network | None, new: Network | None) -> None:
        if new and cooldown_until(new) != (cooldown_until(old) if old else None):
            namespace, name = new.key
            self._cluster.of(namespace).set_cooldown(name, cooldown_until(new))
            self._changed(namespace)

    async def _review_gates(self, key: Key) -> float | None:
        if not (pool := self._cluster.pools.get(key)):
            return None
        gates = self._cluster.gates.status(pool)
        known = self._cluster.last_known(key.namespace).inventory.gated.get(key.name, "")
        if gates.closed != known:
            self._inventory_changed(key.namespace)
        self._pools.enqueue(key)
        return gates.review_at and gates.review_at - time.time()

    async def _take_turns(self, key: Key) -> float | None:
        cooling = len(self._cluster.of(key.namespace).cooling)
        state = self._leases.decide(key.namespace)
        if len(state.cooling) != cooling:
            self._changed(key.namespace)
        if state.cooling:
            return min((min(state.cooling.values()) - datetime.now(UTC)).total_seconds(), 60)
        if not (state.leases or state.inventory.offers or state.inventory.networks):
            del self._cluster.namespaces[key.namespace]
            self._new_inventory.discard(key.namespace)
        return None

    async def _summarize(self, key: Key) -> None:
        """Wakes the waiters and the Pools whose status may no longer be true."""
        self._summarized_at = time.monotonic()
        if key.namespace not in self._cluster.namespaces:
            return
        state = self._cluster.of(key.namespace)
        everyone = key.namespace in self._new_inventory
        self._new_inventory.discard(key.namespace)
        for waiter in state.queue.in_order[: None if everyone else FRONT]:
            self._leases.enqueue(Key(key.namespace, waiter.name))
        for lease in self._numbered[key.namespace]:  # a higher priority may have pushed them back
            self._leases.enqueue(lease.key)
        free = state.free()
        for offer in state.inventory.offers.values():
            pool = self._cluster.pools.get(offer.pool.key)
            if pool and (pool.deleting or not usage_of(offer, free).is_shown_by(pool)):
                self._pools.enqueue(pool.key)


def _namespace_if_numbered(lease: Lease) -> list[str]:
    return [lease.metadata.namespace] if lease.status and lease.status.queue_position else []
