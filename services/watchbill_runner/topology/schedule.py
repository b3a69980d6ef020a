"""Builds each Topology when it is due, stores its tree and runs its inline checks."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from checkstore import trees as stored_trees
from checkstore.database import Unavailable
from checkstore.writer import Writer
from probing.probe import Failure, Invalid, Runtime
from probing.text import shortened
from topologies import rollup
from topologies.tree import Node
from watchbill_runner.api.topology import Topology, TopologyStatus
from watchbill_runner.scheduling.scheduler import Scheduler
from watchbill_runner.topology import build
from watchbill_runner.topology.surroundings import Surroundings

RETRY_SECONDS = 60


@dataclass(eq=False)
class Built:
    topology: Topology
    version: object = None
    due: float = 0
    size: int = 0
    status: TopologyStatus | None = None
    inline: set[str] = field(default_factory=set)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def uid(self) -> str:
        return self.topology.metadata.uid


@dataclass(frozen=True)
class Trees:
    runtime: Runtime
    scheduler: Scheduler
    writer: Writer
    mine: Callable[[str], bool]
    failed: Callable[[Topology, str, str], None]
    """Is given the reason and the cause of each build that fails."""
    built: dict[str, Built] = field(default_factory=dict)
    """By the Topology's uid."""

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings(self.runtime, self.writer.database)

    async def follow(self, topology: Topology) -> Built:
        """Builds the tree if the Topology is new, has changed or is due."""
        built = self.built.setdefault(topology.metadata.uid, Built(topology))
        async with built.turn:
            built.topology = topology
            if built.version is None:
                await self._take_over(built)
            if built.version != _version(topology) or time.time() >= built.due:
                await self._build(built, requested=False)
        return built

    async def build_now(self, uid: str) -> TopologyStatus | None:
        """None if it does not run here."""
        if not (built := self.built.get(uid)):
            return None
        async with built.turn:
            await self._build(built, requested=True)
        return built.status

    async def drop(self, uid: str, *, retire: bool = True) -> None:
        """Without `retire`, its tree and its checks stay for the replica that runs it next."""
        if built := self.built.pop(uid, None):
            for inline in built.inline:
                await (self.scheduler.discard if retire else self.scheduler.hand_over)(inline)
        if retire and uid:
            self.writer.drop_tree(uid)

    def holds(self, built: Built) -> bool:
        return self.built.get(built.uid) is built and self.mine(built.uid)

    async def _take_over(self, built: Built) -> None:
        """The inline checks of the last good tree must run even if no build succeeds here."""
        with suppress(Unavailable, Invalid):
            if not self.writer.failure:
                for root in await stored_trees.find(self.writer.database, Node, id=built.uid):
                    await self._adopt(built, root)

    async def _build(self, built: Built, *, requested: bool) -> None:
        topology, verdict, error, when, started = built.topology, "Built", "", None, time.time()
        root = None
        try:
            if (when := build.schedule_of(topology)) or requested:
                root = await build.build(self.runtime, topology)
                await self._publish(built, root, requested=requested)
            elif not built.size:
                verdict = ""
        except (Invalid, Failure) as failure:
            verdict = "Invalid" if isinstance(failure, Invalid) else "Failed"
            error = shortened(str(failure), self.runtime.policy.max_message)
            self.failed(topology, verdict, error)
            if not root:
                await self._mark_failed(built, error)
        built.version = _version(topology)
        built.due = when.after(time.time(), started) if when else float("inf")
        if error and when:
            built.due = min(built.due, time.time() + RETRY_SECONDS)
        built.status = msgspec.structs.replace(  # which leaves empty fields unwritten
            TopologyStatus(),
            status=verdict,
            error_message=error,
            components=built.size,
            observed_generation=topology.metadata.generation,
            persistent_id=built.uid,
        )

    async def _publish(self, built: Built, root: Node, *, requested: bool) -> None:
        if not self.holds(built):
            return
        self._store(root)
        await self._adopt(built, root)
        await self.writer.settle()
        # A view reads every tree and check in reach, so it is made only if something needs it.
        if built.topology.spec.push or rollup.may_have_a_problem(root) or self.writer.failure:
            await self._vet_and_push(built, root, requested=requested)

    async def _vet_and_push(self, built: Built, root: Node, *, requested: bool) -> None:
        try:
            shown = await self._surroundings.view(root, afresh=requested)
        except Unavailable as error:
            raise Failure(f"the tree is built, but the history is unavailable: {error}") from None
        await build.push(self.runtime, built.topology, shown)
        if problem := rollup.problem(shown):
            raise Invalid(problem)

    async def _mark_failed(self, built: Built, error: str) -> None:
        """Readers then see the last good tree with the error, or an empty one if there is none."""
        if self.writer.failure:
            return
        with suppress(Unavailable):
            stored = await stored_trees.find(self.writer.database, Node, id=built.uid)
            root = stored[0] if stored else build.empty_root(built.topology)
            if self.holds(built) and root.build_error != error:
                root.build_error = error
                self._store(root)

    def _store(self, root: Node) -> None:
        self.writer.keep_tree(root.id, root.namespace, msgspec.json.encode(root).decode())

    async def _adopt(self, built: Built, root: Node) -> None:
        if not self.holds(built):
            return
        canaries = build.inline_canaries(built.topology, root)
        for canary in canaries:
            self.scheduler.follow(canary, depth=1, root=built.uid)
        old, built.inline = built.inline, {canary.metadata.uid for canary in canaries}
        built.size = sum(1 for _ in root.walk()) - 1
        for uid in old - built.inline:
            await self.scheduler.discard(uid)


def _version(topology: Topology) -> object:
    return topology.metadata.generation, topology.metadata.labels, topology.spec
