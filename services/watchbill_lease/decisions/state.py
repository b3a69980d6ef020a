"""One namespace's ledger and queue, kept in step with its leases. It does no I/O.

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
from watchbill_lease.decisions.grants import Grant, Ledger, recorded_grant
from watchbill_lease.decisions.inventory import Inventory
from watchbill_lease.decisions.placement import Room
from watchbill_lease.decisions.turns import Queue, Waiter, turns


@dataclass
class Reservation:
    grant: Grant
    version: str
    may_land: bool = False
    """A write was sent, and not certainly refused."""


class Scheduler:
    def __init__(self, inventory: Inventory, *, fallback: bool = False) -> None:
        self.inventory = inventory
        self.ledger = Ledger()
        self.queue = Queue()
        self.reservations: dict[str, Reservation] = {}
        self.leases: dict[str, Lease] = {}
        self.cooling: dict[str, datetime] = {}
        """Until when each recently released Network stays out of use."""
        self.explanations: dict[tuple[Demand, str], tuple[str, str]] = {}
        """Reasons already worked out since the last change; the front is mostly alike."""
        self.standing_explanations: dict[Demand, tuple[str, str]] = {}
        """Those for the rest of the queue, which hold as long as the inventory."""
        self._fallback = fallback
        self._benched: set[str] = set()
        self._arrivals: dict[str, int] = {}
        self._counter = count()
        self._stale = False

    def demand(self, lease: Lease) -> Demand:
        return Demand.of(lease, fallback=self._fallback)

    def room(self) -> Room:
        return Room(self.inventory, self.ledger, self.cooling)

    def load(self, leases: Iterable[Lease]) -> None:
        # Creation times are whole seconds. Within one, the positions last shown keep the order.
        for lease in sorted(leases, key=_last_position):
            self.observe(lease.metadata.name, lease)

    def observe(self, name: str, lease: Lease | None) -> bool:
        """Takes in a lease's current state, and says whether the ledger or the queue changed.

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
            self._benched.discard(name)
        grant = recorded_grant(lease, self.inventory) if lease else None
        waiter = self._waiter(lease) if lease and not grant else None
        if (grant, waiter) == (self.ledger.grants.get(name), self.queue.by_name.get(name)):
            return False
        self.ledger.book(name, grant)
        self.queue.put(name, waiter)
        self._changed()
        return True

    def restock(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.standing_explanations.clear()
        self._changed()
        for name, reservation in list(self.reservations.items()):
            if not reservation.may_land:
                self._cancel(name)

    def cool(self, network: str, until: datetime | None) -> None:
        if until:
            self.cooling[network] = until
            self.explanations.clear()
        elif self.cooling.pop(network, None):
            self._changed()

    def decide(self, now: datetime) -> list[str]:
        """Reserves a grant for every waiter whose turn it is, and returns their names."""
        for network in [name for name, until in self.cooling.items() if until <= now]:
            self.cool(network, None)
        if not self._stale:
            return []
        self._stale = False
        reserved = []
        for name, grant in turns(self.queue, self.inventory, self.ledger, self.cooling):
            self.reservations[name] = Reservation(
                grant, self.leases[name].metadata.resource_version
            )
            self.ledger.book(name, grant)
            self.queue.put(name, None)
            self.explanations.clear()
            reserved.append(name)
        return reserved

    def bench(self, name: str) -> None:
        """Sets aside a lease that the server refuses to update, so that it blocks no other."""
        self._benched.add(name)
        self._cancel(name)

    def unbench(self, name: str) -> None:
        if name in self._benched:
            self._benched.remove(name)
            self.observe(name, self.leases[name])

    def _changed(self) -> None:
        self._stale = True
        self.explanations.clear()

    def _cancel(self, name: str) -> None:
        self.reservations.pop(name, None)
        self.observe(name, self.leases.get(name))

    def _waiter(self, lease: Lease) -> Waiter | None:
        name, created = lease.metadata.name, lease.metadata.creation_timestamp
        if lease.deleting or lease.phase == FAILED or name in self._benched:
            return None
        rank = (-lease.spec.priority, created.timestamp() if created else 0, self._arrivals[name])
        return Waiter(rank, name, self.demand(lease), lease.job)


def _last_position(lease: Lease) -> tuple[float, int]:
    position = lease.status.queue_position if lease.status else None
    return position or float("inf"), int(lease.metadata.resource_version or 0)
