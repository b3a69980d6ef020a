"""Where Canaries and Topologies come from: the cluster, or the files of `serve FILE...`."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from k8score import Error, Manager, Object
from watchbill_canary.alerts import Resources, validation
from watchbill_canary.api import OWN_KINDS, Canary, Topology
from watchbill_canary.api.topology import TopologyStatus
from watchbill_canary.controllers.canary import CanaryController
from watchbill_canary.controllers.selection import Selection
from watchbill_canary.controllers.topology import TopologyController
from watchbill_canary.history.retention import Owners
from watchbill_canary.running import files
from watchbill_canary.topology.schedule import RETRY_SECONDS, Trees

log = logging.getLogger(__name__)

_POLL_SECONDS = 2


class Source(Owners, Protocol):
    def has_topology(self, uid: str) -> bool: ...

    async def build_now(self, uid: str) -> TopologyStatus | None:
        """Builds a Topology's tree. None if it does not run here yet."""

    async def rebalance(self) -> None:
        """Returns when all that has moved to other replicas has stopped here."""


class ClusterSource:
    def __init__(self, manager: Manager, trees: Trees, selection: Selection) -> None:
        self._scheduler, self._selection = trees.scheduler, selection
        self._canaries = CanaryController(manager, trees.scheduler, selection)
        self._topologies = TopologyController(manager, trees, selection)
        self._by_uid = manager.cache(Canary).index(lambda canary: [canary.metadata.uid])
        self._caches = manager.cache(Canary), manager.cache(Topology, optional=True)

    def has_topology(self, uid: str) -> bool:
        return self._topologies.exists(uid)

    async def build_now(self, uid: str) -> TopologyStatus | None:
        return await self._topologies.build_now(uid)

    async def rebalance(self) -> None:
        await self._canaries.rebalance()
        await self._topologies.rebalance()

    def missing(self, uid: str, root: str) -> bool:
        running = uid in self._scheduler.entries or self.has_topology(uid)
        if running or not self._selection.mine(root) or self._is_unreadable(root):
            return False
        return not any(it.key in self._canaries.arriving for it in self._by_uid[root])

    def deleted(self, root: str) -> bool:
        kept = self.has_topology(root) or self._is_unreadable(root)
        return not kept and all(it.deleting for it in self._by_uid[root])

    def _is_unreadable(self, uid: str) -> bool:
        """Such an object keeps its history, since somebody may yet mend it."""
        unreadable = (it for cache in self._caches for it in cache.unreadable.values())
        return any(it.metadata.uid == uid for it in unreadable)


class FileSource:
    def __init__(
        self,
        manager: Manager,
        trees: Trees,
        selection: Selection,
        paths: tuple[str, ...],
        resources: Resources,
    ) -> None:
        self._resources = resources
        self._trees, self._scheduler, self._selection = trees, trees.scheduler, selection
        self._paths, self._namespace = paths, manager.settings.namespace
        self._objects: dict[str, Object] | None = None
        self._builders: dict[str, asyncio.Task[None]] = {}
        manager.task(self._run)

    def has_topology(self, uid: str) -> bool:
        return uid in self._builders

    async def build_now(self, uid: str) -> TopologyStatus | None:
        return await self._trees.build_now(uid)

    async def rebalance(self) -> None:
        """Files are never shared between replicas."""

    def missing(self, uid: str, root: str) -> bool:
        return not (uid in self._scheduler.entries or self.has_topology(uid))

    def deleted(self, root: str) -> bool:
        return self._objects is not None and root not in self._objects

    async def _run(self) -> None:
        await self._scheduler.started.wait()
        seen = None
        async with asyncio.TaskGroup() as tasks:
            while True:
                if (stamps := [_stamp(path) for path in self._paths]) != seen:
                    await self._follow(await self._read(), tasks)
                    seen = stamps
                await asyncio.sleep(_POLL_SECONDS)

    async def _read(self) -> dict[str, Object]:
        """While any file is unreadable, nothing is dropped, since it may be in that file."""
        kinds = (Canary, Topology, *OWN_KINDS)
        contents = await asyncio.to_thread(files.read, self._paths, self._namespace, None, kinds)
        if contents.errors and self._objects is None:
            raise Error("; ".join(contents.errors))
        for error in contents.errors:
            log.error("%s", error)
        found = {
            it.metadata.uid: it
            for _, it in contents.objects
            if isinstance(it, OWN_KINDS) or self._selection.includes(it)
        }
        for each in found.values():
            if problem := await validation.problem(each, self._trees.runtime.evaluator):
                log.error("the %s %s is Invalid: %s", each.resource.kind, each.key, problem)
        return (self._objects or {}) | found if contents.errors else found

    async def _follow(self, found: dict[str, Object], tasks: asyncio.TaskGroup) -> None:
        old, self._objects = self._objects or {}, found
        for kind in OWN_KINDS:
            self._resources.by_kind[kind] = [it for it in found.values() if isinstance(it, kind)]
        for uid, each in found.items():
            if isinstance(each, Canary):
                self._scheduler.follow(each)
            elif isinstance(each, Topology) and each != old.get(uid):
                await self._stop_building(uid)
                self._builders[uid] = tasks.create_task(self._keep_building(each))
        for uid in old.keys() - found.keys():
            if await self._stop_building(uid):
                await self._trees.drop(uid)
            await self._scheduler.discard(uid)

    async def _keep_building(self, topology: Topology) -> None:
        while True:
            try:
                pause = (await self._trees.follow(topology)).due - time.time()
            except Exception:  # as with a controller, one Topology must not end the process
                log.exception("cannot build the Topology %s", topology.key)
                pause = RETRY_SECONDS
            await asyncio.sleep(min(max(pause, 0.01), RETRY_SECONDS))

    async def _stop_building(self, uid: str) -> bool:
        if task := self._builders.pop(uid, None):
            task.cancel()
            await asyncio.wait([task])
        return bool(task)


def _stamp(path: str) -> tuple[int, int, int] | None:
    with suppress(OSError):
        info = Path(path).stat()
        return info.st_ino, info.st_size, info.st_mtime_ns
    return None
