"""The main decision: which waiters get a grant now, and in which order."""

import heapq
from collections.abc import Collection, Iterator

from watchbill_lease.decisions.grants import Grant, Holdings
from watchbill_lease.decisions.inventory import Inventory
from watchbill_lease.decisions.placement import FreeCapacity
from watchbill_lease.decisions.queue import FRONT, Queue, Waiter
from watchbill_lease.decisions.search import SearchTooLong


def turns(
    queue: Queue, inventory: Inventory, holdings: Holdings, cooling: Collection[str]
) -> Iterator[tuple[str, Grant]]:
    """The leases to serve, in order. Record each and take it off the queue before the next."""
    again = True
    while again:
        again = False
        round = _Round(inventory, holdings, cooling)
        # 1. Of equal demands take the first: if that one does not fit, neither do the rest.
        with_grants = queue.by_job.keys() & holdings.of_job.keys()
        heap = [twins[0] for twins in queue.by_demand.values()]
        heap += [waiter for job in with_grants for waiter in queue.by_job[job]]
        heapq.heapify(heap)
        tried = set()
        while heap and not again:
            # 2. Go by priority, and then by age.
            waiter = heapq.heappop(heap)
            if waiter.name in tried:
                continue
            tried.add(waiter.name)
            # 3. Place the lease in what is left when those ahead have had room kept for them.
            if grant := round.attempt(waiter):
                yield waiter.name, grant
                # 4. Start again if its job has more waiters, since they may now share and go ahead.
                again = waiter.job in queue.by_job
                if twins := queue.by_demand.get(waiter.demand):
                    heapq.heappush(heap, twins[0])


class _Round:
    def __init__(self, inventory: Inventory, holdings: Holdings, cooling: Collection[str]) -> None:
        self._all = FreeCapacity(inventory, holdings, cooling)
        self._leftover = FreeCapacity(inventory, holdings, cooling)
        self._passed: list[Waiter] = []
        self._considered = self._kept = 0

    def attempt(self, waiter: Waiter) -> Grant | None:
        if waiter.demand.problem():
            return None
        grant = None
        if free := self._room_for(waiter):
            try:
                grant = free.place(waiter.demand, waiter.job, hash(waiter.rank))
            except SearchTooLong:
                return None
        if not grant:
            self._passed.append(waiter)
        return grant

    def _room_for(self, waiter: Waiter) -> FreeCapacity | None:
        # A job that already holds a grant may be what those ahead are waiting for.
        if not self._passed or waiter.job in self._all.holdings.of_job:
            return self._all
        if not self._all.could_hold(waiter.demand):
            return None
        # Worked out only now, because in a full system nobody is about to overtake.
        while self._considered < len(self._passed) and self._kept < FRONT:
            ahead = self._passed[self._considered]
            self._considered += 1
            self._kept += self._leftover.keep_for(ahead.demand, ahead.job)
        return self._leftover if self._leftover.could_hold(waiter.demand) else None
