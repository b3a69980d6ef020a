"""The command line, run as a user runs it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest

from localkube.errors import LocalKubeError
from localkube.processes import output_of
from localkube.programs import KUBECTL, fetch
from tests.harness import until
from tests.lease.objects import LEASE, NETWORK, POOL, PREFIX, Lab, network, pool

pytestmark = pytest.mark.usefixtures("service")
BIN = Path(sys.executable).parent


@pytest.fixture
async def environment(plane):
    folders = [str(await fetch(*KUBECTL)), str(BIN), os.environ["PATH"]]
    return os.environ | {"KUBECONFIG": str(plane.kubeconfig), "PATH": os.pathsep.join(folders)}


@pytest.fixture
def vcm(lab, environment):
    def run(verb, *flags):
        argv = [BIN / "watchbill", "lease", verb, "-n", lab.kube.namespace, *flags]
        return output_of(argv, env=environment)

    return run


@pytest.fixture
async def acquire(lab, environment):
    started = []

    async def start(script, *flags):
        argv = [BIN / "watchbill", "lease", "acquire", "-n", lab.kube.namespace, *flags]
        process = await asyncio.create_subprocess_exec(
            *argv, "--", "bash", "-c", script, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.stdin.close()
        if process.returncode is None:
            process.kill()
        await process.wait()


async def specs(lab):
    return {obj["metadata"]["name"]: obj["spec"] for obj in await lab.kube.list(POOL)}


async def test_switches_and_capacity(lab, vcm):
    await lab.stock(pool("a", [1]), pool("b", [1], noSchedule=True, exclude=True))
    await asyncio.gather(
        vcm("cordon", "--pool", "a"),
        vcm("exclude", "--pool", "a"),
        vcm("uncordon", "--pool", "b"),
        vcm("include", "--pool", "b"),
        vcm("set-capacity", "--pool", "a", "--cpu", "0"),
    )
    fields = ("noSchedule", "exclude", "vcpus", "memory")
    assert {name: [spec[f] for f in fields] for name, spec in (await specs(lab)).items()} == {
        "a": [True, True, 0, 960],
        "b": [False, False, 240, 960],
    }
    with pytest.raises(LocalKubeError, match='"missing" not found'):
        await vcm("cordon", "--pool", "missing")


async def test_vlans_are_added_to_open_pools_and_dropped_by_exact_name(lab, vcm):
    await lab.stock(pool("open", [1, 11]), pool("cordoned", [1], noSchedule=True))

    async def listed():
        networks = {name: spec["topology"]["networks"] for name, spec in (await specs(lab)).items()}
        return {name: [path.split("-")[-1] for path in paths] for name, paths in networks.items()}

    await vcm("add-vlan", "--vlan", "2")
    with pytest.raises(LocalKubeError, match="last port group of the pool cordoned"):
        await vcm("drop-vlan", "--vlan", "1")
    assert await listed() == {"open": ["1", "11", "2"], "cordoned": ["1"]}
    await vcm("drop-vlan", "--vlan", "1", "--pool", "open")
    assert await listed() == {"open": ["11", "2"], "cordoned": ["1"]}


async def test_a_network_is_split_from_where_its_subnet_starts(lab, vcm):
    await lab.add(network(1, machineNetworkCidr="10.0.0.128/25"))
    await lab.stock(pool("p", [1]), vlans=[])
    await lab.grant("holder")
    with pytest.raises(LocalKubeError, match="holder has net-1 to itself"):
        await vcm("split-network", "--network", "net-1", "--subnets", "2")
    await lab.release("holder")
    await vcm("split-network", "--network", "net-1", "--subnets", "2")

    parent, _, second = await lab.kube.list(NETWORK)
    assert parent["metadata"]["labels"] == {PREFIX + "network-type": "multi-tenant"}
    assert second["metadata"]["name"] == "net-1-multi-2"
    assert second["spec"]["portGroupName"] == "ci-vlan-1-2"
    assert second["spec"]["ipAddresses"] == [f"10.0.0.{n}" for n in range(132, 136)]


async def test_listings_and_explain(lab, vcm):
    await lab.stock(pool("a", [1], vcpus=48), pool("b", [2], exclude=True), pool("c", [3], vcpus=8))
    labels = {"boskos-lease-id": "j", "job-name": "e2e"}
    await lab.grant("holder", metadata={"labels": labels})
    await lab.queue("waiter")
    status, table, leases, jobs, networks, explained = await asyncio.gather(
        vcm("status", "--format", "json", "--sort", "capacity"),
        vcm("status", "--include-excluded"),
        vcm("leases", "-o", "json"),
        vcm("jobs", "-o", "json"),
        vcm("networks", "--networkType", "single-tenant"),
        vcm("explain", "waiter"),
    )

    status = json.loads(status)
    assert [(row["pool"], row["vcpusFreePercent"]) for row in status["pools"]] == [
        ("c", 100),
        ("a", 50),
    ]
    assert [(row["leases"], row["pending"]) for row in status["types"]] == [(1, 1)]
    assert table.splitlines()[2].split() == ["b", "100%", "100%", "100%", "0", "excluded"]
    assert [(row["id"], row["networks"]) for row in json.loads(leases)] == [
        ("j", ["net-1"]),
        ("waiter", []),
    ]
    assert {"job": "e2e", "type": "", "leases": 1} in json.loads(jobs)
    assert networks.splitlines()[1].split() == ["net-1", "single-tenant", "-", "holder"]
    assert "number 1 in the queue" in explained
    verdicts = [line.split(None, 4)[4] for line in explained.splitlines()[3:]]
    assert verdicts == ["short of free networks", "excluded", "too small"]


async def test_acquire_waits_runs_and_releases(lab, acquire):
    await lab.add(network(1, primaryRouterHostname='a"$b\\'))
    await lab.stock(pool("p", [1]), vlans=[])
    await lab.grant("holder")
    process = await acquire('echo "$GOVC_NETWORK $primaryrouterhostname"; exit 7')
    while b"number 1 in the queue" not in (line := await process.stderr.readline()):
        assert line

    await lab.release("holder")
    assert await process.stdout.read() == b'ci-vlan-1 a"$b\\\n'
    assert await process.wait() == 7
    await lab.shows("p", 240, 960, 1)


async def test_acquire_holds_on_while_the_command_cleans_up_after_a_signal(lab, acquire):
    await lab.stock(pool("p", [1]))
    script = "trap 'echo cleaning; read; exit 3' TERM; echo running; while :; do read -t 0.1; done"
    process = await acquire(script)
    assert await process.stdout.readline() == b"running\n"
    process.send_signal(signal.SIGTERM)
    assert await process.stdout.readline() == b"cleaning\n"
    assert await lab.grants()

    process.stdin.write(b"\n")
    assert await process.wait() == 3
    await lab.shows("p", 240, 960, 1)


SIGNALLED_WHILE_STARTING = """
import asyncio, signal, k8score
from watchbill_lease.api import Lease, LeaseSpec
from watchbill_lease.cli.acquire import _run

async def start(*argv, spawn=asyncio.create_subprocess_exec, **options):
    process = await spawn(*argv, stdout=asyncio.subprocess.PIPE, **options)
    await process.stdout.readline()
    signal.raise_signal(signal.SIGTERM)
    await asyncio.sleep(0.1)
    return process

asyncio.create_subprocess_exec = start
script = "trap 'exit 3' TERM; echo; for n in $(seq 300); do sleep 0.1; done"
k8score.async_command(_run)(["sh", "-c", script], Lease(spec=LeaseSpec(networks=1)))
"""


def test_acquire_passes_on_a_signal_that_comes_while_the_command_starts():
    assert subprocess.call([sys.executable, "-c", SIGNALLED_WHILE_STARTING]) == 3


async def test_acquire_gives_up_its_place_on_a_signal_and_reports_failure(lab, acquire):
    await lab.stock(pool("p", [1], noSchedule=True))
    waiting, failing = await acquire("true"), await acquire("true", "--required-pool=missing")
    assert await waiting.stderr.readline()
    waiting.send_signal(signal.SIGINT)

    assert (await waiting.wait(), await failing.wait()) == (130, 1)
    assert b"Error: " in await failing.stderr.read()

    async def none_left():
        return not await lab.kube.list(LEASE)

    await until(none_left)


async def test_heartbeats_keep_a_lease_and_a_killed_job_loses_it(lab, acquire):
    await lab.stock(pool("p", [1, 2]))
    process = await acquire("echo $WATCHBILL_LEASE; read", "--ttl=4s")
    name = (await process.stdout.readline()).decode().strip()
    first = (await lab.fulfilled(name))["status"]["expiresAt"]
    await lab.grant("silent", ttl="5s")
    await lab.gone(LEASE, "silent")
    assert (await lab.fulfilled(name))["status"]["expiresAt"] > first

    process.kill()
    await lab.gone(LEASE, name)
    await until(lambda: lab.kube.events(name, "Expired"))


async def test_acquire_stops_the_command_when_its_lease_is_taken_away(lab, acquire):
    await lab.stock(pool("p", [1]))
    process = await acquire("echo running; read", "--ttl=4s")
    await process.stdout.readline()
    await lab.kube.delete(LEASE)
    assert await process.wait() == 1
    assert b"was deleted" in await process.stderr.read()


JOB = """
set -euo pipefail
k() { kubectl -n vsphere-infra-helpers "$@"; }
leases=leases.vspherecapacitymanager.splat.io
for size in "vcpus: 24, memory: 96" "vcpus: 0, memory: 0"; do
  k create -o name -f - >/dev/null <<END
apiVersion: vspherecapacitymanager.splat.io/v1
kind: Lease
metadata:
  generateName: job-
  labels: {boskos-lease-id: job, boskos-lease-group: job}
spec: {$size, networks: 1, network-type: single-tenant}
END
done
k wait $leases -l boskos-lease-group=job --for=jsonpath=.status.phase=Fulfilled --timeout=60s >&2
main=$(k get $leases -o jsonpath='{.items[?(@.spec.vcpus)].metadata.name}')
field() { k get $leases "$main" -o jsonpath="$1"; }
source <(field '{.status.envVars}')
k get pool "$(field '{.status.name}')" -o jsonpath='{.spec.shortName}{"\\n"}'
network=$(field '{.metadata.ownerReferences[?(@.kind=="Network")].name}')
[ "$(k get network "$network" -o jsonpath='{.spec.portGroupName}')" = "$GOVC_NETWORK" ]
[ "$(field '{.status.topology.networks[0]}' | cut -d/ -f4)" = "$vsphere_portgroup" ]
echo "$GOVC_URL"
kubectl vcm leases --format json | grep -c '"net-'
k delete $leases -l boskos-lease-group=job >&2
"""


async def test_a_job_uses_its_leases_with_kubectl_and_bash(lab, environment, tmp_path):
    name = "vsphere-infra-helpers"
    await lab.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    production = Lab(lab.kube.within(name))
    await production.stock(pool("p", [1, 2], shortName="short"))

    output = await output_of(["bash", "-c", JOB], env=environment | {"HOME": str(tmp_path)})
    assert output.split() == ["short", "vcenter.example.com", "2"]
    await production.shows("p", 240, 960, 2)
