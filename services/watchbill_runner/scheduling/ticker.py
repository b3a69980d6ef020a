"""The task of one Canary. It starts every scheduled run, so that those never overlap."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from prometheus_client import Histogram

from checkstore.states import SHORTEST_SECONDS
from k8score.schedules import Cron, Schedule, parse_schedule
from probing.fairness import TENANT
from probing.probe import Result, Runtime
from probing.probe.lookups import Throttled
from probing.running import plan, runner
from probing.running.plan import Step
from watchbill_runner.decisions.state import States
from watchbill_runner.decisions.timing import on_beat
from watchbill_runner.scheduling import cleanup
from watchbill_runner.scheduling.clock import Clock
from watchbill_runner.scheduling.entry import Entry, listed_checks
from watchbill_runner.scheduling.pacer import Pacer
from watchbill_runner.scheduling.status_queue import StatusQueue

log = logging.getLogger(__name__)

LONGEST_SLEEP = 60  # cron follows the wall clock, which may be set meanwhile
_RECOVERY_SECONDS = 60
_FIRST_RESULT_SECONDS = 5  # how long a new check may take before it is listed as unknown
_LATENESS = Histogram(
    "watchbill_canary_lateness_seconds",
    "How long after it was due a run started",
    buckets=(0.01, 0.1, 1, 5, 30),
)


class _Run(Protocol):
    async def __call__(self, entry: Entry, *, force_status: bool) -> None: ...


class _Record(Protocol):
    def __call__(self, entry: Entry, result: Result, *, pushed: bool = False) -> None: ...


class Ticker:
    def __init__(
        self,
        runtime: Runtime,
        states: States,
        statuses: StatusQueue,
        clock: Clock,
        restore: Callable[[Entry], Awaitable[None]],
        run: _Run,
        record: _Record,
    ) -> None:
        self._runtime, self._states = runtime, states
        self._statuses, self._clock = statuses, clock
        self._restore, self._run, self._record = restore, run, record
        self._pacer = Pacer(with_jitter=runtime.policy.jitter)

    async def serve(self, entry: Entry, *, edited: bool) -> None:
        """A bug of ours makes this Canary unknown, and the others go on."""
        TENANT.set(entry.canary.metadata.namespace)
        while True:
            try:
                await self._restore(entry)
                last_run = None if edited else entry.last_run
                await cleanup.after_edit(self._runtime, entry)
                if entry.canary.paused or entry.problem:
                    return self._publish_without_running(entry)
                when = await self._begin(entry, last_run)
                return await self._tick(entry, when, last_run, edited=edited)
            except Exception as error:
                # Its text may hold a secret, and the run's redactor is gone.
                where = "".join(traceback.format_tb(error.__traceback__))
                log.error("%s: %s at\n%s", entry.canary.key, type(error).__name__, where)
                for check in listed_checks(entry.canary, entry.steps, entry.problem):
                    result = Result(check, self._clock.now(), duration=0, internal=True)
                    result.fail(f"internal error: {type(error).__name__}")
                    self._record(entry, result)
                self._statuses.publish(entry, force=True)
            await asyncio.sleep(_RECOVERY_SECONDS)
            entry.restored = edited = True

    def _publish_without_running(self, entry: Entry) -> None:
        if not entry.canary.paused:
            self._record(entry, Result.refused(plan.whole_canary(entry.canary), entry.problem))
        self._states.review(entry.state, self._clock.now())
        self._statuses.publish(entry, force=True)

    async def _begin(self, entry: Entry, last_run: float | None) -> Schedule | None:
        """Publishes what is known before any run. Gives the schedule, if anything is to run."""
        for step in entry.steps:
            if step.kind.single:
                await self._vet_webhook(entry, step)
        when = parse_schedule(entry.canary.spec.schedule, entry.canary.spec.interval)
        if all(step.kind.single for step in entry.steps):
            when = None
        if when is None:
            self._states.review(entry.state, self._clock.now())
        if when is None or last_run is not None:
            if entry.state.changed or (when is None and not entry.has_current_status):
                self._statuses.publish(entry, force=True)
            elif not entry.has_current_status:
                self._statuses.publish(entry)
        return when

    async def _vet_webhook(self, entry: Entry, step: Step) -> None:
        """A webhook that is fit to be called has no result until somebody calls it."""
        with suppress(Throttled):
            result = await runner.receive(self._runtime, entry.canary, step, None)
            if result.invalid:
                self._record(entry, result, pushed=True)
            else:
                self._states.withdraw_invalid(entry.state, step.check.id)

    async def _tick(
        self, entry: Entry, when: Schedule | None, last_run: float | None, *, edited: bool
    ) -> None:
        """Runs the Canary on each tick. It holds no Canary, which would keep an old copy alive."""
        pacer, uid = self._pacer, entry.canary.metadata.uid
        clock = self._clock.now if isinstance(when, Cron) else time.monotonic
        wait = pacer.first_wait(when, uid, last_run, checks=0 if edited else len(entry.steps))
        due = clock() + wait
        anchor = on_beat(due) if when else due
        first = True
        if when:  # a first run that comes soon saves writing `unknown` for thousands of Canaries
            grace = min(wait, SHORTEST_SECONDS) + _FIRST_RESULT_SECONDS
            entry.state.review_at = self._clock.now() + grace * (not entry.state.heartbeat)
        while True:
            while (left := due - clock()) > 0.001 and entry.requested == entry.served:
                await entry.sleep(min(left, LONGEST_SLEEP) if isinstance(when, Cron) else left)
                if entry.clock_went_back and isinstance(when, Cron):
                    due = min(due, pacer.due(when, when.after(clock()), uid))
                entry.clock_went_back = False
            tenant = await pacer.admit()
            try:
                if (late := clock() - due) > -0.001:
                    _LATENESS.observe(max(late, 0))
                async with entry.turn:
                    await self._run(entry, force_status=first)
            finally:
                pacer.release(tenant)
            first = False
            if when and due - clock() <= 0.001:  # else that was an extra run
                tick = when.after(clock() + 0.001, anchor)
                due = pacer.due(when, tick, uid)
