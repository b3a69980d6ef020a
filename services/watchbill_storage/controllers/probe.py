"""Keeps one probe's CronJob and claim as its plan wants them."""

import hashlib
import time
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from k8score import (
    ApiError,
    Cache,
    Conflict,
    Error,
    Key,
    Manager,
    Object,
    Watch,
    generation_changed,
)
from watchbill_storage.api.kinds import Claim, CronJob, Node, StorageClass
from watchbill_storage.api.names import Subject
from watchbill_storage.api.pie_probe import PREFIX
from watchbill_storage.controllers.metrics import Metrics
from watchbill_storage.controllers.state import Books, child_changed, placement_changed
from watchbill_storage.decisions import manifests as shapes
from watchbill_storage.decisions.suites import Plan, Target

# A digest of the spec that we wrote and the generation that it made. With these a cache of
# metadata is enough to notice an edit.
_WRITTEN = PREFIX + "written"

T = TypeVar("T", bound=Object)


class Children:
    def __init__(self, manager: Manager, books: Books, metrics: Metrics) -> None:
        self._client = manager.client
        self._books = books
        self._metrics = metrics

    def watches(self) -> list[Watch[Any]]:
        books = self._books

        def plans(child: Object) -> list[Key]:
            return [target.plan for target in books.targets_of(child)]

        cron_jobs, claims = books.cron_jobs.index(plans), books.claims.index(plans)

        def of_plan(key: Key) -> list[Key]:
            nodes = {"", *(node.metadata.name for node in books.nodes)}
            nodes |= self._metrics.nodes(key)
            nodes |= {Subject.of(it.metadata).node for it in (*cron_jobs[key], *claims[key])}
            return [Target(key, node).key for node in nodes]

        def of_class(storage_class: StorageClass) -> list[Key]:
            return [key for plan in books.plans_for(storage_class) for key in of_plan(plan.key)]

        def of_node(node: Node) -> list[Key]:
            return [Target(key, node.metadata.name).key for key in books.plans]

        def of_child(child: Object) -> list[Key]:
            return [target.key for target in books.targets_of(child)]

        return [
            Watch(books.probes, lambda probe: of_plan(probe.key), generation_changed),
            Watch(books.classes, of_class, lambda old, new: old.deleting != new.deleting),
            Watch(books.nodes, of_node, placement_changed),
            Watch(books.cron_jobs, of_child, child_changed),
            Watch(books.claims, of_child, child_changed),
        ]

    async def reconcile(self, key: Key) -> float | None:
        books, target = self._books, Target.from_key(key)
        plan = books.plans.get(target.plan)
        if not (plan and books.wants(plan, target.node)):
            self._metrics.forget(target)
            self._note(target, "")
            await self._remove(plan, target)
            return None
        try:
            await self._keep(plan, target)
        except Conflict:
            raise
        except Error as error:
            if not isinstance(error, ApiError) or error.refused:
                self._note(target, str(error))
            raise
        self._note(target, "")
        result = books.result(plan, target.node)
        fresh_for = result.time.timestamp() + plan.fresh_seconds - time.time() if result else 0
        return fresh_for + 1 if fresh_for > 0 else None

    def _note(self, target: Target, trouble: str) -> None:
        if plan := self._books.plans.get(target.plan):
            blocked = self._books.tally(plan).blocked
            blocked.pop(target.node, None)
            if trouble:
                blocked[target.node] = trouble
            self._books.recount(target)

    async def _keep(self, plan: Plan, target: Target) -> None:
        books, subject = self._books, plan.subject(target.node)
        node, suspend = books.selected(plan, target.node), bool(books.skip(plan, target.node))
        for cron_job in books.cron_jobs_of[target]:
            if cron_job.metadata.name != subject.cron_job_name() and plan.owns(cron_job):
                await self._delete(cron_job)  # named as pie did before v0.10.2
        if subject.kind == "mount":
            await self._claim(plan, shapes.claim(plan, subject))
        await self._cron_job(plan, shapes.cron_job(plan, node, books.options, suspend=suspend))

    async def _claim(self, plan: Plan, wanted: shapes.Manifest) -> None:
        claim = await self._find_or_create(plan, self._books.claims, wanted)
        if not plan.owns(claim) or not _labelled(claim, wanted):
            await self._client.patch(claim, {"metadata": wanted["metadata"]})

    async def _cron_job(self, plan: Plan, wanted: shapes.Manifest) -> None:
        digest = hashlib.sha256(msgspec.json.encode(wanted["spec"])).hexdigest()[:16]
        annotations = wanted["metadata"]["annotations"]
        annotations[_WRITTEN] = f"{digest}-1"
        cron_job = await self._find_or_create(plan, self._books.cron_jobs, wanted)

        def current() -> bool:
            metadata = cron_job.metadata
            return metadata.annotations.get(_WRITTEN) == f"{digest}-{metadata.generation}"

        if cron_job.deleting or (current() and plan.owns(cron_job) and _labelled(cron_job, wanted)):
            return
        annotations[_WRITTEN] = f"{digest}-{cron_job.metadata.generation + 1}"
        cron_job = await self._client.patch(cron_job, wanted)
        if not current():  # the spec was right already, so the generation did not move
            written = {_WRITTEN: f"{digest}-{cron_job.metadata.generation}"}
            await self._client.patch(cron_job, {"metadata": {"annotations": written}})

    async def _find_or_create(self, plan: Plan, cache: Cache[T], wanted: shapes.Manifest) -> T:
        key = Key(plan.namespace, wanted["metadata"]["name"])
        if not (found := cache.get(key)):
            with suppress(Conflict):
                return await self._client.create(cache.kind, wanted)
            found = await self._client.get(cache.kind, key)
        orphan = not found.metadata.owner_references and _labelled(found, wanted)
        if not (orphan or (plan.owner and plan.owns(found))):
            raise Error(f"the {found.resource.kind} {key} exists and belongs to something else")
        return found

    async def _remove(self, plan: Plan | None, target: Target) -> None:
        books = self._books
        if plan.fault if plan else target.plan.namespace:
            return  # the children of a deleted PieProbe are the garbage collector's
        for cron_job in books.cron_jobs_of[target]:
            if plan.owns(cron_job) if plan else not cron_job.metadata.owner_references:
                await self._delete(cron_job)
        # A class is edited by deleting it and creating it again, which its volumes outlive.
        if plan and not books.selected(plan, target.node):
            holder = books.holder(plan, target.node)
            if isinstance(holder, Claim):
                await self._delete(holder)

    async def _delete(self, child: Claim | CronJob) -> None:
        if not child.deleting:
            await self._client.delete(child, if_unchanged=True)


def _labelled(child: Object, wanted: shapes.Manifest) -> bool:
    return bool(wanted["metadata"]["labels"].items() <= child.metadata.labels.items())
