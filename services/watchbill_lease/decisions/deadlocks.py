"""Finds the jobs that would wait for ever, even if every other job finished."""

from collections.abc import Generator

from watchbill_lease.decisions.accounts import Accounts
from watchbill_lease.decisions.amounts import amounts_of
from watchbill_lease.decisions.feasibility import Feasibility
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.placement import Request
from watchbill_lease.decisions.queue import CiJob, Queue
from watchbill_lease.decisions.search import SearchTooLong


def deadlocked(
    queue: Queue, feasibility: Feasibility, accounts: Accounts
) -> Generator[None, None, list[CiJob]]:
    """Returns them oldest first. Each None that it yields is a moment at which it may be paused.

    It lets partly served jobs finish, one after the other, until none of the rest can.
    """
    stuck = {key: queue.jobs[key] for key in queue.partly_served}
    while stuck:
        before = len(stuck)
        free = feasibility.all_open.less(it for job in stuck.values() for it in job.request.held)
        of_account: dict[str, list[Grant]] = {}
        for job in stuck.values():
            of_account.setdefault(job.account, []).extend(job.request.held)
        headroom = {
            account: accounts.terms(account).limits.less(amounts_of(held))
            for account, held in of_account.items()
        }
        for job in [it for it in stuck.values() if not it.least.exceeding(headroom[it.account])]:
            try:
                if feasibility.place(free, job.request):
                    del stuck[job.key]
            except SearchTooLong:
                del stuck[job.key]  # not known to be stuck
            yield None
        if len(stuck) == before:
            break
    found = []
    for job in sorted(stuck.values()):
        # A request that could not fit even into the empty inventory has a reason of its own.
        if feasibility.fits(Request(job.request.demands)) and not never_within(job, accounts):
            found.append(job)
        yield None
    return found


def never_within(job: CiJob, accounts: Accounts) -> str:
    """The resource of which the job alone needs more than its account may hold."""
    whole = job.least.plus(amounts_of(job.request.held))
    return whole.exceeding(accounts.terms(job.account).limits)
