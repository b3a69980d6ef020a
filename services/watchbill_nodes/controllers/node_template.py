"""The one controller that plans: it reads the caches, writes to Nodes, and to statuses."""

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
    fence,
    now,
    remove_finalizer,
)
from watchbill_nodes.api.node import Node, node_changed
from watchbill_nodes.api.node_template import FINALIZER, SPARE_LABEL, NodeTemplate
from watchbill_nodes.controllers import metrics
from watchbill_nodes.controllers.drain import Drains
from watchbill_nodes.controllers.writer import Writer
from watchbill_nodes.decisions import remediation, status
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.fencing import undecided
from watchbill_nodes.decisions.planning import Plan, RolePlan, Snapshot, plan
from watchbill_nodes.decisions.status import RoleStatus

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


class NodeTemplateController:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._templates = manager.cache(NodeTemplate)
        self._nodes = manager.cache(Node)
        self._writer = Writer(manager, self._nodes)
        self._statuses: list[RoleStatus] = []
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
        # An unconfirmed write is settled by any new version, even a heartbeat's.
        self._nodes.subscribe(self._on_node)
        manager.before_leading(
            lambda: fence(manager, undecided(self._templates, list(self._nodes)))
        )
        manager.export(lambda: metrics.collect(self._templates, self._statuses, self._spares))

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old and old.name in self._writer.unconfirmed:
            self._wake(_ALL)

    async def _pass(self, _: Key) -> float | None:
        writer = self._writer
        writer.forget_settled()
        await writer.settle_unconfirmed()
        errors = await _each(
            add_finalizer(self._manager.client, template, FINALIZER)
            for template in self._templates
            if not template.deleting and FINALIZER not in template.metadata.finalizers
        )
        planned = self._plan()
        wanted = [change for change in planned.writes if self._may_write(change, planned)]
        due = writer.due(wanted)
        await self._write(due[: max(_WRITES_PER_PASS, int(len(self._nodes) * _SHARE_PER_PASS))])
        statuses = [self._evaluate(part) for part in planned.roles.values()]
        # The changes hold copies of Nodes, which must not live on beside those of the next plan.
        self._statuses = [it._replace(part=replace(it.part, changes=[])) for it in statuses]
        self._spares = Counter(node.unfit for node in planned.spares)
        # A status comes from a plan with nothing left to do, so whoever reads it finds it true.
        # Failing writes are the exception: they may never end, and must be shown.
        busy = {change.template for change in due if change.before.name not in writer.failures}
        errors += await _each(
            self._publish(found) for found in statuses if found.part.role.name not in busy
        )
        delay = 0 if due else self._delay(planned, wanted)
        if errors:
            if delay is not None:  # one template's backoff must not slow the others
                self._wake(_ALL, delay)
            raise errors[0]
        return delay

    def _plan(self) -> Plan:
        writer = self._writer
        writer.forget_settled()
        planned = plan(
            Snapshot(
                templates=[t for t in self._templates if t.key not in self._templates.unreadable],
                nodes=self._nodes,
                now=datetime.now(UTC),
                unconfirmed=writer.unconfirmed,
                refused=writer.set_aside(),
                drained=self._drains.drained,
            )
        )
        acting = [part for part in planned.roles.values() if part.acts]
        self._drains.follow(name for part in acting for name in part.draining)
        return planned

    def _may_write(self, change: Change, planned: Plan) -> bool:
        """A template with no finalizer yet keeps its place in the plan, but must wait."""
        part = planned.roles.get(change.template)
        if not part:
            return True
        template = part.role.template
        return template.deleting or FINALIZER in template.metadata.finalizers

    def _evaluate(self, part: RolePlan) -> RoleStatus:
        errors = self._writer.errors(part.role.name, part.changes if part.acts else [])
        return status.evaluate(part, errors, self._drains.blocked)

    def _delay(self, planned: Plan, wanted: list[Change]) -> float | None:
        delays = [
            (part.assessment.wake_at - datetime.now(UTC)).total_seconds()
            for part in planned.roles.values()
            if part.assessment and part.assessment.wake_at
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

    async def _publish(self, found: RoleStatus) -> None:
        part, client = found.part, self._manager.client
        template = part.role.template
        if template.deleting and not (part.acts and part.changes) and not part.unsettled:
            await remove_finalizer(client, template, FINALIZER)
            return
        new, old = status.status_of(found, now()), template.status
        if await client.patch_status(template, new) is template:
            return
        self._manager.events.announce(
            template,
            old.conditions if old else (),
            found.conditions.values(),
            lambda it: it.status == "False" and it.reason not in _ROUTINE,
        )
        if not old or old.plan != new.plan:
            for change in new.plan:
                diff = "; ".join(change.diff)
                log.info("%s: dry run: %s %s: %s", part.role.name, change.action, change.node, diff)


async def _each(calls: Iterable[Awaitable[object]]) -> list[ApiError]:
    """Runs them all, so that one template's trouble stops no other. Conflicts come last."""
    errors: list[ApiError] = []

    async def run(call: Awaitable[object]) -> None:
        try:
            await call
        except NotFound:
            pass
        except ApiError as error:
            errors.append(error)

    async with asyncio.TaskGroup() as tasks:
        for call in calls:
            tasks.create_task(run(call))
    return sorted(errors, key=lambda error: isinstance(error, Conflict))
