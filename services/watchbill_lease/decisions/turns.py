"""The main decision: which jobs get their grants now, and in which order."""

import heapq
import math
from collections.abc import Generator, Iterator
from functools import cached_property

from watchbill_lease.decisions.capacity import FreeCapacity
from watchbill_lease.decisions.feasibility import Feasibility
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.growth import Growth, leaves_room_to_grow
from watchbill_lease.decisions.queue import FRONT, CiJob, Queue
from watchbill_lease.decisions.search import SearchTooLong

Turn = tuple[CiJob, list[Grant]]


class Round:
    """One pass over the queue. Each None that it yields is a moment at which it may be paused."""

    def __init__(
        self, queue: Queue, free: FreeCapacity, feasibility: Feasibility, growth: Growth, now: float
    ) -> None:
        self.deferred: set[str] = set()
        """The jobs that wait only for time to pass."""
        self._queue, self._feasibility, self._growth, self._now = queue, feasibility, growth, now
        self._holdings = free.holdings
        self._for_holders = self._for_newcomers = free
        self._passed: list[CiJob] = []
        self._considered = self._kept = 0
        self._holders_go_first = False
        self._no_room_to_grow: set[bool] = set()
        """For whom that has been found: all jobs (False), or those with no main lease (True)."""

    def turns(self) -> Iterator[Turn | None]:
        """The jobs to serve. Record each one's grants and take it off the queue before the next."""
        queue = self._queue
        # 1. Go by priority, then by age. Of equal requests, only the first can be next.
        heap = [equals[0] for equals in queue.by_request.values()]
        heapq.heapify(heap)
        while heap:
            job = heapq.heappop(heap)
            # 2. Keep room for the jobs ahead that did not fit, so that none of them starves.
            free = yield from self._left_for(job)
            # 3. Place all the job's waiting leases in the rest, or none.
            try:
                grants = free and self._feasibility.place(free, job.request, offset=hash(job.rank))
            except SearchTooLong:
                yield None
                continue
            # 4. Wait if leases that are yet to come could turn these grants into a deadlock.
            if grants and job.may_grow and self._is_too_early(job, grants):
                self.deferred.add(job.key)
                grants = None
            if not grants:
                self._passed.append(job)
                yield None
                continue
            # 5. Serve it, and let the next job with the same request take its place.
            yield job, grants
            if equals := queue.by_request.get(job.request):
                heapq.heappush(heap, equals[0])

    def _left_for(self, job: CiJob) -> Generator[None, None, FreeCapacity | None]:
        # Room is kept only when it matters, because in a full system nobody is about to overtake.
        while self._considered < len(self._passed) and self._kept < FRONT:
            if not (
                job.request.held or all(map(self._for_holders.could_hold, job.request.demands))
            ):
                return None
            self._keep_room_for(self._passed[self._considered])
            self._considered += 1
            yield None
        return self._for_holders if job.request.held else self._for_newcomers

    def _keep_room_for(self, job: CiJob) -> None:
        """Keeps what the job needs where it is nearest to fitting, if it ever can fit.

        Later jobs get only what is left over there. So its shortfall never grows, it is served once
        today's holders have gone, and other pools work on meanwhile.
        """
        feasibility, request, near = self._feasibility, job.request, self._for_newcomers
        grants = feasibility.try_place(self._certain, request, near=near)
        # Holders overtake only a job that waits for them to finish, and those that wait behind it.
        if not grants and self._unfinished:
            grants = feasibility.try_place(feasibility.empty.less(request.held), request, near=near)
            self._holders_go_first |= bool(grants)
        elif job.key in self.deferred and (request.held or self._to_finish_first(job)):
            self._holders_go_first = True
        elif grants and (request.held or not self._holders_go_first):
            self._for_holders = self._for_holders.less(grants)
        if grants:
            self._for_newcomers = near.less(grants)
            self._kept += 1

    def _is_too_early(self, job: CiJob, grants: list[Grant]) -> bool:
        growth, holdings, now = self._growth, self._holdings, self._now
        partly_served = self._queue.partly_served
        if growth.is_gathering(job, now):
            return True
        if growth.waits_for_its_window(job, holdings, partly_served, now):
            return True
        for no_main_lease in (False,) if job.request.has_main_lease else (False, True):
            # If later jobs could go ahead, those served lately would never run out.
            if no_main_lease in self._no_room_to_grow and not job.request.held:
                return True
            growing = growth.lately_served(holdings, now, no_main_lease=no_main_lease) - {job.key}
            if growing or self._to_finish_first(job):
                others = [holdings.held_by(key) for key in {*growing, *partly_served} - {job.key}]
                if not leaves_room_to_grow(self._feasibility, job, grants, others):
                    self._no_room_to_grow.add(no_main_lease)
                    return True
        return False

    def _to_finish_first(self, job: CiJob) -> bool:
        """Whether a partly served job, of no lower priority than this newcomer, can go on."""
        return not job.request.held and self._best_unfinished <= job.rank[0]

    @cached_property
    def _unfinished(self) -> list[CiJob]:
        return sorted(self._queue.jobs[key] for key in self._queue.partly_served)

    @cached_property
    def _certain(self) -> FreeCapacity:
        """What is sure to become free: all but what partly served jobs hold."""
        held = [grant for job in self._unfinished for grant in job.request.held]
        return self._feasibility.empty.less(held) if held else self._feasibility.empty

    @cached_property
    def _best_unfinished(self) -> float:
        """The negated priority of the first partly served job that can go on, as in a rank."""
        for job in self._unfinished[:FRONT]:
            if job.ready and self._feasibility.try_place(self._certain, job.request):
                return job.rank[0]
        return math.inf
