"""Builds each Topology on its schedule, stores the tree and runs its inline checks."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from k8score import Key, Manager, add_finalizer, remove_finalizer
from watchbill_canary.api.topology import FINALIZER, Topology, TopologyStatus
from watchbill_canary.controllers.selection import Selection
from watchbill_canary.history import queries
from watchbill_canary.history.schema import Unavailable
from watchbill_canary.history.writer import Writer
from watchbill_canary.probe import Failure, Invalid, Runtime
from watchbill_canary.scheduling.scheduler import Scheduler
from watchbill_canary.text import shortened
from watchbill_canary.topology import build, rollup
from watchbill_canary.topology.tree import Node

_RETRY_SECONDS = 60


@dataclass(eq=False)
class _Built:
    uid: str
    version: object = None
    due: float = 0
    size: int = 0
    status: TopologyStatus | None = None
    inline: set[str] = field(default_factory=set)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class TopologyController:
    def __init__(
        self,
        manager: Manager,
        runtime: Runtime,
        scheduler: Scheduler,
        writer: Writer,
        selection: Selection,
    ) -> None:
        self.topologies = manager.cache(Topology, optional=True)
        self._client, self._events = manager.client, manager.events
        self._runtime, self._scheduler = runtime, scheduler
        self._writer, self._selection = writer, selection
        self._built: dict[Key, _Built] = {}
        self._by_uid = self.topologies.index(lambda topology: [topology.metadata.uid])
        self._controller = manager.controller(
            "topology",
            self.topologies,
            self.reconcile,
            gone=self._drop,
            timeout=build.BUILD_SECONDS + 300,
        )

    def find(self, uid: str) -> Topology | None:
        return next((it for it in self._by_uid[uid] if self._selection.includes(it)), None)

    async def reconcile(self, topology: Topology) -> float | None:
        await self._scheduler.started.wait()
        key, uid = topology.key, topology.metadata.uid
        if not self._selection.mine(uid):
            await self._drop(key, retire=False)
            return None
        built = self._built.get(key)
        replaced = built and built.uid != uid
        if replaced or topology.deleting or not self._selection.includes(topology):
            await self._drop(key)
        if topology.deleting:
            self._writer.keep_tree(uid, None)
            await remove_finalizer(self._client, topology, FINALIZER)
            return None
        if not self._selection.includes(topology):
            return None
        topology = await add_finalizer(self._client, topology, FINALIZER)
        built = self._built.setdefault(key, _Built(uid))
        async with built.turn:
            if built.version is None:
                await self._take_over(topology, built)
            if built.version != _version(topology) or time.time() >= built.due:
                await self._build(topology, built, requested=False)
        current = self.topologies.get(key)
        if built.status and current and current.metadata.uid == uid and self._holds(key, built):
            await self._client.patch_status(current, built.status)
        # Cron follows the wall clock, which may be set meanwhile.
        return min(max(built.due - time.time(), 0.01), _RETRY_SECONDS)

    async def build_now(self, topology: Topology) -> TopologyStatus | None:
        """None if it does not run here yet."""
        if not (built := self._built.get(topology.key)):
            return None
        async with built.turn:
            await self._build(topology, built, requested=True)
        self._controller.enqueue(topology.key)
        return built.status

    async def rebalance(self) -> None:
        for key, built in list(self._built.items()):
            if not self._selection.mine(built.uid):
                await self._drop(key, retire=False)
        for topology in self.topologies:
            self._controller.enqueue(topology.key)

    def _holds(self, key: Key, built: _Built) -> bool:
        return self._built.get(key) is built and self._selection.mine(built.uid)

    async def _take_over(self, topology: Topology, built: _Built) -> None:
        """The inline checks of the last good tree must run even if no build succeeds here."""
        with suppress(Unavailable, Invalid):
            if not self._writer.failure and (
                stored := await queries.tree(self._writer.database, built.uid)
            ):
                await self._adopt(topology, built, msgspec.json.decode(stored, type=Node))

    async def _build(self, topology: Topology, built: _Built, *, requested: bool) -> None:
        verdict, error, when, started = "Built", "", None, time.time()
        try:
            if (when := build.schedule_of(topology)) or requested:
                await self._publish(topology, built, await build.build(self._runtime, topology))
            elif not built.size:
                verdict = ""
        except (Invalid, Failure) as failure:
            verdict = "Invalid" if isinstance(failure, Invalid) else "Failed"
            error = shortened(str(failure), self._runtime.policy.max_message)
            self._events.warning(topology, verdict, error)
        built.version = _version(topology)
        built.due = when.after(time.time(), started) if when else float("inf")
        if error and when:
            built.due = min(built.due, time.time() + _RETRY_SECONDS)
        built.status = TopologyStatus(
            status=verdict,
            error_message=error,
            components=built.size,
            observed_generation=topology.metadata.generation,
            persistent_id=built.uid,
        )

    async def _publish(self, topology: Topology, built: _Built, root: Node) -> None:
        if not self._holds(topology.key, built):
            return
        self._writer.keep_tree(built.uid, msgspec.json.encode(root).decode())
        await self._adopt(topology, built, root)
        await self._writer.settle()
        try:
            trees, checks = await rollup.load(self._writer.database)
        except Unavailable as error:
            raise Failure(f"the tree is built, but the history is unavailable: {error}") from None
        trees = [root, *(tree for tree in trees if tree.id != root.id)]
        shown = await rollup.view(self._runtime, root, trees, checks)
        await build.push(self._runtime, topology, shown)
        if problem := rollup.problem(shown):
            raise Invalid(problem)

    async def _adopt(self, topology: Topology, built: _Built, root: Node) -> None:
        if not self._holds(topology.key, built):
            return
        canaries = build.inline_canaries(topology, root)
        for canary in canaries:
            self._scheduler.follow(canary, depth=1, root=built.uid)
        old, built.inline = built.inline, {canary.metadata.uid for canary in canaries}
        built.size = sum(1 for _ in root.walk()) - 1
        for uid in old - built.inline:
            await self._scheduler.discard(uid)

    async def _drop(self, key: Key, *, retire: bool = True) -> None:
        if built := self._built.pop(key, None):
            for uid in built.inline:
                await (self._scheduler.discard if retire else self._scheduler.hand_over)(uid)
            if retire:
                self._writer.keep_tree(built.uid, None)


def _version(topology: Topology) -> object:
    return topology.metadata.generation, topology.metadata.labels
