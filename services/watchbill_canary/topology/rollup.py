"""Links trees to checks and to each other, and rolls health up. Done at each read."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from watchbill_canary.expressions.pool import Expression, ExpressionError
from watchbill_canary.history import queries
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Item
from watchbill_canary.probe import Runtime
from watchbill_canary.topology.matching import Catalog
from watchbill_canary.topology.tree import MAX_COMPONENTS, MAX_DEPTH, Node

View = dict[str, Any]

_WORST_FIRST = ("unhealthy", "warning", "healthy", "info")
_SHOWN = ["id", "name", "namespace", "type", "icon", "owner", "tooltip", "lifecycle", "labels"]
_SHOWN += ["order", "hidden", "status", "status_reason", "health", "external_id", "properties"]
_MAX_ATTACHED = MAX_COMPONENTS
_MAX_LISTED_CHECKS = 100


async def load(database: Database) -> tuple[list[Node], list[Item]]:
    trees = [msgspec.json.decode(tree, type=Node) for tree in await queries.trees(database)]
    if not any(node.component_checks for tree in trees for node in tree.walk()):
        return trees, []
    items = await queries.items(database)
    return trees, msgspec.json.decode(f"[{','.join(items)}]", type=list[Item])


async def view(runtime: Runtime, root: Node, trees: Sequence[Node], checks: Sequence[Item]) -> View:
    """`root` as the API shows it. A component with a fault has an `error`, and is unhealthy."""
    if "other-namespaces" not in runtime.policy.allowed:
        trees = [tree for tree in trees if tree.namespace == root.namespace]
        checks = [check for check in checks if check.canary_namespace == root.namespace]
    shown = await _Linker(runtime, trees, checks).view(root, ())
    if not root.status_expr:
        counts = shown["summary"]
        shown["status"] = next((status for status in _WORST_FIRST if counts[status]), "unknown")
    return shown


def walk(shown: View) -> Iterator[View]:
    yield shown
    for child in shown.get("components", ()):
        yield from walk(child)


def problem(shown: View) -> str:
    return next((f"{it['name']}: {it['error']}" for it in walk(shown) if "error" in it), "")


class _Linker:
    def __init__(self, runtime: Runtime, trees: Sequence[Node], checks: Sequence[Item]) -> None:
        self._runtime, self._checks = runtime, Catalog(checks)
        self._nodes = Catalog([node for tree in trees for node in tree.walk()])
        self._by_canary = defaultdict[str, list[Item]](list)
        for check in checks:
            self._by_canary[check.canary_id].append(check)
        self._attached = 0

    async def view(self, node: Node, path: tuple[Node, ...], *, attached: bool = False) -> View:
        await asyncio.sleep(0)  # a large tree must delay no check
        shown: View = {name: getattr(node, name) for name in _SHOWN}
        path, children = (*path, node), []
        self._attached += attached
        for child, selected in (await self._children(node)).items():
            if child in path:
                names = (each.name for each in (*path[path.index(child) :], child))
                shown["error"] = f"selectors make a cycle: {' -> '.join(names)}"
            elif len(path) > MAX_DEPTH:
                shown["error"] = f"selectors make the tree more than {MAX_DEPTH} levels deep"
            elif (attached or selected) and self._attached >= _MAX_ATTACHED:
                shown["error"] = f"selectors attach more than {_MAX_ATTACHED:,} components"
            else:
                children.append(await self.view(child, path, attached=attached or selected))
        checks = await self._linked(node)

        counts = Counter[str]()
        for below in children:
            counts.update(below["summary"])
        if not children:
            given = {name: n for name, n in node.summary.items() if isinstance(n, int)}
            counts.update(given or {node.status: 1})
        shown["summary"] = {status: counts[status] for status in _WORST_FIRST}
        healths = {node.health, *(c.status for c in checks), *(c["health"] for c in children)}
        shown["health"] = next((h for h in _WORST_FIRST[:2] if h in healths), "healthy")
        await self._evaluate(node, shown)
        if node.status_expr and not children:
            shown["summary"] = {status: int(status == shown["status"]) for status in _WORST_FIRST}
        if "error" in shown:
            shown["health"] = "unhealthy"
        listed = sorted(checks, key=lambda check: check.status == "healthy")[:_MAX_LISTED_CHECKS]
        shown["checks"] = [{"id": c.id, "name": c.name, "status": c.status} for c in listed]
        return shown | {"components": children}

    async def _children(self, node: Node) -> dict[Node, bool]:
        """And whether a selector attached each."""
        children = dict.fromkeys(node.components, False)
        for selector in node.selectors:
            matches = (it for it in self._nodes.select(selector) if it not in children)
            # One more than may still be attached is enough to show that there are too many.
            room = max(_MAX_ATTACHED - self._attached, 0) + 1
            children |= dict.fromkeys(islice((it for it in matches if it is not node), room), True)
            await asyncio.sleep(0)
        return children

    async def _linked(self, node: Node) -> list[Item]:
        found: list[Item] = []
        for index, link in enumerate(node.component_checks):
            if link.selector:
                found += self._checks.select(link.selector)
                await asyncio.sleep(0)
            found += self._by_canary.get(node.inline_id(index), ())
        return list({check.id: check for check in found}.values())

    async def _evaluate(self, node: Node, shown: View) -> None:
        for field, source in (("status", node.status_expr), ("health", node.health_expr)):
            if not source:
                continue
            variables = {"summary": shown["summary"], "self": dict(shown)}
            try:
                evaluate = self._runtime.evaluator.evaluate
                shown[field] = await evaluate(Expression("cel", source), variables, node.id)
            except ExpressionError as error:
                shown["error"] = f"{field}Expr: {error}"
        if shown["health"] not in (*_WORST_FIRST[:3], "unknown"):
            shown["error"] = "healthExpr must give healthy, warning, unhealthy or unknown"
