"""The queue. Its unit is the job, whose waiting leases stand together and are served together."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Set
from itertools import islice
from typing import NamedTuple

from watchbill_lease.decisions.accounts import Accounts
from watchbill_lease.decisions.amounts import Amounts, least_for
from watchbill_lease.decisions.demand import LARGEST_JOB, UNKNOWN_SIZE, Demand
from watchbill_lease.decisions.grants import Holdings
from watchbill_lease.decisions.placement import Request

FRONT = 20
"""How many waiters have their status kept current, and how many jobs may have room kept."""

Rank = tuple[int, int, int]
"""Lowest first: the negated priority, the second of creation, the order within that second."""


class Waiter(NamedTuple):
    rank: Rank
    name: str
    demand: Demand
    job: str
    """The job's key. A lease with no job label is a job of its own."""
    restored: bool = False
    """It came from a backup, and the rest of that backup may still be on its way."""
    set_aside: bool = False
    """It cannot be written just now."""
    account: str = ""
    """The one that its own labels select. Its job's may be another."""


class CiJob(NamedTuple):
    """The waiting leases of one job."""

    rank: Rank
    key: str
    waiters: tuple[Waiter, ...]
    request: Request
    missing: int
    """How many more leases it has announced. It is not served before they are here."""
    account: str
    least: Amounts
    """What its account would be charged."""

    @property
    def may_grow(self) -> bool:
        """Whether it has left open how many leases it will have."""
        return all(demand.job_size == UNKNOWN_SIZE for demand in self.request.demands)

    @property
    def ready(self) -> bool:
        return not (self.missing or any(it.restored or it.set_aside for it in self.waiters))


class Queue:
    def __init__(self, holdings: Holdings, accounts: Accounts) -> None:
        self.by_name: dict[str, Waiter] = {}
        self.jobs: dict[str, CiJob] = {}
        self.by_request: dict[tuple[str, Request], list[CiJob]] = {}
        """The jobs that are ready, in order, by their account and their request."""
        self.overtakes = 0
        """The grants that have gone to other accounts, while the oldest job has waited."""
        self._holdings, self._accounts = holdings, accounts
        self._shown: dict[str, int] | None = None
        self._places: list[tuple[Rank, str, Waiter]] = []

    @property
    def partly_served(self) -> Set[str]:
        """The jobs that hold something and wait for more. Only they can be in a deadlock."""
        return self.jobs.keys() & self._holdings.of_job.keys()

    def in_order(self, start: int = 0, stop: int | None = None) -> list[Waiter]:
        if self._shown is not None:
            return [self.by_name[name] for name in islice(self._shown, start, stop)]
        return [waiter for _, _, waiter in self._places[start:stop]]

    def show_in_order(self, jobs: Iterable[CiJob] | None) -> None:
        """Sets the positions, where Shares make them differ from the ranks. Newcomers go last."""
        names = (waiter.name for job in jobs or () for waiter in job.waiters)
        self._shown = None if jobs is None else {name: n for n, name in enumerate(names, 1)}

    def job_of(self, name: str) -> CiJob:
        return self.jobs[self.by_name[name].job]

    def demand_of(self, name: str) -> Demand:
        """With the duration that its account allows."""
        demand, terms = self.by_name[name].demand, self._accounts.terms(self.job_of(name).account)
        return demand._replace(duration=terms.duration(demand.duration))

    def position(self, name: str) -> int:
        if self._shown is not None:
            return self._shown[name]
        job = self.job_of(name)
        return bisect_left(self._places, (job.rank, job.key, self.by_name[name])) + 1

    def put(self, name: str, waiter: Waiter | None) -> None:
        """Replaces the lease's entry."""
        if self._shown is not None and waiter:
            self._shown.setdefault(name, len(self._shown) + 1)
        elif self._shown:
            self._shown.pop(name, None)
        if old := self.by_name.pop(name, None):
            self._set(old.job, [it for it in self.jobs[old.job].waiters if it.name != name])
        if waiter:
            self.by_name[name] = waiter
            job = self.jobs.get(waiter.job)
            self._set(waiter.job, [*(job.waiters if job else ()), waiter])

    def refresh(self, key: str) -> None:
        """Call it when what the job holds has changed, or the Shares have."""
        if job := self.jobs.get(key):
            self._set(key, list(job.waiters))

    def _set(self, key: str, waiters: list[Waiter]) -> None:
        if old := self.jobs.pop(key, None):
            first = bisect_left(self._places, (old.rank, key))
            del self._places[first : first + len(old.waiters)]
            if old.ready:
                equals = self.by_request[old.account, old.request]
                del equals[bisect_left(equals, (old.rank, key))]
                if not equals:
                    del self.by_request[old.account, old.request]
        if waiters:
            job = self.jobs[key] = self._job(key, tuple(sorted(waiters)))
            first = bisect_left(self._places, (job.rank, key))
            self._places[first:first] = [(job.rank, key, waiter) for waiter in job.waiters]
            if job.ready:
                insort(self.by_request.setdefault((job.account, job.request), []), job)

    def _job(self, key: str, waiters: tuple[Waiter, ...]) -> CiJob:
        """A job has the highest priority of its waiting leases, and the age of the oldest."""
        held = self._holdings.held_by(key)
        account = self._accounts.first_of(
            [it.account for it in held] + [it.account for it in waiters]
        )
        terms = self._accounts.terms(account)
        rank = (-terms.priority(-waiters[0].rank[0]), *min(waiter.rank[1:] for waiter in waiters))
        demands = tuple(waiter.demand for waiter in waiters[:LARGEST_JOB])
        if terms.max_duration:
            demands = tuple(it._replace(duration=terms.duration(it.duration)) for it in demands)
        missing = 0 if held else max(max(it.job_size for it in demands) - len(waiters), 0)
        least = least_for(demands, held)
        return CiJob(rank, key, waiters, Request(demands, held), missing, account, least)
