"""What a component's health follows from. Nothing is healthy without evidence."""

from collections.abc import Iterable

from topologies.tree import Node

WORST_FIRST = ("unhealthy", "warning", "unknown", "healthy")
_COUNTED = (*WORST_FIRST, "info")
_MEANINGS = {name: name for name in WORST_FIRST} | {"degraded": "warning"}
_MEANINGS |= dict.fromkeys(("failed", "failing", "error", "down"), "unhealthy")

Summary = dict[str, int]


def worst(healths: Iterable[str]) -> str:
    """An empty text stands for no evidence, and does not count."""
    return min(filter(None, healths), key=WORST_FIRST.index, default="unknown")


def stated(health: str, status: str) -> str:
    """A status may be any word, such as Running. A health that we do not know is not good news."""
    if health:
        return _MEANINGS.get(health.lower(), "unknown")
    return _MEANINGS.get(status.lower(), "")


def own(node: Node, status: str, of_checks: Iterable[str], *, has_gaps: bool) -> str:
    """Its health without that of its children. Empty if nothing speaks for it or against it."""
    evidence = [stated(node.health, status), *of_checks, *["unknown"] * has_gaps]
    evidence += [name for name, count in _given(node).items() if count and name in WORST_FIRST]
    return worst(evidence) if any(evidence) else ""


def summary(node: Node, status: str, own_health: str, of_children: list[Summary]) -> Summary:
    """Counts the leaves by health, and each component above them that is not healthy by itself."""
    counts = dict.fromkeys(_COUNTED, 0)
    for each in of_children or [_given(node)]:
        for name, count in each.items():
            counts[name] += count
    if not sum(counts.values()):
        is_info = status.lower() == "info" and own_health in ("", "healthy")
        return counted_as("info" if is_info else own_health or "unknown")
    if own_health not in ("", "healthy") and (of_children or not counts[own_health]):
        counts[own_health] += 1
    return counts


def counted_as(health: str) -> Summary:
    return {name: int(name == health) for name in _COUNTED}


def _given(node: Node) -> Summary:
    """The counts that a spec or a lookup states for a leaf."""
    counts = {} if node.components else node.summary
    return {name: n for name, n in counts.items() if name in _COUNTED and isinstance(n, int)}
