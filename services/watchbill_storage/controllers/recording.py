"""Stores how a run ended, and tells Events and metrics."""

import msgspec

from k8score import Conflict, Error, Manager, now
from watchbill_storage.api.report import Report
from watchbill_storage.controllers.metrics import Metrics
from watchbill_storage.controllers.state import Books
from watchbill_storage.decisions.results import RESULT, Outcome, Result, advance, result_of
from watchbill_storage.decisions.status import describe
from watchbill_storage.decisions.suites import Plan

_TRIES = 5


class Recorder:
    def __init__(self, manager: Manager, books: Books, metrics: Metrics) -> None:
        self._manager = manager
        self._books = books
        self._metrics = metrics

    async def record(
        self, plan: Plan, node: str, outcome: Outcome, report: Report | None = None
    ) -> None:
        """Returns once the outcome is stored. Raises Error if it cannot be."""
        client = self._manager.client
        if not (holder := self._books.holder(plan, node)):
            raise Error("this probe's CronJob or claim does not exist yet")
        for tries_left in reversed(range(_TRIES)):
            old = result_of(holder)
            if (new := advance(old, outcome, now())) == old and outcome.run:
                return
            annotations = {RESULT: msgspec.json.encode(new).decode()}
            try:
                await client.patch(holder, {"metadata": {"annotations": annotations}})
                break
            except Conflict:
                if not tries_left:
                    raise
                uid, holder = holder.metadata.uid, await client.get(type(holder), holder.key)
                if holder.metadata.uid != uid:
                    return  # the run was on a volume that is gone
        current = self._books.plans.get(plan.key)
        if current and current.owns(holder) and self._books.wants(current, node):
            self._metrics.ended(plan, node, new, report)
            self._announce(plan, node, old, new)

    def _announce(self, plan: Plan, node: str, old: Result | None, new: Result) -> None:
        events, about = self._manager.events, plan.owner or self._books.storage_class(plan)
        if not about or new.stage == (old.stage if old else ""):
            return
        if new.failures:
            events.warning(about, "ProbeFailed", describe(node, new.stage, new.message))
        else:
            events.normal(about, "ProbeRecovered", f"{node or 'the provision probe'} passes again")
