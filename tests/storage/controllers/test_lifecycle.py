"""Lifecycle probes between two Nodes. The test plays both kubelets, and runs the real command."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from tests.harness import KubeError, until
from tests.storage.objects import CLAIM, ONE, POD, PROBE, TWO, name_of

OURS = "storage.watchbill.dev/lifecycle"


async def run_pod(kube, pod, folder_on):
    name, spec = name_of(pod), pod["spec"]
    node = (
        TWO if ONE in str(spec["affinity"]) else ONE
    )  # the second Pod must avoid the first's Node
    binding = {"metadata": {"name": name}, "target": {"name": node}}
    await kube.request("POST", await kube.path(POD, name, "binding"), binding)

    async def report(**state):
        status = {"name": "probe", "image": "probe:1", "ready": False, "restartCount": 0}
        statuses = [status | {"imageID": "", "state": state}]
        await kube.patch(POD, name, {"status": {"containerStatuses": statuses}}, "status")

    times = {"startedAt": datetime.now(UTC).isoformat()}
    await report(running=times)
    argv = ["-m", "watchbill", *spec["containers"][0]["args"], f"--path={folder_on(node)}"]
    process = await asyncio.create_subprocess_exec(sys.executable, *argv, stderr=PIPE)
    message = (await process.communicate())[1].decode()
    with suppress(KubeError):
        await report(terminated=times | {"exitCode": process.returncode, "message": message})
        await kube.patch(POD, name, {"status": {"phase": "Succeeded"}}, "status")
        await until(lambda: is_deleted(kube, name))
        await kube.delete(POD, name, gracePeriodSeconds=0)


async def is_deleted(kube, name):
    pods = await kube.list(POD, fields=f"metadata.name={name}")
    return all("deletionTimestamp" in pod["metadata"] for pod in pods)


async def results(lab, folder_on):
    runs = {}

    async def all_have_run():
        for pod in await lab.kube.list(POD, OURS):
            if name_of(pod) not in runs and "deletionTimestamp" not in pod["metadata"]:
                runs[name_of(pod)] = asyncio.create_task(run_pod(lab.kube, pod, folder_on))
        shown = (await lab.status())["lifecycle"]
        return all("time" in it for it in shown) and shown

    shown = await until(all_have_run, timeout=90)
    await asyncio.gather(*runs.values())
    return {it["probe"]: (it["state"], it.get("stage"), it.get("message")) for it in shown}


async def test_what_one_node_wrote_another_reads_and_a_restart_repeats_nothing(
    lab, start, tmp_path
):
    service = await start("--lifecycle-probes")
    await lab.usual(lifecycle={"probes": ["moving", "sharing"]})
    passing = ("Passing", "", "")
    assert await results(lab, lambda node: tmp_path) == {"moving": passing, "sharing": passing}
    before = await lab.status()
    await service.kill()
    await (await start("--lifecycle-probes")).idle()
    await lab.exactly(0, POD, OURS), await lab.exactly(0, CLAIM, OURS)
    assert await lab.status() == before


async def test_a_volume_that_is_empty_on_the_second_node_fails(lab, start, tmp_path):
    for node in (ONE, TWO):
        (tmp_path / node).mkdir()
    await start("--lifecycle-probes")
    await lab.usual(lifecycle={"probes": ["moving"]})
    missing = ("Failing", "moving", "the data that was written is not there")
    assert await results(lab, tmp_path.joinpath) == {"moving": missing}
    await lab.condition("Healthy", "False")
    await until(lambda: lab.kube.events("pie-probe-sc", "ProbeFailed"))


async def test_the_next_leader_clears_up_after_a_killed_run(lab, start):
    service = await start("--lifecycle-probes")
    await lab.usual(lifecycle={"probes": ["block"]})
    await lab.exactly(1, POD, OURS)
    await service.kill()
    await lab.kube.patch(PROBE, "pie-probe-sc", {"spec": {"lifecycle": None}})
    await start("--lifecycle-probes")
    await lab.exactly(0, POD, OURS), await lab.exactly(0, CLAIM, OURS)


@pytest.mark.parametrize(
    ("flags", "timeout", "shown"),
    [
        ([], "5m", {"state": "NotProbed"}),
        (["--lifecycle-probes"], "1s", {"state": "Failing", "stage": "provision"}),
    ],
)
async def test_what_never_got_to_a_snapshot_says_nothing_of_snapshots(
    lab, start, flags, timeout, shown
):
    await start(*flags)
    await lab.usual(lifecycle={"probes": ["snapshot"], "timeout": timeout})

    async def is_shown():
        return shown.items() <= (await lab.status())["lifecycle"][0].items()

    await until(is_shown)
