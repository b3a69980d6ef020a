"""A built tree, in the form in which lookups give components and the database keeps them."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct, field

from probing.probe.results import Invalid, stable_id
from topologies.links import ComponentSelector, LinkedCheck, ParentLookup

MAX_DEPTH = 16
MAX_COMPONENTS = 10_000


class Node(Struct, kw_only=True, omit_defaults=True, eq=False):
    id: str = ""
    name: str = ""
    namespace: str = ""
    type: str = ""
    icon: str = ""
    owner: str = ""
    tooltip: str = ""
    lifecycle: str = ""
    labels: dict[str, str] = {}
    order: int = 0
    hidden: bool = False
    status: str = ""
    status_reason: str = ""
    health: str = ""
    summary: dict[str, Any] = {}
    external_id: str = ""
    status_expr: str = ""
    health_expr: str = ""
    properties: list[dict[str, Any]] = []
    selectors: list[ComponentSelector] = []
    component_checks: list[LinkedCheck] = []
    components: "list[Node]" = []
    parent_lookup: ParentLookup | None = field(default=None, name="parentLookup")
    expires: float = 0
    """For a component that a lookup gave: when what the lookup said of it stops being current."""
    topology: str = ""
    """For a root: the name of its Topology."""
    build_error: str = ""
    """For a root: why its Topology could not be built since."""

    def walk(self, depth: int = 0) -> "Iterator[Node]":
        """Parents first. Raises Invalid where the tree is too deep."""
        if depth > MAX_DEPTH:
            raise Invalid(f"the tree is more than {MAX_DEPTH} levels deep at {self.name}")
        yield self
        for child in self.components:
            yield from child.walk(depth + 1)

    def links_checks(self) -> bool:
        return any(node.component_checks for node in self.walk())

    @property
    def scopes(self) -> tuple[str, str]:
        """For a root: what a selector may call its Topology."""
        return self.id, f"{self.namespace}/{self.topology}"

    def values(self) -> dict[str, Any]:
        """Its properties, by name."""
        return {p.get("name", ""): p.get("text") or p.get("value", "") for p in self.properties}

    def merge(self, given: dict[str, Any], *, add: bool = True) -> None:
        for index, old in enumerate(self.properties):
            if old.get("name") == given.get("name"):
                self.properties[index] = old | given
                return
        if add:
            self.properties.append(given)

    def inline_id(self, index: int) -> str:
        """The uid of the Canary that runs one of its inline checks."""
        return stable_id(self.id, "inline", str(index))


def finish(root: Node, regroup: Callable[[Node], None] | None = None) -> None:
    """Applies `parentLookup` and then `regroup`, and gives each component its defaults and id."""
    nodes = list(root.walk())
    if len(nodes) > MAX_COMPONENTS + 1:
        raise Invalid(f"the tree has more than {MAX_COMPONENTS:,} components")
    for node in nodes:
        node.namespace = node.namespace or root.namespace
        node.external_id = node.external_id or node.name
        if not node.name:
            raise Invalid("a component has no name")
    _move(nodes, root.namespace)
    if regroup:
        regroup(root)
    for node in root.walk():
        node.components.sort(key=lambda child: child.order)
        seen = Counter[tuple[str, ...]]()
        for child in node.components:
            key = child.namespace, child.name, child.type
            child.id = stable_id(node.id, *key, str(seen[key]))
            seen[key] += 1


def _move(nodes: list[Node], namespace: str) -> None:
    parents = {child: node for node in nodes for child in node.components}
    by_id = {node.external_id: node for node in reversed(nodes)}
    by_name = {(node.name, node.type, node.namespace): node for node in reversed(nodes)}
    for node in nodes:
        if wanted := node.parent_lookup:
            key = wanted.name, wanted.type, wanted.namespace or namespace
            found = by_id.get(wanted.external_id) if wanted.external_id else by_name.get(key)
            parents[node] = found or parents[node]
    for node in nodes:
        node.components, path = [], [node]
        while path[-1] in parents and len(path) <= MAX_DEPTH + 1:
            path.append(parents[path[-1]])
            if path[-1] in path[:-1]:
                names = (each.name for each in path[path.index(path[-1]) :])
                raise Invalid(f"parentLookup makes a cycle: {' -> '.join(names)}")
        if len(path) > MAX_DEPTH + 1:
            raise Invalid(f"the tree is more than {MAX_DEPTH} levels deep at {node.name}")
    for child, parent in parents.items():
        parent.components.append(child)
