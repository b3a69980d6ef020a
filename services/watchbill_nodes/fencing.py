"""Makes sure that no allocation by an earlier leader can still land.

A leader that was frozen or cut off may have one in flight, conditional on the version of a spare.
Moving that version either finds the allocation already there or dooms it.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Iterator

from k8score import ApiError, Conflict, Manager, NotFound
from watchbill_nodes.api import EPOCH, FINALIZER, NodeTemplate
from watchbill_nodes.changes import spare_labelled
from watchbill_nodes.node import Node

log = logging.getLogger(__name__)

REJECTED = (400, 403, 413, 422)
"""The server objects to the write itself, and would to a predecessor's as well."""
_AT_ONCE = 16


def undecided(templates: Iterable[NodeTemplate], nodes: list[Node]) -> Iterator[Node]:
    """The Nodes that a predecessor may have chosen to join a role, or to leave one."""
    # The finalizer comes before any allocation, so a first start has nothing to fence.
    begun = [template for template in templates if FINALIZER in template.metadata.finalizers]
    sizes = Counter(node.member_of for node in nodes)
    shrinking = {
        template.metadata.name
        for template in begun
        if template.spec.scale_down and sizes[template.metadata.name] > template.spec.nodes
    }
    for node in nodes:
        if node.member_of in shrinking:
            yield node
        elif node.member_of is None and node.tainted_spare:
            labels = spare_labelled(node).metadata.labels
            if any(_edited(it) or it.spec.selector.matches(labels) for it in begun):
                yield node


def _edited(template: NodeTemplate) -> bool:
    """The predecessor may have worked from another selector."""
    status = template.status
    return not status or status.reconcile_info.observed_generation != template.metadata.generation


async def fence(manager: Manager, nodes: Iterator[Node]) -> None:
    async def work() -> None:
        for node in nodes:
            await _fence_surely(manager, node)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(_AT_ONCE):
            tasks.create_task(work())


async def fence_once(manager: Manager, node: Node) -> None:
    # With the version in it, the value is always new. An empty change would move no version.
    epoch = f"{manager.identity}/{node.metadata.resource_version}"
    await manager.client.patch(node, {"metadata": {"annotations": {EPOCH: epoch}}})


async def _fence_surely(manager: Manager, node: Node) -> None:
    while True:
        try:
            try:
                await fence_once(manager, node)
                return
            except Conflict:
                node = await manager.client.get(Node, node.key)
        except NotFound:
            return
        except ApiError as error:
            log.warning("cannot fence the Node %s: %s", node.name, error)
            if error.status in REJECTED:
                return
            await asyncio.sleep(2)
