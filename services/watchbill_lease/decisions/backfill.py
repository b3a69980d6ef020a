"""How soon a waiter could start at the earliest. Until then, its room may go to shorter jobs."""

from bisect import bisect_left
from contextlib import suppress
from datetime import datetime

from watchbill_lease.decisions.capacity import FreeCapacity
from watchbill_lease.decisions.feasibility import Feasibility
from watchbill_lease.decisions.grants import Holdings
from watchbill_lease.decisions.placement import Request, place
from watchbill_lease.decisions.search import SearchTooLong


class Timeline:
    """Every doubt makes a start earlier: a holder with no end may go now, and a Pool may open."""

    def __init__(self, holdings: Holdings, feasibility: Feasibility, at: datetime) -> None:
        self._empty, self._at = feasibility.all_open, at
        self._timed = list(holdings.timed.values())
        self._moments = [at, *sorted({end for end, _ in self._timed if end > at})]
        self._free: dict[datetime, FreeCapacity] = {}
        self._waits: dict[Request, float] = {}

    def seconds_until(self, request: Request) -> float:
        if request not in self._waits:
            moments = self._moments
            first = bisect_left(moments, True, key=lambda it: self._may_fit(request, it))
            start = moments[first] if first < len(moments) else self._at
            self._waits[request] = (start - self._at).total_seconds()
        return self._waits[request]

    def _may_fit(self, request: Request, moment: datetime) -> bool:
        if moment not in self._free:
            self._free[moment] = self._empty.less(it for end, it in self._timed if end > moment)
        with suppress(SearchTooLong):
            return bool(place(self._free[moment], request))
        return True
