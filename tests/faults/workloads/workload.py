"""What the workloads share."""

import asyncio
from contextlib import nullcontext

from tests.faults.history import recorded
from tests.harness import OUTAGES


class Workload:
    group: str
    """Of the service's own kinds."""
    spoilable: tuple[str, str]
    """A kind, and a field of its spec that the checks do not read."""
    interventions = ()
    """What operators do to this service's objects. Every run has each at least once."""
    service = ""
    """The chart to install, with `values`, if the workload has another name."""
    values = None
    alone = False
    """Whether it needs the cluster for itself, and so gets a turn of its own."""
    sharded = False
    faults = {}
    """Its own, beside those that every workload gets."""

    def __init__(self, kube, rng):
        self.name = type(self).__name__.lower()
        self.kube = kube
        self.rng = rng
        self.history = None
        self._seen = {}
        self.reset()

    def reset(self):
        """Sets up what the invariants remember. Only `recorded` methods may change that."""

    def surroundings(self):
        """What must run before the replicas start."""
        return nullcontext()

    def flags(self, folder):
        return [f"--namespace={self.kube.namespace}"]

    def is_decisive(self, request):
        return True

    async def toggle(self, kind, obj):
        name = obj["metadata"]["name"]
        await (
            self.kube.create(obj)
            if await self.kube.absent(kind, name)
            else self.kube.delete(kind, name)
        )

    async def follow(self, kind, check):
        """Calls the method `check(all objects by uid, old, new)` at every event."""
        while True:
            try:
                listed = await self.kube.request("GET", await self.kube.path(kind))
                self.listed(check.__name__, listed["items"])  # this bridges a gap
                async for type, obj in self.kube.watch(kind, listed["metadata"]["resourceVersion"]):
                    if type == "ERROR":
                        break
                    self.changed(check.__name__, type, obj)
            except OUTAGES:
                await asyncio.sleep(0.2)

    @recorded
    def listed(self, check, objects):
        self._seen[check] = {obj["metadata"]["uid"]: obj for obj in objects}
        getattr(self, check)(self._seen[check], None, None)

    @recorded
    def changed(self, check, type, obj):
        objects, uid = self._seen[check], obj["metadata"]["uid"]
        old = objects.pop(uid, None)
        if type != "DELETED":
            objects[uid] = obj
            getattr(self, check)(objects, old, obj)

    @recorded
    def fault(self, name):
        """Marks in the history where a fault begins."""
