"""Links trees to checks and to each other, and rolls health up. Done at each read."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from watchbill_canary.expressions.pool import Expression, ExpressionError
from watchbill_canary.history import queries
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Item
from watchbill_canary.probe import Runtime
from watchbill_canary.topology.matching import Catalog, health_of
from watchbill_canary.topology.tree import MAX_COMPONENTS, MAX_DEPTH, Node

View = dict[str, Any]

_WORST_FIRST = ("unhealthy", "warning", "healthy", "info")
_HEALTHS = ("unhealthy", "warning", "unknown", "healthy")
_SHOWN = ["id", "name", "namespace", "type", "icon", "owner", "tooltip", "lifecycle", "labels"]
_SHOWN += ["order", "hidden", "status", "status_reason", "health", "external_id", "properties"]
_MAX_ATTACHED = MAX_COMPONENTS
_MAX_LISTED_CHECKS = 100


async def load(database: Database) -> tuple[list[Node], list[Item]]:
    trees = await queries.trees(database, Node)
    if not any(node.component_checks for tree in trees for node in tree.walk()):
        return trees, []
    return trees, await queries.items(database, time.time())


async def view(runtime: Runtime, root: Node, trees: Sequence[Node], checks: Sequence[Item]) -> View:
    """`root` as the API shows it. A component with a fault has an `error`, and is unhealthy."""
    if "other-namespaces" not in runtime.policy.allowed:
        trees = [tree for tree in trees if tree.namespace == root.namespace]
        checks = [check for check in checks if check.canary_namespace == root.namespace]
    shown = await _Linker(runtime, trees, checks).view(root, ())
    if not root.status_expr:
        counts = shown["summary"]
        shown["status"] = next((status for status in _WORST_FIRST if counts[status]), "unknown")
        if shown["status"] == "healthy":  # the summary knows nothing of the checks
            shown["status"] = shown["health"]
    return shown


def walk(shown: View) -> Iterator[View]:
    yield shown
    for child in shown.get("components", ()):
        yield from walk(child)


def problem(shown: View) -> str:
    return next((f"{it['name']}: {it['error']}" for it in walk(shown) if "error" in it), "")


def _scopes_of_check(check: Item) -> tuple[str, str]:
    return check.canary_id, f"{check.canary_namespace}/{check.canary_name}"


class _Linker:
    def __init__(self, runtime: Runtime, trees: Sequence[Node], checks: Sequence[Item]) -> None:
        self._runtime, self._checks = runtime, Catalog(checks, _scopes_of_check)
        roots = {node: tree for tree in trees for node in tree.walk()}
        self._nodes = Catalog(list(roots), lambda node: roots[node].scopes)
        self._by_canary = defaultdict[str, list[Item]](list)
        for check in checks:
            self._by_canary[check.canary_id].append(check)
        self._attached = 0

    async def view(self, node: Node, path: tuple[Node, ...], *, attached: bool = False) -> View:
        await asyncio.sleep(0)  # a large tree must delay no check
        shown: View = {name: getattr(node, name) for name in _SHOWN}
        path, children = (*path, node), []
        self._attached += attached
        gaps = ["its lookup has no current result"] if 0 < node.expires <= time.time() else []
        for child, selected in (await self._children(node, gaps)).items():
            if child in path:
                names = (each.name for each in (*path[path.index(child) :], child))
                shown["error"] = f"selectors make a cycle: {' -> '.join(names)}"
            elif len(path) > MAX_DEPTH:
                shown["error"] = f"selectors make the tree more than {MAX_DEPTH} levels deep"
            elif (attached or selected) and self._attached >= _MAX_ATTACHED:
                shown["error"] = f"selectors attach more than {_MAX_ATTACHED:,} components"
            else:
                children.append(await self.view(child, path, attached=attached or selected))
        checks = await self._linked(node, gaps)

        counts = Counter[str]()
        for below in children:
            counts.update(below["summary"])
        if not children:
            given = {name: n for name, n in node.summary.items() if isinstance(n, int)}
            counts.update(given or {node.status: 1})
        shown["summary"] = {status: counts[status] for status in _WORST_FIRST}
        healths = {node.health or node.status, *map(health_of, checks)}
        healths |= {below["health"] for below in children} | {"unknown" for _ in gaps}
        shown["health"] = next((health for health in _HEALTHS if health in healths), "healthy")
        shown["status_reason"] = "; ".join(filter(None, (node.status_reason, *dict.fromkeys(gaps))))
        await self._evaluate(node, shown)
        if node.status_expr and not children:
            shown["summary"] = {status: int(status == shown["status"]) for status in _WORST_FIRST}
        if "error" in shown:
            shown["health"] = "unhealthy"
        listed = sorted(checks, key=lambda check: _HEALTHS.index(health_of(check)))
        shown["checks"] = [
            {"id": check.id, "name": check.name, "status": health_of(check), "state": check.state}
            for check in listed[:_MAX_LISTED_CHECKS]
        ]
        return shown | {"components": children}

    async def _children(self, node: Node, gaps: list[str]) -> dict[Node, bool]:
        """The children, and whether a selector attached each. Adds to `gaps` what is missing."""
        children = dict.fromkeys(node.components, False)
        for selector in node.selectors:
            if not any(it is not node for it in self._nodes.select(selector)):
                gaps.append("a selector matches no component")
            matches = (it for it in self._nodes.select(selector) if it not in children)
            # One more than may still be attached is enough to show that there are too many.
            room = max(_MAX_ATTACHED - self._attached, 0) + 1
            children |= dict.fromkeys(islice((it for it in matches if it is not node), room), True)
            await asyncio.sleep(0)
        return children

    async def _linked(self, node: Node, gaps: list[str]) -> list[Item]:
        found: list[Item] = []
        for index, link in enumerate(node.component_checks):
            selected = self._checks.select(link.selector) if link.selector else []
            if not (linked := [*selected, *self._by_canary.get(node.inline_id(index), ())]):
                gaps.append(
                    "a selector matches no check" if link.selector else "a check has not run"
                )
            found += linked
            await asyncio.sleep(0)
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
        if shown["health"] not in _HEALTHS:
            shown["error"] = "healthExpr must give healthy, warning, unhealthy or unknown"
