"""Kills a replica at each sort of write that it makes: once just before, and once just after."""

import asyncio
import signal
import time
from functools import partial

_QUIET_SECONDS = 12


def sort_of(request):
    """The verb, the resource and the fields, without any names or values."""
    parts = request.path.split("/")
    election = "election " * (parts[2] == "coordination.k8s.io")
    parts = parts[3 if parts[1] == "api" else 4 :]
    resource, *rest = parts[2:] if parts[0] == "namespaces" and parts[2:] else parts
    body = request.json() if request.body else {}
    fields = [name for name in ("spec", "status", "data") if name in body]
    fields += sorted(
        body.get("metadata", {}).keys() & {"annotations", "finalizers", "labels", "ownerReferences"}
    )
    labels = body.get("metadata", {}).get("labels", {})
    fields += [str(labels[key]) for key in labels if key == "watchbill.dev/repair"]  # each step
    return (
        f"{election}{request.method} {'/'.join([resource, *rest[1:]])} {','.join(fields)}".strip()
    )


class Kills:
    """Start it before the service has anything to do, since some writes come only once."""

    def __init__(self, arena):
        self.done = []
        self._arena = arena
        self._killed = []
        self._last = time.monotonic()
        for replica in arena.replicas:
            replica.proxy.intercept = partial(self._intercept, replica)

    async def finish(self):
        """Returns when a leader has been at work for a while, and has shown no new sort."""
        self._last = time.monotonic()
        while time.monotonic() < self._last + _QUIET_SECONDS:
            await asyncio.sleep(1)
            if not any(replica.leads for replica in self._arena.replicas):
                self._last = time.monotonic()
        for replica in self._arena.replicas:
            replica.proxy.intercept = None

    async def _intercept(self, replica, request, forward):
        service = replica.service
        if not request.is_write:
            return await forward()
        if any(service is it for it in self._killed):
            return replica.proxy.drop()  # a write that comes only once is left to its successor
        for moment in ("before", "after"):
            if (point := f"{moment} {sort_of(request)}") not in self.done:
                self.done.append(point)
                self._killed.append(service)
                if moment == "after":
                    await forward()
                replica.signal(signal.SIGKILL)
                self._last = time.monotonic()
                return replica.proxy.drop()
        return await forward()
