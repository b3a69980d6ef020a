"""The monitoring service with 500 ClusterMonitors, and a change that rolls them all."""

import asyncio
import time

from benchmarks.report import main
from tests.harness import manifest, until
from tests.monitoring.objects import (
    DEPLOYMENT,
    MONITOR,
    STATEFUL_SET,
    encoded,
    kubeconfig,
    monitor,
)

LIMIT = 10


class Workloads:
    """Plays the workload controllers, and notes how many clusters roll at once."""

    def __init__(self, kube):
        self.kube = kube
        self.rolling, self.finished = {}, set()
        self.most = 0

    async def follow(self, kind, tasks):
        async for _, obj in self.kube.watch(kind):
            name, generation = obj["metadata"]["name"], obj["metadata"]["generation"]
            if (name, generation) not in self.finished and name not in self.rolling:
                self.rolling[name] = generation
                clusters = {it.split("-")[0] for it, at in self.rolling.items() if at > 1}
                self.most = max(self.most, len(clusters))
                tasks.create_task(self.finish(kind, name, generation))

    async def finish(self, kind, name, generation):
        await asyncio.sleep(0.2)
        self.finished.add((name, generation))
        del self.rolling[name]
        counts = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas"], 1)
        await self.kube.patch(
            kind, name, {"status": counts | {"observedGeneration": generation}}, "status"
        )


async def measure(bench):
    count = round(500 * bench.scale)
    await bench.cluster("monitoring")
    await bench.plane.stop("kube-controller-manager")  # a thousand Pods would measure only that
    kube = await bench.kube.new_namespace()
    workloads = Workloads(kube)
    await kube.create(manifest("v1/Secret", "admin", data=encoded({"value": kubeconfig()})))

    async def all_ready():
        await asyncio.sleep(1)
        return await service.metric("watchbill_monitoring_stack", state="Ready") == count

    async with asyncio.TaskGroup() as tasks:
        following = [
            tasks.create_task(workloads.follow(k, tasks)) for k in (DEPLOYMENT, STATEFUL_SET)
        ]
        async with bench.serving() as service:
            started, before = time.perf_counter(), service.cpu_seconds()
            for number in range(count):
                await kube.create(monitor(f"c{number}"))
            await until(all_ready, 1800)
            bench.figure(f"Creating {count} stacks", "s", time.perf_counter() - started)
            created = service.cpu_seconds()
            bench.figure("CPU for creating a stack", "ms", (created - before) / count * 1000)
            for number in range(count):
                await kube.patch(MONITOR, f"c{number}", {"spec": {"nodeSelector": {"pool": "a"}}})
            await until(lambda: len(workloads.finished) == 4 * count, 1800)
            await until(all_ready, 1800)
            spent = service.cpu_seconds() - created
            bench.figure("CPU for rolling a stack", "ms", spent / count * 1000)
            bench.figure("Most clusters rolling at once", "", workloads.most, LIMIT)
            bench.figure(f"monitoring, {count} clusters", "MiB", service.resident_mib(), 120)
        async with bench.serving() as service:
            await service.idle()
            bench.figure("Writes by a restart once settled", "", await service.writes(), 0)
            bench.figure(
                f"monitoring, {count} clusters, after a restart", "MiB", service.resident_mib(), 120
            )
        for task in following:
            task.cancel()


if __name__ == "__main__":
    main(measure)
