"""Real probe Pods on real volumes. Jobs are started by hand, so that no test waits for a minute."""

import asyncio
import json
import secrets
import sys
import time
from asyncio.subprocess import PIPE
from datetime import UTC, datetime

import pytest

from tests.e2e.cluster import until
from tests.harness import manifest
from watchbill_storage.api.names import Subject

ANY_NODE = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
RESULT = "storage.watchbill.dev/result"


class Probe:
    def __init__(self, release, name, on="node"):
        self.release, self.name, self.on = release, name, on

    async def create(self, storage_class="standard", **spec):
        spec = {
            "monitoringStorageClass": storage_class,
            "nodeSelector": {"nodeSelectorTerms": [ANY_NODE]},
            "probePeriod": await self._quiet_period(storage_class),
            "probeThreshold": "4m",
            **spec,
        }
        kind = {"apiVersion": "pie.topolvm.io/v1alpha1", "kind": "PieProbe"}
        await self.release.apply({**kind, "metadata": {"name": self.name}, "spec": spec})
        return self

    async def _quiet_period(self, storage_class):
        """A period by which no scheduled run gets between those of the next ten minutes."""
        nodes = ["", *(node["metadata"]["name"] for node in await self.release.get("nodes"))]
        subjects = [Subject(self.name, node, storage_class) for node in nodes]
        soon = {(time.gmtime().tm_min + ahead) % 60 for ahead in range(10)}

        def runs_soon(period):
            offsets = [int(it.schedule(period).partition("-")[0]) for it in subjects]
            return sum(minute in soon for first in offsets for minute in range(first, 60, period))

        return min(range(30, 60), key=runs_soon)

    async def child(self, kind, which=""):
        async def exists():
            selector = f"pie-probe={self.name},{which or self.on}"
            return (await self.release.get(kind, selector=selector))[0]

        return await until(exists)

    async def run(self, which=""):
        """Runs a mount probe, or with "!node" the provision probe, and returns the result."""
        cron_job = (await self.child("cronjobs", which))["metadata"]["name"]

        async def result():
            holder = await self.child("cronjobs" if which else "pvc", which)
            return json.loads(holder["metadata"].get("annotations", {}).get(RESULT, "{}"))

        async def has_ended():
            return (new := await result()) != old and new

        old = await result()
        job = f"by-hand-{secrets.token_hex(3)}"
        await self.release.kubectl("create", "job", job, f"--from=cronjob/{cron_job}")
        return await until(has_ended)

    async def becomes(self, status):
        async def healthy():
            conditions = (await self.release.get("pieprobe", self.name))["status"]["conditions"]
            return next((c for c in conditions if (c["type"], c["status"]) == wanted), None)

        wanted = ("Healthy", status)
        return await until(healthy)

    async def seen(self, metric, label):
        samples = await self.release.samples(metric)
        return {s.labels.get(label) for s in samples if s.labels["pie_probe_name"] == self.name}


async def main_job(release, name):
    """A Pod mounts the volume, verifies what the last one wrote, runs fio and reports."""
    probe = await Probe(release, "main").create(disableProvisionProbe=True)
    result = await probe.run()
    assert "failures" not in result, result
    await probe.becomes("True")


async def watchbill(release, *arguments):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "watchbill", "storage", *arguments, "-n", release.namespace),
        env=release.cluster.env,
        stdout=PIPE,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


@pytest.mark.own_node
async def test_working_dead_and_damaged_storage(cluster):
    dead = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "dead"}}
    await cluster.apply({**dead, "provisioner": "example.com/nobody"})
    async with cluster.release("storage", {"nodeConditions": True}) as release:
        await release.leader()
        async with asyncio.TaskGroup() as tasks:
            for story in (a_working_class, a_dead_class, a_damaged_volume, checks_by_hand):
                tasks.create_task(story(release))
        await release.uninstall()
        assert (await watchbill(release, "cleanup"))[0] == 0
        await release.kubectl("wait", "--for=delete", "pods", "--all", "--timeout=240s")
    await cluster.kubectl("delete", "storageclass", "dead")


async def a_working_class(release):
    probe = await Probe(release, "working").create()
    await asyncio.gather(probe.run(), probe.run("!node"))
    await probe.becomes("True")
    assert await probe.seen("pie_provision_probe_total", "on_time") == {"true"}
    assert await until(lambda: probe.seen("pie_mount_probe_total", "on_time")) == {"true"}
    assert await probe.seen("pie_performance_on_mount_probe_total", "succeed") == {"true"}
    for way in ("read", "write"):
        assert await probe.seen(f"pie_io_{way}_latency_on_mount_probe_seconds", "node")


async def a_dead_class(release):
    probe = await Probe(release, "dead").create("dead", probeThreshold="10s")
    for result in await asyncio.gather(probe.run(), probe.run("!node")):
        assert result["stage"] == "provision", result
        assert "example.com/nobody" in result["message"]
    await probe.becomes("False")
    assert await probe.seen("pie_provision_probe_total", "on_time") == {"false"}
    assert await probe.seen("pie_mount_probe_total", "on_time") == {"false"}
    assert not await probe.seen("pie_io_read_latency_on_mount_probe_seconds", "node")

    async def nothing_is_left():
        return not await release.get("jobs,pods", selector="pie-probe=dead")

    await until(nothing_is_left)


async def a_damaged_volume(release):
    """The peer is only a Node object, and the test writes its results."""
    [real] = [node["metadata"]["name"] for node in await release.get("nodes")]
    await release.cluster.apply(manifest("v1/Node", "peer"))
    the_peer = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["peer"]}]}
    probe = await Probe(release, "damaged", f"node={real}").create(
        disableProvisionProbe=True,
        nodeCondition={"failureThreshold": 2},
        nodeSelector={"nodeSelectorTerms": [ANY_NODE, the_peer]},
    )

    async def the_peer_passes():
        await asyncio.sleep(1)  # results have whole seconds
        result = json.dumps({"time": datetime.now(UTC).replace(microsecond=0).isoformat()})
        claim = (await probe.child("pvc", "node=peer"))["metadata"]["name"]
        await release.kubectl("annotate", "pvc", claim, f"{RESULT}={result}")

    async def node_condition():
        conditions = (await release.get("node", real))["status"]["conditions"]
        return [c["message"] for c in conditions if c["type"] == "StorageProbeFailed"]

    async def is_cleared():
        return not await node_condition()

    async def on_the_volume(script):
        await release.cluster.node.run("sh", "-c", f'cd "$0" && {script}', folder)

    assert "failures" not in await probe.run()
    volume = await release.get("pv", (await probe.child("pvc"))["spec"]["volumeName"])
    folder = volume["spec"]["local"]["path"]

    await on_the_volume("printf rotten | dd of=.watchbill-data bs=1 seek=9000 conv=notrunc")
    assert (await probe.run())["stage"] == "integrity"
    assert "checksum" in (await probe.becomes("False"))["message"]
    assert await is_cleared()

    await the_peer_passes()
    await on_the_volume("{ dd if=/dev/zero of=filler bs=4k count=50000; sync -f .; }")
    assert "No space left on device" in (await probe.run())["message"]
    [message] = await until(node_condition)
    assert "No space left on device" in message

    await on_the_volume("rm filler")
    assert "failures" not in await probe.run()
    await until(is_cleared)
    await probe.becomes("True")
    assert await probe.seen("pie_performance_on_mount_probe_total", "succeed") == {"true", "false"}
    await release.cluster.kubectl("delete", "node", "peer")


async def checks_by_hand(release):
    status, output = await watchbill(release, "check", "--storage-class=standard", "-o", "json")
    assert status == 0, output
    stages = {stage["stage"] for stage in json.loads(output)["stages"]}
    assert stages == {"provision", "schedule", "mount", "io", "integrity"}

    status, output = await watchbill(release, "check", "--storage-class=dead", "--timeout=5s")
    assert status == 1
    assert "FAILED provision" in output

    async def nothing_is_left():
        return "storage-check" not in await release.kubectl("get", "pods,pvc", "-o", "name")

    await until(nothing_is_left)
