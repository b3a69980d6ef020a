"""Judges each probe Pod's start once, and ends the Jobs that are late, hung or failed."""

import time
from datetime import datetime
from typing import NamedTuple

from k8score import Key, Manager, NotFound, Object, format_duration, remove_finalizer
from watchbill_storage.api.kinds import Pod
from watchbill_storage.api.names import Subject
from watchbill_storage.api.pie_probe import CLASS_LABEL, POD_FINALIZER, PREFIX
from watchbill_storage.api.report import Report, find_report
from watchbill_storage.controllers.diagnosis import diagnose
from watchbill_storage.controllers.metrics import Metrics
from watchbill_storage.controllers.recording import Recorder
from watchbill_storage.controllers.state import Books
from watchbill_storage.decisions.manifests import RUN_SECONDS, VOLUME
from watchbill_storage.decisions.results import Outcome
from watchbill_storage.decisions.suites import Plan, plan_key


class Start(NamedTuple):
    on_time: bool | None
    """None while it is too early to say."""
    seconds: float
    """The delay, or the age of a Pod that has not started."""


def judge(pod: Pod, threshold: float, now: float) -> Start:
    created = pod.metadata.creation_timestamp
    since = created.timestamp() if created else now
    if pod.started_at:
        delay = max(pod.started_at.timestamp() - since, 0)
        return Start(delay < threshold, delay)
    if deleted := pod.metadata.deletion_timestamp:
        now = min(now, deleted.timestamp())  # waiting for our finalizer does not make it late
    return Start(False if now - since >= threshold else None, now - since)


def is_probe(pod: Pod) -> bool:
    metadata = pod.metadata
    return (
        POD_FINALIZER in metadata.finalizers
        or PREFIX + CLASS_LABEL in metadata.annotations
        or metadata.name.startswith(f"{Subject.of(metadata).cron_job_name()}-")
    )


def _predates(moment: datetime | None, obj: Object | None) -> bool:
    """Whether what happened then was about an earlier object of this name."""
    created = obj.metadata.creation_timestamp if obj else None
    return bool(moment and created and moment < created)


class Pods:
    """The finalizer means "not judged yet", so that no later process counts a Pod again."""

    def __init__(
        self, manager: Manager, books: Books, metrics: Metrics, recorder: Recorder
    ) -> None:
        self._client = manager.client
        self._books = books
        self._metrics = metrics
        self._recorder = recorder
        self._counted: dict[Key, str] = {}

    async def forget(self, key: Key) -> None:
        self._counted.pop(key, None)

    async def reconcile(self, pod: Pod) -> float | None:
        if not is_probe(pod):
            return None
        books, subject = self._books, Subject.of(pod.metadata)
        plan = books.plans.get(plan_key(pod.metadata.namespace, subject))
        if not (
            plan
            and (plan.namespace, plan.subject(subject.node)) == (pod.metadata.namespace, subject)
            and books.wants(plan, subject.node)
            and not _predates(pod.metadata.creation_timestamp, plan.owner)
        ):
            await remove_finalizer(self._client, pod, POD_FINALIZER)
            return None
        if POD_FINALIZER in pod.metadata.finalizers:
            start = judge(pod, plan.threshold, time.time())
            if start.on_time is None and not pod.deleting:
                return plan.threshold - start.seconds
            if start.on_time is not None:
                await self._started(plan, subject, pod, start)
            await remove_finalizer(self._client, pod, POD_FINALIZER)
            if not start.on_time:
                return None
        return None if pod.deleting else await self._follow(plan, subject.node, pod)

    async def _started(self, plan: Plan, subject: Subject, pod: Pod, start: Start) -> None:
        node, run = subject.node, pod.metadata.uid
        if start.on_time or not self._books.skip(plan, node):
            if self._counted.get(pod.key) != run:
                self._counted[pod.key] = run
                delay = start.seconds if pod.started_at else None
                self._metrics.started(plan, node, bool(start.on_time), delay)
            if not start.on_time:
                await self._record(plan, node, await self._lateness(plan, subject, pod))
            elif not node:
                await self._record(plan, node, Outcome(run))
        if not start.on_time:
            await self._end(pod)

    async def _lateness(self, plan: Plan, subject: Subject, pod: Pod) -> Outcome:
        claim = subject.claim_name() if subject.kind == "mount" else f"{pod.metadata.name}-{VOLUME}"
        try:
            stage, cause = await diagnose(self._client, pod, claim)
        except NotFound:
            stage, cause = "start", "the Pod is gone"
        message = f"not started within {format_duration(plan.threshold)}: {cause}"
        return Outcome(pod.metadata.uid, stage, message)

    async def _follow(self, plan: Plan, node: str, pod: Pod) -> float | None:
        """Catches the runs that end without a report having arrived."""
        ended, run = pod.state.terminated, pod.metadata.uid
        if not pod.started_at or (ended and not ended.exit_code):
            return None
        if not ended and (left := pod.started_at.timestamp() + RUN_SECONDS - time.time()) > 0:
            return left
        if node and ended and (report := find_report(ended.message)):
            outcome = Outcome.of(report)._replace(run=run, ended=ended.finished_at)
            await self._record(plan, node, outcome, report)
        elif node and not self._books.skip(plan, node):
            message = f"the probe still runs after {format_duration(RUN_SECONDS)}"
            if ended:
                message = f"the probe exited with {ended.exit_code} ({ended.reason}) "
                message += ended.message[-200:]
            await self._record(
                plan, node, Outcome(run, "io", message, ended=ended.finished_at if ended else None)
            )
        await self._end(pod)  # a failed Pod that stayed would hold on to its volume
        return None

    async def _record(
        self, plan: Plan, node: str, outcome: Outcome, report: Report | None = None
    ) -> None:
        holder = self._books.holder(plan, node)  # if there is none, Ready says why
        if holder and not _predates(outcome.ended, holder):
            await self._recorder.record(plan, node, outcome, report)

    async def _end(self, pod: Pod) -> None:
        if job := pod.job:  # deleting only the Pod would make an older Job start another
            await self._client.delete(job)
