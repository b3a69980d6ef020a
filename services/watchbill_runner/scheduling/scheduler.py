"""Keeps the Canaries that run here, gives each a task, and records the results of their runs."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from typing import Any

from probing.probe import Result, Runtime
from probing.running import plan, runner, transforms
from probing.running.plan import Step
from probing.running.spec import Runnable
from watchbill_runner.api import Canary
from watchbill_runner.decisions.check_state import CanaryState
from watchbill_runner.decisions.state import States
from watchbill_runner.scheduling import cleanup, overtaking
from watchbill_runner.scheduling.clock import Clock
from watchbill_runner.scheduling.entry import Entry, listed_checks
from watchbill_runner.scheduling.site import Site
from watchbill_runner.scheduling.status_queue import StatusQueue
from watchbill_runner.scheduling.ticker import LONGEST_SLEEP, Ticker

log = logging.getLogger(__name__)

_EARLY_STATUS_SECONDS = 5  # how long a new failure waits for the rest of a slow run
_REVIEW_SECONDS = 1


Restore = Callable[[CanaryState], Awaitable[float | None]]
"""Fills a state from the history, and gives the time of the last run of its spec."""


class Scheduler:
    def __init__(
        self,
        runtime: Runtime,
        states: States,
        restore: Restore | None = None,
        site: Site | None = None,
    ) -> None:
        self.entries: dict[str, Entry] = {}
        self.hooked: dict[str, set[Entry]] = {}
        """The entries that have a webhook, by its name."""
        self.statuses = StatusQueue(self.entries)
        self.started = asyncio.Event()
        self.clock = Clock(self._follow_clock)
        self._runtime, self._states, self._from_history = runtime, states, restore
        self._site = site or Site()
        self._tasks = asyncio.TaskGroup()
        self._ticker = Ticker(
            runtime, states, self.statuses, self.clock, self.restore, self._run, self._record
        )

    async def run(self) -> None:
        """Owns the tasks. When it is cancelled, runs under way clean up and record nothing."""
        async with self._tasks:
            self.started.set()
            self._tasks.create_task(self.statuses.run())
            while True:
                await asyncio.sleep(_REVIEW_SECONDS)
                self.review(self.clock.now())

    def review(self, now: float) -> None:
        """Publishes the states that have changed because no result came."""
        for changed in self._site.review(now):
            self.statuses.publish(changed)
        for uid, state in [it for it in self._states.canaries.items() if it[1].review_at <= now]:
            if self._states.review(state, now) and (entry := self.entries.get(uid)):
                self.statuses.publish(entry)

    def _follow_clock(self, before: float, now: float) -> None:
        log.warning("the clock has jumped by %+.0f s", now - before)
        self._states.follow_clock(before, now)
        for entry in self.entries.values():
            entry.state.changed = True  # the times in its status are those of the old clock
            entry.clock_went_back |= now < before - LONGEST_SLEEP
            entry.wake()

    def follow(self, canary: Canary, depth: int = 0, root: str = "") -> Entry:
        """Starts a Canary, or restarts it if its spec has changed. Else its timer is left alone."""
        entry = self.entries.get(uid := canary.metadata.uid)
        old = entry.canary if entry else None
        restart = not old or _version(old) != _version(canary)
        if entry and old and not restart and old.metadata.labels == canary.metadata.labels:
            entry.state.canary = canary
            return entry
        try:
            steps, problem = plan.steps(canary, self._site.name), plan.problem(canary)
        except ValueError as error:
            steps, problem = plan.listed(canary), str(error)
        problem = problem or self._site.problem(canary, generated=depth > 0)
        if entry:
            self._unhook(entry)
        listed = listed_checks(canary, steps, problem)
        state = self._states.follow(canary, listed, self.clock.now(), root)
        if not entry:
            last_run = self._states.restore_from_status(state, steps, self.clock.now())
            entry = self.entries[uid] = Entry(state, [], depth, last_run=last_run)
        for name in canary.webhook_names():
            self.hooked.setdefault(name, set()).add(entry)
        kept = {step.check.id for step in steps}
        removed = [step for step in entry.steps if step.check.id not in kept and step.kind.cleanup]
        for id in {step.check.id for step in entry.steps} - kept:
            self._runtime.evaluator.forget(id)
        entry.steps, entry.problem = steps, problem
        self._site.follow(entry)
        if restart:
            for id in [id for id in entry.children if id not in kept or canary.paused or problem]:
                self._adopt(entry, id, [])
            self._cancel(entry)
            state.review_at = math.inf  # until its task knows whether a run is about to start
            if old and removed:
                entry.leftovers.append((old, removed))
            entry.task = self._tasks.create_task(self._ticker.serve(entry, edited=bool(old)))
        return entry

    def request_run(self, entry: Entry, name: str) -> None:
        """One extra run for each new name. `entry.served` takes the name when that has ended."""
        entry.requested = name
        entry.wake()

    def entry_of(self, check_id: str) -> Entry | None:
        entries = self.entries.values()
        return next(
            (j for j in entries if check_id in j.state.checks or check_id in j.state.listed), None
        )

    async def run_check(self, entry: Entry, id: str) -> Result | None:
        """Runs one check now, after those that it depends on. None if that gave no result."""
        await self.restore(entry)
        async with entry.turn:
            canary, found = entry.canary, None
            check = entry.state.checks.get(id)
            steps = plan.needed_for(entry.steps, (check and check.identity.parent) or id)
            if canary.spec.result_mode == "junit":
                steps = entry.steps
            if entry.problem or not self._runs_here(canary):
                return None
            async for result in runner.run(self._runtime, canary, steps):
                if (
                    self.entries.get(canary.metadata.uid) is entry
                    and entry.canary.spec == canary.spec
                ):
                    self._record(entry, result)
                    found = next((r for r in result.with_generated() if r.check.id == id), found)
            if found:
                self.statuses.publish(entry, force=True)
            return found

    async def receive(self, entry: Entry, step: Step, request: dict[str, Any]) -> Result:
        await self.restore(entry)
        canary, check = entry.canary, entry.state.checks.get(step.check.id)
        if check and check.job_started:
            request["elapsedMillis"] = (self.clock.now() - check.job_started) * 1000
        result = await runner.receive(self._runtime, canary, step, request)
        if self.entries.get(canary.metadata.uid) is entry and step.check.id in entry.state.listed:
            self._record(entry, result, pushed=True)
            self.statuses.publish(entry)
        return result

    async def start_job(self, entry: Entry, step: Step) -> None:
        await self.restore(entry)
        if step.check.id in entry.state.listed:
            self._states.start_job(entry.state, step.check.id, self.clock.now())

    async def stop(self, uid: str) -> None:
        """Returns when the Canary's run has ended and its series are gone."""
        if entry := self.entries.get(uid):
            await cleanup.after_end(self._runtime, self._unlist(entry), keep=entry)

    async def hand_over(self, uid: str) -> None:
        """Stops a Canary that goes on elsewhere, so its history and its objects stay."""
        if entry := self.entries.get(uid):
            for each in self._unlist(entry, retire=False):
                await cleanup.after_end(self._runtime, [each], keep=each)

    async def discard(self, uid: str) -> None:
        """Stops a Canary that has no finalizer, and tries once to clean up after it."""
        if entry := self.entries.get(uid):
            await cleanup.after_end(self._runtime, self._unlist(entry))

    async def clean_up(self, canary: Canary, steps: list[Step]) -> None:
        """Removes what the checks keep between runs. Raises Error if a later try may do better."""
        await cleanup.remove(self._runtime, canary, steps)

    def _cancel(self, entry: Entry) -> None:
        self.statuses.withdraw(entry)
        if entry.task:
            entry.task.cancel()

    def _unhook(self, entry: Entry) -> None:
        for name in self.hooked.keys() & entry.canary.webhook_names():
            self.hooked[name].discard(entry)
            if not self.hooked[name]:
                del self.hooked[name]

    def _unlist(self, entry: Entry, *, retire: bool = True) -> list[Entry]:
        """The entry and its descendants, all cancelled."""
        self.entries.pop(entry.canary.metadata.uid, None)
        self._unhook(entry)
        self._site.drop(entry)
        self._states.drop(entry.canary.metadata.uid, self.clock.now(), retire=retire)
        self._cancel(entry)
        for step in entry.steps:
            self._runtime.evaluator.forget(step.check.id)
        children = [child for group in entry.children.values() for child in group.values()]
        return [entry, *(each for child in children for each in self._unlist(child, retire=retire))]

    async def restore(self, entry: Entry) -> None:
        if entry.restored or not self._from_history:
            return
        async with entry.turn:
            if not entry.restored:
                stored, entry.restored = await self._from_history(entry.state), True
                # An object whose status is not current must run, to get one.
                if stored and (entry.last_run or not entry.canary.stored):
                    entry.last_run = max(stored, entry.last_run or 0)

    async def _run(self, entry: Entry, *, force_status: bool) -> None:
        requested, recorded = entry.requested, False
        soon: asyncio.TimerHandle | None = None

        def publish() -> None:
            nonlocal soon
            soon = None
            self.statuses.publish(entry)

        def record(result: Result) -> None:
            nonlocal recorded, soon
            self._record(entry, result)
            recorded = True
            is_news = entry.state.changed and not soon
            if is_news and any(each.failed for each in result.with_generated()):
                soon = asyncio.get_running_loop().call_later(_EARLY_STATUS_SECONDS, publish)

        try:
            if self._runs_here(entry.canary):
                await overtaking.run(self._runtime, entry.canary, entry.steps, record)
        finally:
            if soon:
                soon.cancel()
        if len(entry.state.checks) < len(entry.state.listed):  # a webhook, or a dropped result
            self._states.review(entry.state, self.clock.now())
        extra = entry.served != requested
        entry.served = entry.requested and requested  # unless the request was withdrawn meanwhile
        if recorded or extra:
            self.statuses.publish(entry, force=force_status or extra)

    def _runs_here(self, canary: Canary) -> bool:
        return not canary.spec.locations or self._site.name in canary.spec.locations.names

    def _record(self, entry: Entry, result: Result, *, pushed: bool = False) -> None:
        if self._site.take(entry, result, self.clock.now()):
            return
        if refusal := transforms.too_many_children(result, entry.depth):
            result.invalidate(refusal)
        elif result.children is not None:
            self._adopt(entry, result.check.id, result.children, keep_others=pushed)
        self._states.record(entry.state, result, self.clock.now(), pushed=pushed)

    def _adopt(
        self, entry: Entry, check: str, wanted: list[Runnable], *, keep_others: bool = False
    ) -> None:
        old, new = entry.children.pop(check, {}), {}
        for child in wanted:
            canary = Canary(metadata=child.metadata, spec=child.spec)
            new[child.metadata.uid] = self.follow(canary, entry.depth + 1, entry.state.root)
        if keep_others:  # the most recent, so that a caller cannot pile them up without end
            new = dict([*old.items(), *new.items()][-transforms.MAX_CHILDREN[0] :])
        for uid in old.keys() - new.keys():
            self._tasks.create_task(cleanup.after_end(self._runtime, self._unlist(old[uid])))
        if new:
            entry.children[check] = new


def _version(canary: Canary) -> tuple[object, ...]:
    return canary.metadata.generation, canary.paused, canary.spec
