"""Links a tree that was just built to the other trees and to the checks.

To read those for each tree would cost the square of their number whenever all trees are due at
once, as after a start. So builds that end close together share one reading.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

import msgspec

from checkstore.database import Database
from probing.probe import Runtime
from topologies import rollup
from topologies.rollup import Forest, View
from topologies.tree import Node

SHARED_SECONDS = 1


@dataclass
class _Scope:
    """What selectors can see: one namespace, or all of them if the policy allows that."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    forest: Forest | None = None
    trees: dict[str, Node] = field(default_factory=dict)
    """Those of the forest, by id."""
    expiry: asyncio.TimerHandle | None = None

    def keep(self, forest: Forest, trees: list[Node]) -> None:
        self.forget()
        self.forest, self.trees = forest, {it.id: it for it in trees}
        self.expiry = asyncio.get_running_loop().call_later(SHARED_SECONDS, self.forget)

    def forget(self) -> None:
        if self.expiry:
            self.expiry.cancel()
        self.forest, self.trees, self.expiry = None, {}, None


class Surroundings:
    def __init__(self, runtime: Runtime, database: Database) -> None:
        self._runtime, self._database = runtime, database
        self._scopes = defaultdict[str, _Scope](_Scope)

    async def view(self, root: Node, *, afresh: bool) -> View:
        """Unless it is `afresh`, what lies outside `root` may be a second old.

        Raises Unavailable.
        """
        is_shared = "other-namespaces" in self._runtime.policy.allowed
        scope = self._scopes["" if is_shared else root.namespace]
        async with scope.turn:
            forest, own = scope.forest, None if afresh else _stand_in(root, scope)
            if not (forest and own):
                namespaces = None if is_shared else [root.namespace]
                trees, checks = await rollup.load(self._database, namespaces, instead=root)
                forest, own = Forest(self._runtime, trees, checks), root
                scope.keep(forest, trees)
        return await forest.view(own)


def _stand_in(root: Node, scope: _Scope) -> Node | None:
    """What to view for `root` in the scope's forest, or None if that forest will not do."""
    if root.links_checks() and not any(it.links_checks() for it in scope.trees.values()):
        return None  # the checks were not read
    if not any(it.selectors for it in root.walk()):
        return root
    # Selectors may lead back into the tree itself, so the forest must have it as it is now.
    known = scope.trees.get(root.id)
    return known if msgspec.json.encode(known) == msgspec.json.encode(root) else None
