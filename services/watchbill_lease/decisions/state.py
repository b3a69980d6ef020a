"""One namespace's holdings and queue, kept in step with its leases. It does no I/O.

A grant is reserved here before it is written, for one version of its lease. A write under that
precondition can land on no other version, so the reservation lasts exactly until we see another:
that one either records the grant or never will.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import count

from watchbill_lease.api import FAILED, Lease
from watchbill_lease.decisions.demand import Demand
from watchbill_lease.decisions.grants import Grant, Holdings, recorded_grant
from watchbill_lease.decisions.inventory import Inventory
from watchbill_lease.decisions.placement import FreeCapacity
from watchbill_lease.decisions.queue import Queue, Waiter
from watchbill_lease.decisions.turns import turns


@dataclass
class Reservation:
    grant: Grant
    version: str
    unconfirmed: bool = False
    """A write was sent and may still land, since the server did not clearly refuse it."""


class NamespaceState:
    def __init__(self, inventory: Inventory, *, fallback: bool = False) -> None:
        self.inventory = inventory
        self.holdings = Holdings()
        self.queue = Queue()
        self.reservations: dict[str, Reservation] = {}
        self.leases: dict[str, Lease] = {}
        self.cooling: dict[str, datetime] = {}
        """Until when each recently released Network stays out of use."""
        self.reasons_in_front: dict[tuple[Demand, str], tuple[str, str]] = {}
        """Wait reasons for leases at the front of the queue. Any change clears them."""
        self.reasons_behind: dict[Demand, tuple[str, str]] = {}
        """Wait reasons for leases behind the front. A change of a Pool or Network clears them."""
        self._fallback = fallback
        self._set_aside: set[str] = set()
        self._arrivals: dict[str, int] = {}
        self._counter = count()
        self._stale = False

    def demand(self, lease: Lease) -> Demand:
        return Demand.of(lease, fallback=self._fallback)

    def free(self) -> FreeCapacity:
        return FreeCapacity(self.inventory, self.holdings, self.cooling)

    def load(self, leases: Iterable[Lease]) -> None:
        # Creation times are whole seconds. Within one, the positions last shown keep the order.
        for lease in sorted(leases, key=_last_position):
            self.observe(lease.metadata.name, lease)

    def observe(self, name: str, lease: Lease | None) -> bool:
        """Takes in a lease's current state, and says whether the holdings or the queue changed.

        A lease holds its grant until it is gone altogether.
        """
        reservation = self.reservations.get(name)
        if lease and reservation and reservation.version == lease.metadata.resource_version:
            return False
        self.reservations.pop(name, None)
        if lease:
            self.leases[name] = lease
            self._arrivals.setdefault(name, next(self._counter))
        else:
            self.leases.pop(name, None)
            self._arrivals.pop(name, None)
            self._set_aside.discard(name)
        grant = recorded_grant(lease, self.inventory) if lease else None
        waiter = self._waiter(lease) if lease and not grant else None
        if (grant, waiter) == (self.holdings.grants.get(name), self.queue.by_name.get(name)):
            return False
        self.holdings.record(name, grant)
        self.queue.put(name, waiter)
        self._changed()
        return True

    def set_inventory(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.reasons_behind.clear()
        self._changed()
        for name, reservation in list(self.reservations.items()):
            if not reservation.unconfirmed:
                self._cancel(name)

    def set_cooldown(self, network: str, until: datetime | None) -> None:
        if until:
            self.cooling[network] = until
            self.reasons_in_front.clear()
        elif self.cooling.pop(network, None):
            self._changed()

    def decide(self, now: datetime) -> list[str]:
        """Reserves a grant for every waiter whose turn it is, and returns their names."""
        for network in [name for name, until in self.cooling.items() if until <= now]:
            self.set_cooldown(network, None)
        if not self._stale:
            return []
        self._stale = False
        reserved = []
        for name, grant in turns(self.queue, self.inventory, self.holdings, self.cooling):
            self.reservations[name] = Reservation(
                grant, self.leases[name].metadata.resource_version
            )
            self.holdings.record(name, grant)
            self.queue.put(name, None)
            self.reasons_in_front.clear()
            reserved.append(name)
        return reserved

    def set_aside(self, name: str) -> None:
        """Sets aside a lease that the server refuses to update, so that it blocks no other."""
        self._set_aside.add(name)
        self._cancel(name)

    def bring_back(self, name: str) -> None:
        if name in self._set_aside:
            self._set_aside.remove(name)
            self.observe(name, self.leases[name])

    def _changed(self) -> None:
        self._stale = True
        self.reasons_in_front.clear()

    def _cancel(self, name: str) -> None:
        self.reservations.pop(name, None)
        self.observe(name, self.leases.get(name))

    def _waiter(self, lease: Lease) -> Waiter | None:
        name, created = lease.metadata.name, lease.metadata.creation_timestamp
        if lease.deleting or lease.phase == FAILED or name in self._set_aside:
            return None
        rank = (-lease.spec.priority, created.timestamp() if created else 0, self._arrivals[name])
        return Waiter(rank, name, self.demand(lease), lease.job)


def _last_position(lease: Lease) -> tuple[float, int]:
    position = lease.status.queue_position if lease.status else None
    return position or float("inf"), int(lease.metadata.resource_version or 0)
