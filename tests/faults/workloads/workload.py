"""What the workloads share."""

import asyncio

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
    faults = {}
    """Its own, beside those that every workload gets."""

    def __init__(self, kube, rng):
        self.kube = kube
        self.rng = rng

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
        """Calls `check(all objects by uid, old, new)` at every event. A list bridges a gap."""
        while True:
            try:
                listed = await self.kube.request("GET", await self.kube.path(kind))
                state = {obj["metadata"]["uid"]: obj for obj in listed["items"]}
                check(state, None, None)
                async for type, obj in self.kube.watch(kind, listed["metadata"]["resourceVersion"]):
                    if type == "ERROR":
                        break
                    old = state.pop(obj["metadata"]["uid"], None)
                    if type != "DELETED":
                        state[obj["metadata"]["uid"]] = obj
                        check(state, old, obj)
            except OUTAGES:
                await asyncio.sleep(0.2)
