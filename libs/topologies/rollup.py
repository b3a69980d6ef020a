"""Links trees to checks and to each other, and rolls health up. Done at each read."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from checkstore import checks as stored_checks
from checkstore import trees as stored_trees
from checkstore.checks import Check, Which
from checkstore.database import Database
from checkstore.pacing import pace
from probing.expressions.pool import Expression, ExpressionError
from probing.probe import Runtime
from topologies import health
from topologies.matching import Catalog, health_of
from topologies.tree import MAX_COMPONENTS, MAX_DEPTH, Node

View = dict[str, Any]

_SHOWN = ["id", "name", "namespace", "type", "icon", "owner", "tooltip", "lifecycle", "labels"]
_SHOWN += ["order", "hidden", "status", "status_reason", "health", "external_id", "properties"]
_SHOWN += ["build_error"]
_MAX_ATTACHED = MAX_COMPONENTS
_MAX_LISTED_CHECKS = 100


async def load(
    database: Database, namespaces: Collection[str] | None = None, *, instead: Node | None = None
) -> tuple[list[Node], list[Check]]:
    """The stored trees of these namespaces, and the checks that they may link.

    `instead` takes the place of the stored tree with its id.
    """
    roots = await stored_trees.find(database, Node, namespaces=namespaces)
    if instead:
        roots = [instead, *(it for it in roots if it.id != instead.id)]
    for root in roots:
        await pace()
        if root.links_checks():
            return roots, await stored_checks.find(database, time.time(), Which(homes=namespaces))
    return roots, []


class Forest:
    """Trees, and the checks that they may link. Its indexes serve all of the trees."""

    def __init__(self, runtime: Runtime, trees: Sequence[Node], checks: Sequence[Check]) -> None:
        self._runtime = runtime
        self._is_shared = "other-namespaces" in runtime.policy.allowed
        self._reaches = defaultdict[str, _Reach](_Reach)
        for tree in trees:
            self._reach_of(tree.namespace).trees.append(tree)
        for check in checks:
            self._reach_of(check.canary_namespace).checks.append(check)

    async def view(self, root: Node) -> View:
        """`root` as the API shows it. A component with a fault has an `error`, and is unhealthy."""
        shown = await _Linker(self._runtime, self._reach_of(root.namespace)).view(root, ())
        if not root.status_expr:
            shown["status"] = shown["health"]
        return shown

    def _reach_of(self, namespace: str) -> "_Reach":
        return self._reaches["" if self._is_shared else namespace]


def walk(shown: View) -> Iterator[View]:
    yield shown
    for child in shown.get("components", ()):
        yield from walk(child)


def may_have_a_problem(root: Node) -> bool:
    """Only selectors of components and expressions can be at fault in a tree that was built."""
    return any(it.selectors or it.status_expr or it.health_expr for it in root.walk())


def problem(shown: View) -> str:
    return next((f"{it['name']}: {it['error']}" for it in walk(shown) if "error" in it), "")


def _scopes_of_check(check: Check) -> tuple[str, str]:
    return check.canary_id, f"{check.canary_namespace}/{check.canary_name}"


@dataclass
class _Reach:
    """What the selectors of one namespace can see."""

    trees: list[Node] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)

    @cached_property
    def component_catalog(self) -> Catalog[Node]:
        roots = {node: tree for tree in self.trees for node in tree.walk()}
        return Catalog(list(roots), lambda node: roots[node].scopes)

    @cached_property
    def check_catalog(self) -> Catalog[Check]:
        return Catalog(self.checks, _scopes_of_check)

    @cached_property
    def checks_by_canary(self) -> dict[str, list[Check]]:
        found = defaultdict(list)
        for check in self.checks:
            found[check.canary_id].append(check)
        return found


class _Linker:
    """Makes the view of one tree."""

    def __init__(self, runtime: Runtime, reach: _Reach) -> None:
        self._runtime, self._reach, self._attached = runtime, reach, 0

    async def view(self, node: Node, path: tuple[Node, ...], *, attached: bool = False) -> View:
        await pace()
        shown: View = {name: getattr(node, name) for name in _SHOWN}
        path, children = (*path, node), []
        self._attached += attached
        # 1. Link the children and the checks, and note where evidence is missing.
        gaps = ["its lookup has no current result"] if 0 < node.expires <= time.time() else []
        if node.build_error:
            gaps.append(f"its last build failed: {node.build_error}")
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
        shown["status_reason"] = "; ".join(filter(None, (node.status_reason, *dict.fromkeys(gaps))))

        # 2. Work out the health. A leaf's statusExpr gives the status that it states.
        def roll_up() -> None:
            own = health.own(node, shown["status"], map(health_of, checks), has_gaps=bool(gaps))
            shown["health"] = health.worst([own, *(below["health"] for below in children)])
            below = [each["summary"] for each in children]
            shown["summary"] = health.summary(node, shown["status"], own, below)

        roll_up()
        if node.status_expr:
            shown["status"] = await self._evaluate(node, "status", shown) or shown["status"]
            if not children:
                roll_up()
        # 3. An expression may tolerate failures, but not make up evidence.
        if node.health_expr:
            shown["health"] = await self._stated_health(node, shown, has_gaps=bool(gaps))
        if "error" in shown:
            shown["health"] = "unhealthy"
        if not children and (node.health_expr or "error" in shown):
            shown["summary"] = health.counted_as(shown["health"])
        listed = sorted(checks, key=lambda check: health.WORST_FIRST.index(health_of(check)))
        shown["checks"] = [
            {"id": check.id, "name": check.name, "status": health_of(check), "state": check.state}
            for check in listed[:_MAX_LISTED_CHECKS]
        ]
        return shown | {"components": children}

    async def _children(self, node: Node, gaps: list[str]) -> dict[Node, bool]:
        """The children, and whether a selector attached each. Adds to `gaps` what is missing."""
        children = dict.fromkeys(node.components, False)
        for selector in node.selectors:
            if not any(it is not node for it in self._reach.component_catalog.select(selector)):
                gaps.append("a selector matches no component")
            matches = (
                it for it in self._reach.component_catalog.select(selector) if it not in children
            )
            # One more than may still be attached is enough to show that there are too many.
            room = max(_MAX_ATTACHED - self._attached, 0) + 1
            children |= dict.fromkeys(islice((it for it in matches if it is not node), room), True)
            await pace()
        return children

    async def _linked(self, node: Node, gaps: list[str]) -> list[Check]:
        found: list[Check] = []
        for index, link in enumerate(node.component_checks):
            selected = self._reach.check_catalog.select(link.selector) if link.selector else []
            uid = "" if link.inline is None else node.inline_id(index)
            inline = self._reach.checks_by_canary.get(uid, ()) if uid else ()
            if not (linked := [*selected, *inline]):
                gaps.append(
                    "a selector matches no check" if link.selector else "a check has not run"
                )
            found += linked
            await pace()
        return list({check.id: check for check in found}.values())

    async def _stated_health(self, node: Node, shown: View, *, has_gaps: bool) -> str:
        stated, counts = await self._evaluate(node, "health", shown), shown["summary"]
        if stated not in health.WORST_FIRST:
            shown.setdefault("error", "healthExpr must give healthy, warning, unhealthy or unknown")
        if stated != "healthy":
            return stated
        has_evidence = any(counts[name] for name in ("healthy", "warning", "unhealthy"))
        if has_gaps or ("summary" in node.health_expr and not has_evidence):
            return "unknown"
        if counts["unknown"]:  # it must hold even if all that is unknown has failed
            at_worst = counts | {"unknown": 0, "unhealthy": counts["unhealthy"] + counts["unknown"]}
            if await self._evaluate(node, "health", shown | {"summary": at_worst}) != stated:
                return "unknown"
        return stated

    async def _evaluate(self, node: Node, field: str, shown: View) -> str:
        """Gives an empty text if the expression fails, and says why in `shown`."""
        expression = Expression("cel", getattr(node, f"{field}_expr"))
        variables = {"summary": shown["summary"], "self": dict(shown)}
        try:
            return await self._runtime.evaluator.evaluate(expression, variables, node.id)
        except ExpressionError as error:
            shown["error"] = f"{field}Expr: {error}"
            return ""
