"""The real kubelet and scheduler, with a CSI driver that can be told to fail."""

import asyncio
import json
import sys
from functools import partial

import pytest

from dev.engines import ROOT
from localkube.processes import running
from tests import csi
from tests.e2e.cluster import until
from tests.e2e.test_storage import Probe, watchbill
from tests.harness import manifest
from tests.monitoring.objects import open_crd

pytestmark = pytest.mark.own_node

CLASS = "storage.k8s.io/v1/StorageClass"
ON_ONE_NODE = ["deletion", "snapshot", "expansion", "block"]
# For each class: its fault, the flags of `storage check`, and each stage that fails with its words.
CHECKS = {
    "no-provision": (["--timeout=8s"], {"provision": csi.NAME}),
    "far-away": (["--timeout=8s"], {"placement": "cannot reach it"}),
    "hang-stage": (["--timeout=15s"], {"mount": "not mounted"}),
    "fail-publish": (["--timeout=15s"], {"mount": "the driver was told to fail"}),
    "lose-data": (["--probe=block"], {"block": "differs from what was written"}),
    "empty-restore": (["--probe=snapshot"], {"snapshot": "is not there"}),
    "no-resize": (["--probe=expansion"], {"expansion": "the file system still has only"}),
    "sound": (["--min-iops=1000000000", "--max-fsync=1m"], {"slow": "IOPS < 1000000000"}),
}


def storage_class(name, fault="", binding="WaitForFirstConsumer"):
    settings = {"allowVolumeExpansion": True, "parameters": {"fault": fault or name}}
    return manifest(CLASS, name, provisioner=csi.NAME, volumeBindingMode=binding, **settings)


@pytest.fixture
async def driver(cluster, tmp_path):
    spec = {"attachRequired": False, "fsGroupPolicy": "File"}
    objects = [
        manifest("storage.k8s.io/v1/CSIDriver", csi.NAME, spec=spec),
        open_crd("snapshot.storage.k8s.io/v1/VolumeSnapshot"),
        *(storage_class(name) for name in (*CHECKS, "leak") if name != "far-away"),
        storage_class("far-away", binding="Immediate"),
        storage_class("immediate", binding="Immediate"),
    ]
    await cluster.apply(*objects)
    node = cluster.node
    inside = ["nsenter", f"--target={node.pid}", "-m", "-n", f"--wd={ROOT}"]
    inside.append(f"--pid=/proc/{node.pid}/ns/pid_for_children")

    async def is_registered():
        return csi.NAME in await cluster.kubectl("get", "csinodes", "-o", "json")

    async def volumes_are_gone():
        return csi.NAME not in await cluster.kubectl("get", "pv", "-o", "json")

    argv = [*inside, sys.executable, "-m", "tests.csi", node.kubeconfig]
    async with running(argv, log=tmp_path / "driver.log", grace=0):
        await until(is_registered)
        yield
        classes = [it["metadata"]["name"] for it in objects if it["kind"] == "StorageClass"]
        await cluster.kubectl("delete", "storageclass", *classes)
        await until(volumes_are_gone)
    print((tmp_path / "driver.log").read_text())


async def test_each_fault_is_reported_at_its_stage(cluster, driver):
    three_at_a_time = asyncio.Semaphore(3)

    async def take_turn(story):
        async with three_at_a_time:
            await story(release)

    values = {"lifecycleProbes": True, "replicaCount": 1}
    async with cluster.release("storage", values) as release, asyncio.TaskGroup() as tasks:
        stories = [a_sound_class, a_leaking_class, lost_data, volumes_that_bind_at_once]
        for story in (*stories, *(partial(check, name) for name in CHECKS)):
            tasks.create_task(take_turn(story))


async def check(name, release):
    flags, failing = CHECKS[name]
    status, output = await watchbill(release, "check", f"--storage-class={name}", *flags, "-ojson")
    failed = {it["stage"]: it["message"] for it in json.loads(output)["stages"] if not it["passed"]}
    assert (status, failed.keys()) == (1, failing.keys()), output
    assert all(words in failed[stage] for stage, words in failing.items()), output


async def lifecycle_of(probe):
    status = (await probe.release.get("pieprobe", probe.name))["status"]
    return {it["probe"]: it for it in status["lifecycle"]}


async def a_sound_class(release):
    lifecycle = {"probes": [*ON_ONE_NODE, "moving"]}
    probe = await Probe(release, "sound").create("sound", lifecycle=lifecycle)

    async def has_ended(name):
        return (result := (await lifecycle_of(probe))[name])["state"] != "Pending" and result

    for name in ON_ONE_NODE:
        assert (result := await until(partial(has_ended, name)))["state"] == "Passing", result
    assert (await has_ended("moving"))["message"] == "it needs two Nodes"
    await probe.becomes("True")
    assert await probe.seen("watchbill_storage_lifecycle_seconds", "probe") == set(ON_ONE_NODE)

    async def nothing_is_left():
        names = await release.kubectl("get", "pods,pvc,volumesnapshots", "-o", "name")
        return "lifecycle-sound" not in names

    await until(nothing_is_left)


async def a_leaking_class(release):
    lifecycle = {"probes": ["deletion"], "timeout": "60s", "maxLeaks": 1}
    probe = await Probe(release, "leak").create("leak", lifecycle=lifecycle)

    async def is_suspended():
        return (await probe.child("cronjobs", "!node"))["spec"]["suspend"]

    async def has_resumed():
        return not await is_suspended()

    await until(is_suspended)
    assert "1 volumes are not deleted" in (await probe.becomes("False"))["message"]
    assert "have leaked" in (await watchbill(release, "status"))[1]
    await release.cluster.kubectl("delete", "storageclass", "leak")
    await release.cluster.apply(storage_class("leak", fault="none"))
    await until(has_resumed)


async def lost_data(release):
    probe = await Probe(release, "lost").create("lose-data", disableProvisionProbe=True)
    assert "failures" not in await probe.run()
    volume = (await probe.child("pvc"))["spec"]["volumeName"]

    async def is_unstaged():
        return not await release.cluster.node.run("losetup", "--associated", csi.FOLDER / volume)

    await until(is_unstaged)
    assert (await probe.run())["stage"] == "integrity"


async def volumes_that_bind_at_once(release):
    near = await Probe(release, "near").create("immediate", disableProvisionProbe=True)
    assert "failures" not in await near.run()
    far = await Probe(release, "far").create(
        "far-away", disableProvisionProbe=True, probeThreshold="8s"
    )
    assert (await far.run())["stage"] == "placement"

    async def is_not_probed():
        status = (await release.get("pieprobe", "far"))["status"]
        return (status["notProbed"], status["failing"]) == (1, 0)

    await until(is_not_probed)
