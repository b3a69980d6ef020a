"""Feeds the caches into a scheduler per namespace, and says who needs another look."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from k8score import Key, Manager, Object
from watchbill_lease.api import Lease, LeaseSpec, Network, Pool
from watchbill_lease.controllers.gates import Gates
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.inventory import Inventory, cooldown_until
from watchbill_lease.decisions.state import Scheduler
from watchbill_lease.decisions.turns import FRONT
from watchbill_lease.decisions.usage import usage_of

_SUMMARY_SECONDS = 1.0
# An inventory is built whole, so one for each of a thousand new Networks would be quadratic.
_REST_PER_BUILD, _LONGEST_REST = 10, 5.0

Wake = Callable[[Key], None]


@dataclass(frozen=True)
class Options:
    multi_tenant_fallback: bool = False
    unschedulable_grace: float = 30
    network_cooldown: float = 0


class Books:
    """Empty until `open`, which a new leader calls once it has fenced its predecessor."""

    def __init__(self, manager: Manager, options: Options) -> None:
        self.options = options
        self.leases = manager.cache(Lease)
        self.pools = manager.cache(Pool)
        self.networks = manager.cache(Network)
        self.gates = Gates(manager)
        self.schedulers: dict[str, Scheduler] = {}
        self.wake: dict[type[Object], Wake] = {}
        """How to ask for a reconcile of each kind; the controllers fill it in."""
        self._pools_in = self.pools.index(lambda pool: [pool.metadata.namespace])
        self._networks_in = self.networks.index(lambda network: [network.metadata.namespace])
        self._numbered = self.leases.index(_namespace_if_numbered)
        self._outdated: set[str] = set()
        self._restocked: set[str] = set()
        self._summarized_at = self._rested_at = 0.0
        self._turns = manager.keyed_controller("queue", self._take_turns, workers=1)
        self._summaries = manager.keyed_controller("summary", self._summarize, workers=1)

    def open(self) -> None:
        by_namespace: dict[str, list[Lease]] = {}
        for key in {lease.key for lease in self.leases} | self.leases.unreadable.keys():
            if lease := self._lease(key):
                by_namespace.setdefault(key.namespace, []).append(lease)
        for namespace, leases in by_namespace.items():
            self.scheduler(namespace).load(leases)
        self.leases.subscribe(self._on_lease)
        self.leases.subscribe_unreadable(lambda key: self._observe(key, self._lease(key)))
        self.pools.subscribe(self._on_stock)
        self.networks.subscribe(self._on_stock)
        self.networks.subscribe(self._on_network)
        self.pools.subscribe_unreadable(lambda key: self.restock(key.namespace))
        self.networks.subscribe_unreadable(lambda key: self.restock(key.namespace))

    def scheduler(self, namespace: str) -> Scheduler:
        scheduler = self.schedulers.get(namespace)
        if not scheduler:
            fallback = self.options.multi_tenant_fallback
            scheduler = Scheduler(self._inventory(namespace), fallback=fallback)
            self.schedulers[namespace] = scheduler
            for network in self._networks_in[namespace]:
                scheduler.cool(network.metadata.name, cooldown_until(network))
            self._turns.enqueue(Key(namespace, ""))
        elif namespace in self._outdated:
            scheduler.restock(self._inventory(namespace))
        self._outdated.discard(namespace)
        return scheduler

    def lazily(self, namespace: str) -> Scheduler:
        """The scheduler, perhaps with an outdated inventory and reservations that are void."""
        return self.schedulers.get(namespace) or self.scheduler(namespace)

    def decided(self, namespace: str) -> Scheduler:
        """The scheduler, after every lease whose turn it is has had its grant reserved."""
        scheduler = self.scheduler(namespace)
        for name in scheduler.decide(datetime.now(UTC)):
            self.wake[Lease](Key(namespace, name))
        return scheduler

    def restock(self, namespace: str) -> None:
        """Notes that what the namespace has to lend has changed.

        Every decision from now on sees that. Only the look that is taken unasked may wait.
        """
        self._outdated.add(namespace)
        self._restocked.add(namespace)
        self.changed(namespace, after=self._rested_at - time.monotonic())

    def changed(self, namespace: str, after: float = 0) -> None:
        key = Key(namespace, "")
        self._turns.enqueue(key, after)
        # Pool status and queue positions follow promptly when quiet, and once a second under load.
        due = self._summarized_at + _SUMMARY_SECONDS - time.monotonic()
        self._summaries.enqueue(key, after=max(due, after, 0.05))

    def cooldown_from_now(self) -> datetime:
        return datetime.now(UTC) + timedelta(seconds=self.options.network_cooldown)

    def _inventory(self, namespace: str) -> Inventory:
        started = time.monotonic()
        pools = [p for p in self._pools_in[namespace] if p.key not in self.pools.unreadable]
        networks = [
            n for n in self._networks_in[namespace] if n.key not in self.networks.unreadable
        ]
        gated = {pool.metadata.name: self.gates.verdict(pool).closed for pool in pools}
        inventory = Inventory(pools, networks, gated)
        rest = (time.monotonic() - started) * _REST_PER_BUILD
        self._rested_at = min(max(self._rested_at, started) + rest, started + _LONGEST_REST)
        return inventory

    def _lease(self, key: Key) -> Lease | None:
        if unreadable := self.leases.unreadable.get(key):
            # It keeps what its metadata records, and with no valid request it is granted nothing.
            return Lease(metadata=unreadable.metadata, spec=LeaseSpec(networks=0))
        return self.leases.get(key)

    def _on_lease(self, old: Lease | None, new: Lease | None) -> None:
        if lease := new or old:
            self._observe(lease.key, new)

    def _observe(self, key: Key, lease: Lease | None) -> None:
        scheduler = self.scheduler(key.namespace)
        ledger = scheduler.ledger
        before = ledger.grants.get(key.name)
        was_reserved = key.name in scheduler.reservations
        rivals = ledger.rivals(key.name) if before else []
        if not scheduler.observe(key.name, lease) and lease:
            return  # as when our own write comes back
        after = ledger.grants.get(key.name)
        if before != after:
            for name in rivals + (ledger.rivals(key.name) if after else []):
                self.wake[Lease](Key(key.namespace, name))
            if before:
                self._released(key.namespace, before, used=not (lease or was_reserved))
        self.changed(key.namespace)

    def _released(self, namespace: str, grant: Grant, *, used: bool) -> None:
        scheduler = self.schedulers[namespace]
        for name in grant.networks:
            if used and self.options.network_cooldown and name not in scheduler.ledger.holders:
                scheduler.cool(name, self.cooldown_from_now())
            self.wake[Network](Key(namespace, name))

    def _on_stock(self, old: Pool | Network | None, new: Pool | Network | None) -> None:
        if (obj := new or old) and (not old or not new or stock_changed(old, new)):
            self.restock(obj.metadata.namespace)

    def _on_network(self, old: Network | None, new: Network | None) -> None:
        if new and cooldown_until(new) != (cooldown_until(old) if old else None):
            self.scheduler(new.metadata.namespace).cool(new.metadata.name, cooldown_until(new))
            self.changed(new.metadata.namespace)

    async def _take_turns(self, key: Key) -> float | None:
        cooled = len(self.scheduler(key.namespace).cooling)
        scheduler = self.decided(key.namespace)
        if len(scheduler.cooling) != cooled:
            self.changed(key.namespace)
        if scheduler.cooling:
            return min((min(scheduler.cooling.values()) - datetime.now(UTC)).total_seconds(), 60)
        if not (scheduler.leases or scheduler.inventory.offers or scheduler.inventory.networks):
            del self.schedulers[key.namespace]
            self._restocked.discard(key.namespace)
        return None

    async def _summarize(self, key: Key) -> None:
        self._summarized_at = time.monotonic()
        if key.namespace not in self.schedulers:
            return
        scheduler = self.scheduler(key.namespace)
        everyone = key.namespace in self._restocked
        self._restocked.discard(key.namespace)
        for waiter in scheduler.queue.in_order[: None if everyone else FRONT]:
            self.wake[Lease](Key(key.namespace, waiter.name))
        for lease in self._numbered[key.namespace]:  # a higher priority may have pushed them back
            self.wake[Lease](lease.key)
        room = scheduler.room()
        for offer in scheduler.inventory.offers.values():
            pool = self.pools.get(offer.pool.key)
            if pool and (pool.deleting or not usage_of(offer, room).is_shown_by(pool)):
                self.wake[Pool](pool.key)


def stock_changed(old: Pool | Network, new: Pool | Network) -> bool:
    """Leaves out status and annotations, which we write ourselves and placement does not read."""
    return _stock(old) != _stock(new)


def _stock(obj: Pool | Network) -> object:
    return obj.spec, obj.metadata.labels, obj.metadata.finalizers, obj.deleting


def _namespace_if_numbered(lease: Lease) -> list[str]:
    return [lease.metadata.namespace] if lease.status and lease.status.queue_position else []
