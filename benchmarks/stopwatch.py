"""How long a burst of writes takes, and whose CPU that is."""

import asyncio
import ctypes
import json
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from benchmarks.report import ratios
from tests.harness import cpu_seconds


@dataclass
class Lap:
    seconds: float = 0
    plane: float = 0
    """CPU seconds of the API server, etcd and the controller manager."""
    clients: float = 0
    """CPU seconds of the benchmark and the service."""


def exact_cpu_seconds(pid):
    """Of one process, without its children. /proc counts only hundredths of a second."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


@contextmanager
def lap(bench, service=None):
    def read():
        plane = sum(cpu_seconds(process.pid) for process in bench.plane.processes.values())
        clients = time.process_time() + (service.cpu_seconds() if service else 0)
        return time.perf_counter(), plane, clients

    taken, before = Lap(), read()
    yield taken
    taken.seconds, taken.plane, taken.clients = (
        later - earlier for earlier, later in zip(before, read(), strict=True)
    )


@asynccontextmanager
async def idle_watch(client, *kinds, namespace=""):
    """Watches that drop what they get. Any controller costs the control plane that much."""

    async def watch(kind, started):
        page = await anext(client.pages(kind.resource, namespace, fields="metadata.name=none"))
        params = {"watch": "true", "resourceVersion": page.metadata.resource_version}
        while True:  # the server ends a watch that falls behind
            path, last = kind.resource.path(namespace), None
            async for events in client._transport.messages(path, params, {}, 60):
                started.set()
                last = events[-1] if events else last
            if not last or (event := json.loads(last))["type"] == "ERROR":
                raise RuntimeError("the idle watch cannot resume, so it would cost too little")
            params["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]

    async with asyncio.TaskGroup() as tasks:
        watches = []
        for kind in kinds:
            watches.append(tasks.create_task(watch(kind, started := asyncio.Event())))
            await started.wait()
        yield
        for task in watches:
            task.cancel()


def compare(bench, name, served, bare, at_most, watched=()):
    """`watched` are the bare writes again, beside an idle watch."""

    def against(part):
        return ratios(*([getattr(it, part) for it in laps] for laps in (served, bare)))

    bench.figure(name, "s", [it.seconds for it in served])
    bench.figure(f"{name}, against the bare writes", "x", against("seconds"), at_most)
    if watched:
        times = ([it.seconds for it in laps] for laps in (served, watched))
        bench.figure(f"{name}, against those with an idle watch", "x", ratios(*times), 1.15)
    bench.figure(f"{name}, the control plane's CPU against theirs", "x", against("plane"))
    bench.figure(f"{name}, the clients' CPU against theirs", "x", against("clients"))
    shares = [100 * it.plane / (it.plane + it.clients) for it in served]
    bench.figure(f"{name}, the control plane's share of the CPU", "%", shares)
    for how, laps in (("served", served), ("bare", bare)):
        busy = [(it.plane + it.clients) / it.seconds for it in laps]
        bench.figure(f"{name}, cores busy when {how}", "", busy)
