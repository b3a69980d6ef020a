"""The lease service reads a large vCenter, which is govmomi's simulator."""

import time
from pathlib import Path

from benchmarks.report import main
from tests.harness import install, until
from tests.lease.objects import condition, pool
from tests.lease.vcenter import VCENTER, proxied, simulated_vcenter


async def measure(bench):
    await bench.cluster()
    kube, count = bench.kube, round(5000 * bench.scale)
    bench.release = await install(bench.plane, "lease", {"vcenterSecrets": ["default/login"]})
    seconds, cpu, calls = [], [], []

    async def is_read():
        obj = await kube.get(VCENTER, "lab")
        assert condition(obj, "Reachable")["observedGeneration"] == obj["metadata"]["generation"]
        assert obj["status"]["use"]["p"]["machines"] == count
        return True

    async with (
        simulated_vcenter(bench.folder, port_groups=100, machines=count) as simulator,
        proxied(simulator) as proxy,
        bench.serving() as service,
    ):
        whole = pool("p", [1], server=proxy.server)
        whole["spec"]["topology"]["computeCluster"] = "/DC0/host/DC0_C0"
        for obj in (whole, *simulator.manifests(proxy.server)):
            await kube.create(obj)
        await until(is_read, 300)
        await service.idle()
        for number in range(bench.rounds):
            sent = []
            proxy.on_forward = sent.append
            started, before = time.perf_counter(), service.cpu_seconds()
            # Any change of the spec makes the service read at once.
            await kube.patch(VCENTER, "lab", {"spec": {"cleanup": {"maxMachines": number}}})
            await until(is_read, 300, longest_pause=0.1)
            seconds.append(time.perf_counter() - started)
            cpu.append(service.cpu_seconds() - before)
            calls.append(len(sent))
        status = Path(f"/proc/{service.process.pid}/status").read_text()
    name = f"Reading {count} machines"
    bench.figure(name, "s", seconds, 5)
    bench.figure(f"{name}, the service's CPU", "s", cpu)
    bench.figure(f"{name}, calls", "", calls)
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    bench.figure(f"{name}, the service's peak", "MiB", peak, 150)


if __name__ == "__main__":
    main(measure)
