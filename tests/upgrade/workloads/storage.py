"""A class is probed on three Nodes. One passes, one fails, and one keeps reporting."""

import aiohttp

from tests.harness import manifest, until
from tests.upgrade.workloads.workload import Workload, generations

PROBE = "pie.topolvm.io/v1alpha1/PieProbe"
CLAIM = "v1/PersistentVolumeClaim"
DISKS = "example.com/disks"
NODES = ("passing", "failing", "reporting")


class Storage(Workload):
    service = "storage"

    def flags(self, port):
        return [
            *super().flags(port),
            *("--container-image=probe:1", "--controller-url=http://127.0.0.1:8082"),
            *("--receiver-auth=none", f"--receiver-bind-address=127.0.0.1:{port}"),
        ]

    async def begin(self, replica):
        for name in NODES:
            labels = {DISKS: "yes", "kubernetes.io/hostname": name}
            await self.kube.create(manifest("v1/Node", name, labels))
        await self.kube.create(
            manifest("storage.k8s.io/v1/StorageClass", "fast", provisioner="example.com/nobody")
        )
        term = {"matchExpressions": [{"key": DISKS, "operator": "Exists"}]}
        spec = {"monitoringStorageClass": "fast", "nodeSelector": {"nodeSelectorTerms": [term]}}
        # No Pod runs here, so a probe that the clock starts must not have time to be late.
        spec |= {"probePeriod": 59, "probeThreshold": "59m"}
        await self.kube.create(manifest(PROBE, "fast", spec=spec))

        async def scheduled():
            return len(await generations(self.kube, "batch/v1/CronJob", CLAIM)) == 7

        await until(scheduled)
        await replica.idle()
        self.volumes = 1
        await self.report(replica, "failing", performance_probe_succeed=False, error="disk on fire")
        for node in ("passing", "reporting"):
            await self.report(replica, node, data_found="none", data_written=self.mark(1))
        await self.until_status(PROBE, "fast", passing=2, failing=1)

    async def advance(self, replica):
        """A volume that has lost its data is noticed, which takes the result that was recorded."""
        self.volumes += 1
        await self.report(replica, "reporting", data_found="none", data_written=self.mark(1))
        failures = (await self.until_status(PROBE, "fast", failing=2))["status"]["failures"]
        assert {it["node"]: it["stage"] for it in failures}["reporting"] == "integrity"
        await self.report(replica, "reporting", data_found=self.mark(1), data_written=self.mark(2))
        await self.until_status(PROBE, "fast", passing=2, failing=1)

    def mark(self, run):
        return f"{self.volumes:016x}:{run}"

    async def report(self, replica, node, **fields):
        body = {"pie_probe_name": "fast", "storage_class": "fast", "node": node}
        body |= {"read_latency": 0.25, "write_latency": 0.5, "performance_probe_succeed": True}
        async with aiohttp.request("POST", replica.url, json=body | fields) as reply:
            assert reply.status == 200, await reply.text()

    async def facts(self, replica):
        status = (await self.kube.get(PROBE, "fast"))["status"]
        passed = "watchbill_storage_last_success_timestamp_seconds"
        return await generations(self.kube, "batch/v1/CronJob", CLAIM) | {
            "counts": (status["passing"], status["failing"]),
            "failures": [(it["node"], it["stage"], it["message"]) for it in status["failures"]],
            "last pass": await until(lambda: replica.metric(passed, node="passing")),
        }
