"""Runs each Canary on its schedule: one task each, so that its runs never overlap."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from prometheus_client import Histogram

from k8score import Cron, Error, Schedule, parse_schedule
from watchbill_canary.api import Canary
from watchbill_canary.decisions import steps as plan
from watchbill_canary.decisions.state import CanaryState, Ledger
from watchbill_canary.decisions.steps import Step
from watchbill_canary.decisions.timing import Pacer
from watchbill_canary.probe.context import Runtime
from watchbill_canary.probe.lookups import Throttled
from watchbill_canary.probe.results import Identity, Result
from watchbill_canary.running import runner, transforms
from watchbill_canary.scheduling.entry import Job
from watchbill_canary.scheduling.status_queue import Statuses

log = logging.getLogger(__name__)

_RECOVERY_SECONDS = 60
_EARLY_STATUS_SECONDS = 5  # how long a new failure waits for the rest of a slow run
_LONGEST_SLEEP = 60  # cron follows the wall clock, which may be set meanwhile
_LATENESS = Histogram(
    "watchbill_canary_lateness_seconds",
    "How long after it was due a run started",
    buckets=(0.01, 0.1, 1, 5, 30),
)


class Scheduler:
    def __init__(self, runtime: Runtime, ledger: Ledger) -> None:
        self.jobs: dict[str, Job] = {}
        self.hooked: dict[str, set[Job]] = {}
        """By the name of their webhook."""
        self.statuses = Statuses()
        self.recall: Callable[[CanaryState], Awaitable[float | None]] | None = None
        self.started = asyncio.Event()
        self._runtime, self._ledger = runtime, ledger
        self._tasks = asyncio.TaskGroup()
        self._pacer = Pacer(with_jitter=runtime.policy.jitter)

    async def run(self) -> None:
        """Owns the tasks. When it is cancelled, runs under way clean up and record nothing."""
        async with self._tasks:
            self.started.set()
            await self.statuses.run()

    def follow(self, canary: Canary, depth: int = 0, root: str = "") -> Job:
        """Starts a Canary, or restarts it if its spec has changed. Else its timer is left alone."""
        job = self.jobs.get(uid := canary.metadata.uid)
        old = job.canary if job else None
        restart = not old or _version(old) != _version(canary)
        if job and old and not restart and old.metadata.labels == canary.metadata.labels:
            job.state.canary = canary
            return job
        try:
            steps, problem = plan.steps(canary), plan.problem(canary)
        except ValueError as error:
            steps, problem = plan.listed(canary), str(error)
        if job:
            self._unhook(job)
        state = self._ledger.follow(canary, _listed(canary, steps, problem), root)
        if not job:
            last_run = self._ledger.restore(state, steps)
            job = self.jobs[uid] = Job(state, [], depth, last_run=last_run)
        for name in canary.webhook_names():
            self.hooked.setdefault(name, set()).add(job)
        kept = {step.check.id for step in steps}
        removed = [step for step in job.steps if step.check.id not in kept and step.kind.cleanup]
        for id in {step.check.id for step in job.steps} - kept:
            self._runtime.evaluator.forget(id)
        job.steps = steps
        if restart:
            for id in [id for id in job.children if id not in kept or canary.paused or problem]:
                self._adopt(job, id, [])
            self._cancel(job)
            if old and removed:
                job.leftovers.append((old, removed))
            life = self._contained(job, problem, edited=bool(old))
            job.task = self._tasks.create_task(life)
        return job

    def request_run(self, job: Job, name: str) -> None:
        """One extra run for each new name. `job.served` takes the name when that has ended."""
        job.requested = name
        job.wake()

    def job_of(self, check_id: str) -> Job | None:
        jobs = self.jobs.values()
        return next(
            (j for j in jobs if check_id in j.state.checks or check_id in j.state.order), None
        )

    async def run_check(self, job: Job, id: str) -> Result | None:
        """Runs one check now, after those that it depends on. None if that gave no result."""
        await self._recall(job)
        async with job.turn:
            canary, found = job.canary, None
            check = job.state.checks.get(id)
            steps = plan.needed_for(job.steps, (check and check.identity.parent) or id)
            if canary.spec.result_mode == "junit":
                steps = job.steps
            if runner.whole_canary(canary, "canary").id in job.state.order:
                return None
            async for result in runner.run(self._runtime, canary, steps):
                if self.jobs.get(canary.metadata.uid) is job and job.canary.spec == canary.spec:
                    self._record(job, result)
                    found = next((r for r in result.with_generated() if r.check.id == id), found)
            if found:
                self.statuses.publish(job, force=True)
            return found

    async def receive(self, job: Job, step: Step, request: dict[str, Any] | None) -> Result:
        await self._recall(job)
        canary = job.canary
        result = await runner.receive(self._runtime, canary, step, request)
        if self.jobs.get(canary.metadata.uid) is job and step.check.id in job.state.order:
            self._record(job, result, pushed=True)
            if request is not None:
                self.statuses.publish(job)
        return result

    async def stop(self, uid: str) -> None:
        """Returns when the Canary's run has ended and its series are gone."""
        if job := self.jobs.get(uid):
            await self._ended(job, self._unlist(job))

    async def hand_over(self, uid: str) -> None:
        """Stops a Canary that goes on elsewhere, so its history and its objects stay."""
        if job := self.jobs.get(uid):
            for each in self._unlist(job, retire=False):
                await self._ended(each, [each])

    async def discard(self, uid: str) -> None:
        """Stops a Canary that has no finalizer, and tries once to clean up after it."""
        if job := self.jobs.get(uid):
            await self._ended(None, self._unlist(job))

    async def clean_up(self, canary: Canary, steps: list[Step]) -> None:
        """Removes what the checks keep between runs. Raises Error if a later try may do better."""
        for step in steps:
            await runner.clean_up(self._runtime, canary, step)

    def _cancel(self, job: Job) -> None:
        self.statuses.withdraw(job)
        if job.task:
            job.task.cancel()

    def _unhook(self, job: Job) -> None:
        for name in self.hooked.keys() & job.canary.webhook_names():
            self.hooked[name].discard(job)
            if not self.hooked[name]:
                del self.hooked[name]

    def _unlist(self, job: Job, *, retire: bool = True) -> list[Job]:
        """The job and its descendants, all cancelled."""
        self.jobs.pop(job.canary.metadata.uid, None)
        self._unhook(job)
        self._ledger.drop(job.canary.metadata.uid, retire=retire)
        self._cancel(job)
        for step in job.steps:
            self._runtime.evaluator.forget(step.check.id)
        children = [child for group in job.children.values() for child in group.values()]
        return [job, *(each for child in children for each in self._unlist(child, retire=retire))]

    async def _ended(self, keep: Job | None, jobs: list[Job]) -> None:
        for job in jobs:
            async with job.turn:
                for leftovers in job.leftovers:
                    await self._try_clean_up(*leftovers)
                if job is not keep:  # a generated Canary has no finalizer to do it
                    await self._try_clean_up(job.canary, job.steps)

    async def _try_clean_up(self, canary: Canary, steps: list[Step]) -> None:
        try:
            await self.clean_up(canary, steps)
        except Error as error:
            log.warning("%s: %s", canary.key, error)

    async def _recall(self, job: Job) -> None:
        if job.recalled or not self.recall:
            return
        async with job.turn:
            if not job.recalled:
                stored, job.recalled = await self.recall(job.state), True
                # An object whose status is not current must run, to get one.
                if stored and (job.last_run or not job.canary.metadata.resource_version):
                    job.last_run = max(stored, job.last_run or 0)

    async def _contained(self, job: Job, problem: str, *, edited: bool) -> None:
        """A fault of ours that one Canary meets must neither end the others nor leave it Passed."""
        while True:
            try:
                await self._recall(job)
                last_run = None if edited else job.last_run
                await self._clear_leftovers(job)
                if job.canary.paused or problem:
                    return self._stand_still(job, problem)
                when = await self._begin(job, last_run)
                return await self._tick(job, when, last_run, edited=edited)
            except Exception as error:
                # Its text may hold a secret, and the run's redactor is gone.
                where = "".join(traceback.format_tb(error.__traceback__))
                log.error("%s: %s at\n%s", job.canary.key, type(error).__name__, where)
                for check in _listed(job.canary, job.steps, problem):
                    result = Result(check, time.time(), duration=0, internal=True)
                    result.fail(f"internal error: {type(error).__name__}")
                    self._record(job, result)
                self.statuses.publish(job, force=True)
            await asyncio.sleep(_RECOVERY_SECONDS)
            job.recalled = edited = True

    async def _clear_leftovers(self, job: Job) -> None:
        async with job.turn:  # the last task's run may still be cleaning up
            while job.leftovers:
                await self._try_clean_up(*job.leftovers[0])
                del job.leftovers[0]

    def _stand_still(self, job: Job, problem: str) -> None:
        if job.canary.paused:
            return self.statuses.keep(job)
        result = Result(runner.whole_canary(job.canary, "canary"), time.time(), duration=0)
        result.invalidate(problem)
        self._record(job, result)
        return self.statuses.publish(job, force=True)

    async def _begin(self, job: Job, last_run: float | None) -> Schedule | None:
        """Says what is known before any run, and gives the schedule if there is anything to run."""
        for step in job.steps:
            if step.kind.single and (last_run is None or step.check.id not in job.state.checks):
                with suppress(Throttled):
                    await self.receive(job, step, None)
        when = parse_schedule(job.canary.spec.schedule, job.canary.spec.interval)
        if all(step.kind.single for step in job.steps):
            when = None
            if last_run is None or job.state.changed:
                self.statuses.publish(job, force=True)
        elif (when is None or last_run is not None) and job.state.changed:
            self.statuses.publish(job)
        elif when is None:
            self.statuses.keep(job)
        return when

    async def _tick(
        self, job: Job, when: Schedule | None, last_run: float | None, *, edited: bool
    ) -> None:
        """Lasts as long as the spec, so a Canary in a variable here would be a second copy."""
        pacer, uid = self._pacer, job.canary.metadata.uid
        clock = time.time if isinstance(when, Cron) else time.monotonic
        wait = pacer.first_wait(when, uid, last_run, checks=0 if edited else len(job.steps))
        due = anchor = clock() + wait
        first = True
        while True:
            while (left := due - clock()) > 0.001 and job.requested == job.served:
                await job.sleep(min(left, _LONGEST_SLEEP) if isinstance(when, Cron) else left)
            await pacer.admitted()
            if (late := clock() - due) > -0.001:
                _LATENESS.observe(max(late, 0))
            async with job.turn:
                await self._run(job, force_status=first)
            first = False
            if when and due - clock() <= 0.001:  # else that was an extra run
                tick = when.after(max(clock(), due), anchor)
                due = pacer.due(when, tick, uid)

    async def _run(self, job: Job, *, force_status: bool) -> None:
        requested, early, recorded = job.requested, None, False
        try:
            async for result in runner.run(self._runtime, job.canary, job.steps):
                self._record(job, result)
                recorded = True
                if (
                    job.state.changed
                    and not early
                    and not all(r.passed for r in result.with_generated())
                ):
                    loop = asyncio.get_running_loop()
                    early = loop.call_later(_EARLY_STATUS_SECONDS, self.statuses.publish, job)
        finally:
            if early:
                early.cancel()
        extra = job.served != requested
        job.served = job.requested and requested  # unless the request was withdrawn meanwhile
        if recorded or extra:
            self.statuses.publish(job, force=force_status or extra)

    def _record(self, job: Job, result: Result, *, pushed: bool = False) -> None:
        if refusal := transforms.too_many_children(result, job.depth):
            result.invalidate(refusal)
        elif result.children is not None:
            self._adopt(job, result.check.id, result.children, keep_others=pushed)
        self._ledger.record(job.state, result, pushed=pushed)

    def _adopt(
        self, job: Job, check: str, wanted: list[Canary], *, keep_others: bool = False
    ) -> None:
        old = job.children.pop(check, {})
        new = {c.metadata.uid: self.follow(c, job.depth + 1, job.state.root) for c in wanted}
        if keep_others:  # the most recent, so that a caller cannot pile them up without end
            new = dict([*old.items(), *new.items()][-transforms.MAX_CHILDREN[0] :])
        for uid in old.keys() - new.keys():
            self._tasks.create_task(self._ended(None, self._unlist(old[uid])))
        if new:
            job.children[check] = new


def _version(canary: Canary) -> tuple[object, ...]:
    return canary.metadata.generation, canary.paused, canary.spec


def _listed(canary: Canary, steps: list[Step], problem: str) -> list[Identity]:
    if problem:
        return [runner.whole_canary(canary, "canary")]
    if canary.spec.result_mode == "junit":
        return [runner.whole_canary(canary, "junit"), *(s.check for s in steps if s.kind.single)]
    return [step.check for step in steps]
