"""Runs a trial in a process of its own, which the kernel ends if it runs away."""

import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor

CPU_SECONDS = 30
ADDRESS_SPACE = 4 << 30  # mostly what threads and engines reserve; the peak is checked apart

_children = multiprocessing.get_context("forkserver")
_children.set_forkserver_preload(
    ["pytest", "tests.limits.trials", "watchbill_canary.cli", "watchbill_monitoring.cli"]
)


def _run(name, size, folder):
    from tests.limits import trials

    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    os.chdir(folder)
    os.environ["KUBECONFIG"] = "none"
    complaint = getattr(trials, name)(size)
    used = resource.getrusage(resource.RUSAGE_SELF)
    return complaint, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime


def capped(name, size, folder):
    """The complaint, the peak memory in MiB and the seconds of CPU time."""
    with ProcessPoolExecutor(1, _children) as pool:
        return pool.submit(_run, name, size, folder).result()
