"""The queue of waiting leases."""

from bisect import bisect_left, insort
from typing import NamedTuple, TypeVar

from watchbill_lease.decisions.demand import Demand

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
