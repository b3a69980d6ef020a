"""What each service's leader holds when idle in a Pod of its chart, on a real node."""

import asyncio

from benchmarks.processes import IDLE_MIB
from benchmarks.report import main
from dev.debian import install_missing
from localkube.node import DEBIAN_PACKAGES, real_node
from tests.e2e.cluster import Cluster

SETTLING_SECONDS = 20  # the kubelet's figures are up to 15 s old


async def measure(bench):
    install_missing(DEBIAN_PACKAGES)
    node = await bench.stack.enter_async_context(real_node(bench.folder))
    cluster = await asyncio.to_thread(Cluster, node.kubeconfig, bench.folder, node)
    releases = {}
    for name in IDLE_MIB:
        releases[name] = await bench.stack.enter_async_context(cluster.release(name))
    await asyncio.sleep(SETTLING_SECONDS)
    for name, release in releases.items():
        [resident] = await release.samples("process_resident_memory_bytes")
        working_set = await release.memory()
        bench.figure(f"{name}: resident in a Pod", "MiB", resident.value / 2**20, IDLE_MIB[name])
        bench.figure(f"{name}: working set", "MiB", working_set / 2**20, IDLE_MIB[name])


if __name__ == "__main__":
    main(measure)
