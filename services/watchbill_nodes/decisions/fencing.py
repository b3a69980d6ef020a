"""Which Nodes a new leader must fence."""

from collections import Counter
from collections.abc import Iterable, Iterator

from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import FINALIZER, NodeTemplate
from watchbill_nodes.decisions.changes import spare_labelled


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
