"""The order between accounts: by priority, then by the smallest dominant share, then by age."""

import heapq
from collections.abc import Iterable, Iterator, Sequence

from watchbill_lease.decisions.accounts import Accounts
from watchbill_lease.decisions.amounts import Amounts
from watchbill_lease.decisions.queue import CiJob, Queue

PATIENCE = 20
"""After this many grants to other accounts, the oldest job goes first whatever its share."""


class Lineup:
    """Gives the jobs in their turn. With one account, that is by priority and age."""

    def __init__(self, jobs: Iterable[CiJob], accounts: Accounts, total: Sequence[int]) -> None:
        self._accounts, self._total = accounts, total
        self._jobs: dict[str, list[CiJob]] = {}
        self._heads: list[tuple[int, float, CiJob]] = []
        for job in jobs:
            self._jobs.setdefault(job.account, []).append(job)
        for account, own in self._jobs.items():
            heapq.heapify(own)
            self.resume(account)

    def next(self) -> CiJob | None:
        """Its account sits out until `resume`, since a grant would change its share."""
        return heapq.heappop(self._heads)[2] if self._heads else None

    def add(self, job: CiJob) -> None:
        """Only while its account sits out."""
        heapq.heappush(self._jobs[job.account], job)

    def resume(self, account: str, held: Amounts | None = None) -> None:
        if own := self._jobs[account]:
            job, several = heapq.heappop(own), len(self._jobs) > 1
            share = self._accounts.dominant_share(account, self._total, held) if several else 0
            heapq.heappush(self._heads, (job.rank[0], share, job))


def expected_order(queue: Queue, accounts: Accounts, total: Sequence[int]) -> Iterator[CiJob]:
    """The order in which the jobs would be served if there were room, and nothing were released.

    Those that their limits would stop come last.
    """
    lineup, held, stopped = Lineup(queue.jobs.values(), accounts, total), dict[str, Amounts](), []
    while job := lineup.next():
        account = job.account
        before = held.get(account) or accounts.held(account)
        if job.least.exceeding(accounts.terms(account).limits.less(before)):
            stopped.append(job)
        else:
            yield job
        held[account] = before.plus(job.least)
        lineup.resume(account, held[account])
    yield from stopped
