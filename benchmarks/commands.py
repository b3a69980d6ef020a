"""The everyday commands on the demo's small cluster, beside `kubectl get`."""

import asyncio
import os
import subprocess
import sys
import time

from benchmarks.report import main, ratios
from localkube.processes import running
from localkube.programs import KUBECTL, fetch
from tests.harness import until

EVERYDAY = [
    "status",
    "lease status",
    "lease leases",
    "lease usage",
    "nodes status",
    "nodes plan",
    "storage status",
    "canary status",
    "monitoring status",
]
LIBRARIES = "import aiohttp, click, msgspec, uvloop, yaml"


def cost(argv, env):
    """The CPU and the wall time, in milliseconds."""
    started = time.perf_counter()
    process = subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, argv
    return (usage.ru_utime + usage.ru_stime) * 1000, (time.perf_counter() - started) * 1000


async def measure(bench):
    watchbill, log = [sys.executable, "-m", "watchbill"], bench.folder / "up.log"
    programs = {"kubectl": [await fetch(*KUBECTL) / "kubectl", "get", "pools", "--all-namespaces"]}
    programs["Python with only the libraries"] = [sys.executable, "-c", LIBRARIES]
    programs |= {f"watchbill {it}": [*watchbill, *it.split()] for it in EVERYDAY}
    async with running([*watchbill, "up", "--dir", bench.folder / "demo"], log=log):
        await until(lambda: "Ctrl-C" in log.read_text(), 300)
        kubeconfig = next((bench.folder / "demo").glob("**/kubeconfig"))
        env = os.environ | {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(bench.folder)}
        costs = {name: [] for name in programs}
        for _ in range(bench.rounds + 1):
            for name, argv in programs.items():
                costs[name].append(await asyncio.to_thread(cost, argv, env))
    # The first round fills kubectl's cache of the server's kinds.
    cpu = {name: [it[0] for it in found[1:]] for name, found in costs.items()}
    baseline = cpu.pop("kubectl")
    bench.figure("kubectl get: CPU", "ms", baseline)
    for name, values in cpu.items():
        target = 3 if name.startswith("watchbill") else None
        bench.figure(f"{name}: CPU against kubectl's", "x", ratios(values, baseline), target)
    waits = [it[1] for it in costs["watchbill lease usage"][1:]]
    bench.figure("watchbill lease usage: the wait", "ms", waits)


if __name__ == "__main__":
    main(measure)
