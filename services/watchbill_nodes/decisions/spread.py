"""Which Nodes join and leave, so that a role stays even over its zones. Ties go by name."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator

from watchbill_nodes.api.node import Node


def joiners(
    candidates: Iterable[Node], members: Iterable[Node], key: str, last: Container[str] = ()
) -> Iterator[Node]:
    """Candidates in the order to take them, each from the zone that then has the fewest members.

    Those without a zone follow the others, and those named in `last` follow all.
    """
    counts = Counter(zone_of(node, key) for node in members)
    queues: dict[tuple[bool, str], list[Node]] = {}
    for node in sorted(candidates, key=lambda node: node.name, reverse=True):
        queues.setdefault((node.name in last, zone_of(node, key)), []).append(node)
    while queues:
        best = min(queues, key=lambda q: (q[0], not q[1], counts[q[1]], queues[q][-1].name))
        yield queues[best].pop()
        counts[best[1]] += 1
        if not queues[best]:
            del queues[best]


def leavers(members: Iterable[Node], key: str, urgency: Callable[[Node], int]) -> Iterator[Node]:
    """Members in the order to leave: by urgency, those with no zone, then the fullest zone."""
    queues: dict[str, list[Node]] = {}
    for node in sorted(members, key=lambda node: (urgency(node), node.name)):
        queues.setdefault(zone_of(node, key), []).append(node)
    while queues:
        best = max(
            queues,
            key=lambda z: (urgency(queues[z][-1]), not z, len(queues[z]), queues[z][-1].name),
        )
        yield queues[best].pop()
        if not queues[best]:
            del queues[best]


def zone_of(node: Node, key: str) -> str:
    return node.metadata.labels.get(key, "")
