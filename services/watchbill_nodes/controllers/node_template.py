"""The one controller that plans: it reads the caches, writes to Nodes, and reports."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from k8score import (
    ApiError,
    Conflict,
    Key,
    Manager,
    NotFound,
    Watch,
    add_finalizer,
    changed_conditions,
    fence,
    now,
    remove_finalizer,
)
from watchbill_nodes.api.node import Node, node_changed
from watchbill_nodes.api.node_template import FINALIZER, SPARE_LABEL, NodeTemplate
from watchbill_nodes.controllers import metrics
from watchbill_nodes.controllers.drain import Drains
from watchbill_nodes.controllers.writer import Writer
from watchbill_nodes.decisions import remediation
from watchbill_nodes.decisions import status as reporting
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.fencing import undecided
from watchbill_nodes.decisions.planning import Outcome, Plan, Snapshot, plan
from watchbill_nodes.decisions.status import Report

log = logging.getLogger(__name__)

_ALL = Key("", "all")
# A pass writes only so many and then plans again, so that an edit or an urgent role never waits
# long. A plan looks at every Node, so the number grows with them, or the cost would be quadratic.
_WRITES_PER_PASS, _SHARE_PER_PASS = 256, 0.1
_EVENTS = {
    Action.ALLOCATE: "Allocated",
    Action.UPDATE: "Updated",
    Action.EXPEL: "OutOfManagement",
    Action.RETIRE: "Replaced",
    Action.CORDON: "Draining",
    Action.RELEASE: "Released",
}
_ROUTINE = {"Allocating", "Draining", "DryRun", remediation.REPLACING}


def _concerns_us(node: Node) -> list[Key]:
    ours = node.member_of is not None or node.tainted_spare or SPARE_LABEL in node.metadata.labels
    return [_ALL] if ours else []


class Allocator:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._templates = manager.cache(NodeTemplate)
        self._nodes = manager.cache(Node)
        self._writer = Writer(manager, self._nodes)
        self._reports: list[Report] = []
        self._spares: Counter[str] = Counter()
        controller = manager.keyed_controller(
            "nodetemplate",
            self._pass,
            watches=[
                Watch(self._templates, lambda _: [_ALL]),
                Watch(self._nodes, _concerns_us, node_changed),
            ],
            workers=1,
            timeout=120,
        )
        self._drains = Drains(manager, lambda: controller.enqueue(_ALL))
        self._wake = controller.enqueue
        # A write in doubt is settled by any new version, even a heartbeat's.
        self._nodes.subscribe(self._on_node)
        manager.before_leading(
            lambda: fence(manager, undecided(self._templates, list(self._nodes)))
        )
        manager.export(lambda: metrics.collect(self._templates, self._reports, self._spares))

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old and old.name in self._writer.doubts:
            self._wake(_ALL)

    async def _pass(self, _: Key) -> float | None:
        writer = self._writer
        writer.forget_settled()
        await writer.settle_doubts()
        faults = await _each(
            add_finalizer(self._manager.client, template, FINALIZER)
            for template in self._templates
            if not template.deleting and FINALIZER not in template.metadata.finalizers
        )
        planned = self._plan()
        wanted = [change for change in planned.writes if self._may_write(change, planned)]
        due = writer.due(wanted)
        await self._write(due[: max(_WRITES_PER_PASS, int(len(self._nodes) * _SHARE_PER_PASS))])
        reports = [self._report(outcome) for outcome in planned.outcomes.values()]
        # The changes hold copies of Nodes, which must not live on beside those of the next plan.
        self._reports = [it._replace(outcome=replace(it.outcome, changes=[])) for it in reports]
        self._spares = Counter(node.unfit for node in planned.spares)
        # A status comes from a plan with nothing left to do, so whoever reads it finds it true.
        # Failing writes are the exception: they may never end, and must be shown.
        busy = {change.template for change in due if change.before.name not in writer.failures}
        faults += await _each(
            self._publish(report) for report in reports if report.outcome.role.name not in busy
        )
        delay = 0 if due else self._delay(planned, wanted)
        if faults:
            if delay is not None:  # one template's backoff must not slow the others
                self._wake(_ALL, delay)
            raise faults[0]
        return delay

    def _plan(self) -> Plan:
        writer = self._writer
        writer.forget_settled()
        planned = plan(
            Snapshot(
                templates=[t for t in self._templates if t.key not in self._templates.unreadable],
                nodes=self._nodes,
                now=datetime.now(UTC),
                doubts=writer.doubts,
                refused=writer.shunned(),
                drained=self._drains.drained,
            )
        )
        acting = [outcome for outcome in planned.outcomes.values() if outcome.acts]
        self._drains.follow(name for outcome in acting for name in outcome.draining)
        return planned

    def _may_write(self, change: Change, planned: Plan) -> bool:
        """A template with no finalizer yet keeps its place in the plan, but must wait."""
        outcome = planned.outcomes.get(change.template)
        if not outcome:
            return True
        template = outcome.role.template
        return template.deleting or FINALIZER in template.metadata.finalizers

    def _report(self, outcome: Outcome) -> Report:
        errors = self._writer.errors(outcome.role.name, outcome.changes if outcome.acts else [])
        return reporting.report(outcome, errors, self._drains.blocked)

    def _delay(self, planned: Plan, wanted: list[Change]) -> float | None:
        delays = [
            (outcome.verdict.wake_at - datetime.now(UTC)).total_seconds()
            for outcome in planned.outcomes.values()
            if outcome.verdict and outcome.verdict.wake_at
        ]
        if (retry := self._writer.next_retry(wanted)) is not None:
            delays.append(retry)
        return max(min(delays), 0.01) if delays else None

    async def _write(self, changes: list[Change]) -> None:
        async with asyncio.TaskGroup() as tasks:
            writes = [tasks.create_task(self._writer.write(change)) for change in changes]
        made: defaultdict[tuple[str, Action, str], list[str]] = defaultdict(list)
        events = self._manager.events
        for change, write in zip(changes, writes, strict=True):
            if write.result():
                metrics.CHANGES.labels(change.action).inc()
                made[change.template, change.action, change.why].append(change.before.name)
                if change.action in (Action.EXPEL, Action.RETIRE):
                    message = f"left {change.template}: {change.why}"
                    events.warning(change.before, _EVENTS[change.action], message)
        # One Event for a batch: one for each Node would double the writes.
        for (name, action, why), nodes in made.items():
            log.info("%s: %s %s: %s", name or "spares", action, ", ".join(nodes), why)
            if action in _EVENTS and (template := self._templates.get(Key("", name))):
                record = (
                    events.warning if action in (Action.EXPEL, Action.RETIRE) else events.normal
                )
                record(template, _EVENTS[action], f"{remediation.listed(nodes)}: {why}")

    async def _publish(self, report: Report) -> None:
        outcome, client = report.outcome, self._manager.client
        template = outcome.role.template
        if template.deleting and not (outcome.acts and outcome.changes) and not outcome.unsettled:
            await remove_finalizer(client, template, FINALIZER)
            return
        status = reporting.status_of(report, now())
        if await client.patch_status(template, status) is template:
            return
        old = template.status
        shown = old.conditions if old else ()
        for condition in changed_conditions(shown, report.conditions.values()):
            if condition.status == "False" and condition.reason not in _ROUTINE:
                self._manager.events.warning(template, condition.reason, condition.message)
        if not old or old.plan != status.plan:
            for change in status.plan:
                diff = "; ".join(change.diff)
                log.info(
                    "%s: dry run: %s %s: %s", outcome.role.name, change.action, change.node, diff
                )


async def _each(calls: Iterable[Awaitable[object]]) -> list[ApiError]:
    """Runs them all, so that one template's trouble stops no other. Conflicts come last."""
    faults: list[ApiError] = []

    async def run(call: Awaitable[object]) -> None:
        try:
            await call
        except NotFound:
            pass
        except ApiError as error:
            faults.append(error)

    async with asyncio.TaskGroup() as tasks:
        for call in calls:
            tasks.create_task(run(call))
    return sorted(faults, key=lambda fault: isinstance(fault, Conflict))
