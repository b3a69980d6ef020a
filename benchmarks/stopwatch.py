"""How long a burst of writes takes, and whose CPU that is."""

import time
from contextlib import contextmanager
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


def compare(bench, name, served, bare, at_most):
    def against(part):
        return ratios(*([getattr(it, part) for it in laps] for laps in (served, bare)))

    bench.figure(name, "s", [it.seconds for it in served])
    bench.figure(f"{name}, against the bare writes", "x", against("seconds"), at_most)
    bench.figure(f"{name}, the control plane's CPU against theirs", "x", against("plane"))
    bench.figure(f"{name}, the clients' CPU against theirs", "x", against("clients"))
    shares = [100 * it.plane / (it.plane + it.clients) for it in served]
    bench.figure(f"{name}, the control plane's share of the CPU", "%", shares)
    for how, laps in (("served", served), ("bare", bare)):
        busy = [(it.plane + it.clients) / it.seconds for it in laps]
        bench.figure(f"{name}, cores busy when {how}", "", busy)
