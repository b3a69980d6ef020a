"""The queue of waiting leases, and whose turn it is."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeVar

from watchbill_lease.decisions.demand import Demand
from watchbill_lease.decisions.grants import Grant, Ledger
from watchbill_lease.decisions.inventory import Inventory
from watchbill_lease.decisions.placement import Room
from watchbill_lease.decisions.search import SearchTooLong

FRONT = 20
"""How many waiters are shown their position, and how many may have room kept for them."""

K = TypeVar("K")


class Waiter(NamedTuple):
    rank: tuple[int, float, int]
    """Lowest first: the negated priority, the creation time, the order of arrival."""
    name: str
    demand: Demand
    job: str


class Queue:
    def __init__(self) -> None:
        self.by_name: dict[str, Waiter] = {}
        self.in_order: list[Waiter] = []
        self.by_demand: dict[Demand, list[Waiter]] = {}
        self.by_job: dict[str, list[Waiter]] = {}

    def put(self, name: str, waiter: Waiter | None) -> None:
        """Replaces the lease's entry."""
        if old := self.by_name.pop(name, None):
            del self.in_order[bisect_left(self.in_order, old)]
            _remove(self.by_demand, old.demand, old)
            if old.job:
                _remove(self.by_job, old.job, old)
        if waiter:
            self.by_name[name] = waiter
            insort(self.in_order, waiter)
            insort(self.by_demand.setdefault(waiter.demand, []), waiter)
            if waiter.job:
                insort(self.by_job.setdefault(waiter.job, []), waiter)

    def position(self, name: str) -> int:
        return bisect_left(self.in_order, self.by_name[name]) + 1


def _remove(index: dict[K, list[Waiter]], key: K, waiter: Waiter) -> None:
    del index[key][bisect_left(index[key], waiter)]
    if not index[key]:
        del index[key]


def turns(
    queue: Queue, inventory: Inventory, ledger: Ledger, cooling: Collection[str]
) -> Iterator[tuple[str, Grant]]:
    """The leases to serve, in order. Book each and take it off the queue before the next.

    Of equal demands only the first is tried: if that one does not fit, neither do the rest.
    """
    again = True
    while again:
        again = False
        round = _Round(inventory, ledger, cooling)
        with_grants = queue.by_job.keys() & ledger.of_job.keys()
        heap = [twins[0] for twins in queue.by_demand.values()]
        heap += [waiter for job in with_grants for waiter in queue.by_job[job]]
        heapq.heapify(heap)
        tried = set()
        while heap and not again:
            waiter = heapq.heappop(heap)
            if waiter.name in tried:
                continue
            tried.add(waiter.name)
            if grant := round.attempt(waiter):
                yield waiter.name, grant
                again = waiter.job in queue.by_job  # its siblings may now share and go ahead
                if twins := queue.by_demand.get(waiter.demand):
                    heapq.heappush(heap, twins[0])


class _Round:
    def __init__(self, inventory: Inventory, ledger: Ledger, cooling: Collection[str]) -> None:
        self._all = Room(inventory, ledger, cooling)
        self._leftover = Room(inventory, ledger, cooling)
        self._passed: list[Waiter] = []
        self._considered = self._kept = 0

    def attempt(self, waiter: Waiter) -> Grant | None:
        if waiter.demand.fault():
            return None
        grant = None
        if room := self._room_for(waiter):
            try:
                grant = room.place(waiter.demand, waiter.job, hash(waiter.rank))
            except SearchTooLong:
                return None
        if not grant:
            self._passed.append(waiter)
        return grant

    def _room_for(self, waiter: Waiter) -> Room | None:
        # A job that already holds a grant may be what those ahead are waiting for.
        if not self._passed or waiter.job in self._all.ledger.of_job:
            return self._all
        if not self._all.could_hold(waiter.demand):
            return None
        # Worked out only now, because in a full system nobody is about to overtake.
        while self._considered < len(self._passed) and self._kept < FRONT:
            ahead = self._passed[self._considered]
            self._considered += 1
            self._kept += self._leftover.keep_for(ahead.demand, ahead.job)
        return self._leftover if self._leftover.could_hold(waiter.demand) else None
