"""Writes what the results add up to: a PieProbe's status, and the condition on Nodes."""

import asyncio
from typing import Any

from k8score import (
    Client,
    Key,
    Manager,
    Object,
    Watch,
    changed_conditions,
    generation_changed,
    now,
)
from watchbill_storage.api.kinds import Node, Remark
from watchbill_storage.api.pie_probe import HEALTHY, NODE_CONDITION, READY, PieProbe, PieProbeStatus
from watchbill_storage.controllers.state import Books, child_changed, placement_changed
from watchbill_storage.decisions.status import status_of

_PAUSE = 0.25
REASON = "MountProbeFailing"


class Statuses:
    def __init__(self, manager: Manager, books: Books) -> None:
        self._manager = manager
        self._books = books
        # pie's own CRD drops the whole status. Without this, all would be news at each result.
        self._dropped: dict[str, PieProbeStatus] = {}
        books.probes.subscribe(self._probe_changed)

    def _probe_changed(self, old: PieProbe | None, new: PieProbe | None) -> None:
        if old and not new:
            self._dropped.pop(old.metadata.uid, None)

    async def reconcile(self, probe: PieProbe) -> None:
        books = self._books
        if not (plan := books.plans.get(probe.key)):
            return
        uid = probe.metadata.uid
        old = probe.status if probe.status.conditions else self._dropped.get(uid, probe.status)
        new = status_of(
            plan,
            books.storage_class(plan),
            books.tally(plan),
            old,
            node_conditions=books.options.node_conditions,
            at=now(),
        )
        if not (await self._manager.client.patch_status(probe, new)).status.conditions:
            self._dropped[uid] = new
        for it in changed_conditions(old.conditions, new.conditions):
            if it.status == "False" if it.type == READY else it.type != HEALTHY:
                self._manager.events.warning(probe, it.reason, it.message)
        if new != old:
            await asyncio.sleep(_PAUSE)  # the results of this moment share the next write


def published(node: Node) -> Remark | None:
    return next((it for it in node.status.conditions if it.type == NODE_CONDITION), None)


class NodeConditions:
    def __init__(self, manager: Manager, books: Books) -> None:
        self._manager = manager
        self._books = books
        namespace = manager.settings.namespace
        self._signature = f"PieProbe {namespace}/" if namespace else "PieProbe "

    @staticmethod
    def changed(old: Node, new: Node) -> bool:
        return placement_changed(old, new) or published(old) != published(new)

    def watches(self) -> list[Watch[Any]]:
        books = self._books

        def of_probe(probe: PieProbe) -> list[Key]:
            asks = probe.spec and probe.spec.node_condition
            return [node.key for node in books.nodes] if asks else []

        def of_claim(claim: Object) -> list[Key]:
            return [Key("", target.node) for target in books.targets_of(claim)]

        return [
            Watch(books.probes, of_probe, generation_changed),
            Watch(books.claims, of_claim, child_changed),
        ]

    def _causes(self, node: Node) -> list[str]:
        """Being cordoned clears nothing: a Node taken out for its storage has not recovered."""
        causes = []
        for plan in self._books.plans.values():
            if (policy := plan.spec.node_condition) and (plan.fault or plan.selects(node)):
                result = self._books.result(plan, node.metadata.name)
                if result and result.failures >= max(policy.failure_threshold, 1):
                    causes.append(f"PieProbe {plan.key} fails at {result.stage}: {result.message}")
        return sorted(causes)

    async def reconcile(self, node: Node) -> None:
        events, old = self._manager.events, published(node)
        standing = bool(old and old.status == "True")
        if (
            old
            and standing
            and not (old.reason == REASON and old.message.startswith(self._signature))
        ):
            return  # someone else's, or that of a release in another namespace
        if message := "; ".join(self._causes(node)[:3]):
            if old and standing and old.message == message:
                return
            change = {"status": "True", "reason": REASON, "message": message}
            since = {} if standing else {"lastTransitionTime": now()}
            await write_condition(
                self._manager.client, node, {**change, **since, "lastHeartbeatTime": now()}
            )
            if not standing:
                events.warning(node, NODE_CONDITION, message)
        elif standing:
            await write_condition(self._manager.client, node, {"$patch": "delete"})
            events.normal(node, "StorageProbeCleared", "no storage probe keeps failing here now")


async def write_condition(
    client: Client, node: Node, change: dict[str, Any], *, if_unchanged: bool = True
) -> None:
    """A strategic merge touches only our entry, and leaves the kubelet's alone."""
    changes = {
        "metadata": {"resourceVersion": node.metadata.resource_version} if if_unchanged else {},
        "status": {"conditions": [{"type": NODE_CONDITION, **change}]},
    }
    await client.patch_blindly(Node, node.key, changes, "status", strategic=True)
