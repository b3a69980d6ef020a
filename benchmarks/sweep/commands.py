"""How to run each command. They run in this order, and a later one may undo an earlier one."""

import os
import shlex
import sys
from typing import NamedTuple

from benchmarks.sweep import forks
from benchmarks.sweep.world import cpu_until_quiet
from localkube.processes import running
from localkube.programs import fetch
from tests.lease.vcenter import simulated_vcenter
from watchbill.catalog import SERVICES
from watchbill.demo.storage import FIO


class Ends(NamedTuple):
    arguments: str = ""
    statuses: tuple[int, ...] = (0,)
    says: str = ""
    """What it must print, if its status alone does not show that it has done its work."""


class Stays(NamedTuple):
    """A command that runs until it is stopped. It is timed until it has nothing more to do."""

    arguments: str = ""


BY_THE_WORLD = object()
"""The world starts it, and times it."""

EXEMPT = {
    "up": "It takes no input that could grow: it starts a control plane with a fixed demo.",
    "canary operator": "It is another name for `canary serve`.",
}

WAYS = {
    **{f"{name} serve": BY_THE_WORLD for name in SERVICES},
    **{f"{name} status": Ends() for name in SERVICES},
    "status": Ends(),
    "console": Stays("--no-browser"),
    "doctor": Ends("", (0, 1), "monitoring"),
    "crds": Ends(),
    "lease leases": Ends(),
    "lease jobs": Ends(),
    "lease networks": Ends(),
    "lease resources": Ends(),
    "lease usage": Ends(),
    "lease lint": Ends("", (0, 1)),
    "lease explain": Ends("job-{last}"),
    "lease clean": Ends(),
    "lease restore": Ends(),
    "lease simulate": Ends("--load={folder}/load.yaml"),
    "lease import boskos": Ends("{folder}/boskos.yaml"),
    "lease discover": Ends("--server={vcenter} --ca-file={authority} --port-group=DC0_*"),
    "lease acquire": Ends("--resource=board --timeout=60s -- true"),
    "lease extend": Ends("job-0 --by=1h"),
    "lease release": Ends("job-{last}"),
    "lease cordon": Ends("--server=vcenter.example.com"),
    "lease uncordon": Ends("--server=vcenter.example.com"),
    "lease exclude": Ends("--pool=p0"),
    "lease include": Ends("--pool=p0"),
    "lease set-capacity": Ends("--pool=p0 --memory={memory}"),
    "lease add-vlan": Ends("--vlan={vlan}"),
    "lease drop-vlan": Ends("--vlan={vlan}"),
    "lease split-network": Ends("--network=net-{wide_vlan} --subnets={tenth}"),
    "nodes plan": Ends("--rollout=role-0"),
    "nodes check-power": Ends(
        "--redfish-secret=admin --redfish-addresses=127.0.0.1", (1,), "machine-0"
    ),
    "nodes abort": Ends("sick-{size}"),
    "nodes return": Ends("out-{size}"),
    "nodes retire": Ends("{member}"),
    "nodes rebalance": Ends("role-{last_role}"),
    "nodes rollout": Ends("role-{other_role}"),
    "canary incidents": Ends("--url={admin} --limit={size} --since=90d"),
    "canary report": Ends("--url={admin}"),
    "canary ack": Ends("failing-1 --url={admin}"),
    "canary silence": Ends("--selector=site=site-0 --reason=sweep"),
    "canary notify-test": Ends("team --allow-local-destinations"),
    "canary discover": Ends("--services"),
    "canary schema": Ends(),
    "canary validate": Ends("{folder}/canaries.yaml {folder}/topologies.yaml"),
    "canary run": Ends("{folder}/canaries.yaml"),
    # No check runs for its selectors, so the trees are not healthy.
    "canary topology run": Ends("{folder}/topologies.yaml", (0, 1), "part-9"),
    "canary import gatus": Ends("{folder}/gatus.yaml"),
    "canary import blackbox": Ends(
        "{folder}/blackbox.yaml --targets-from={folder}/prometheus.yaml"
    ),
    "canary agent": Stays(
        "--server={api} --location=far --token-file={folder}/tokens/far "
        "--allow-local-destinations --health-probe-bind-address=0"
    ),
    "monitoring render": Ends("--filename={folder}/monitors.yaml"),
    # No Pod can run here, so it ends at its timeout.
    "storage check": Ends("--storage-class=sc --image=probe:1 --timeout=1s", (1,), "not bound"),
    "storage probe": Ends(
        "--path={folder} --node-name=machine-0 --storage-class=sc --pie-probe-name=pie-probe-sc "
        "--destination-address={receiver}"
    ),
    "storage provision-probe": Ends(),
    "storage lifecycle-probe": Ends("--path={folder} --write=sweep --read=sweep"),
    "storage cleanup": Ends("--leftovers"),
    **{f"{name} adopt": Ends(f"--namespace=watchbill-{name}") for name in SERVICES},
}


async def timed(world):
    (folder := world.folder / f"vcenter-{world.size}").mkdir()
    async with simulated_vcenter(folder, port_groups=world.size // 5) as vcenter:
        values = await _values(world) | {"vcenter": vcenter.server, "authority": vcenter.authority}
        environment, costs = await _environment(world), {}
        for name, way in WAYS.items():
            if way is not BY_THE_WORLD:
                argv = [*name.split(), *shlex.split(way.arguments.format(**values))]
                run = _to_its_end if isinstance(way, Ends) else _until_quiet
                costs[f"watchbill {name}"] = await run(world, argv, environment, way)
    return costs


async def _values(world):
    size, roles = world.size, world.size // 50
    members = await world.bench.kube.list("v1/Node", f"role=yes,rack=r{roles - 1}")
    return {
        **{name: world.address(name) for name in ("api", "admin", "receiver")},
        "folder": world.folder,
        "size": size,
        "last": size - 1,
        "tenth": min(size // 10, 125),
        "memory": 480 + size // 100,
        "vlan": 100_000 + size,
        "wide_vlan": 200_000 + size,
        "member": members[0]["metadata"]["name"],
        "last_role": roles - 1,
        "other_role": roles - 2,
    }


async def _environment(world):
    return {
        "GOVC_USERNAME": "watchbill",
        "GOVC_PASSWORD": "secret",
        "HOME": str(world.folder),
        "KUBECONFIG": str(world.bench.plane.kubeconfig),
        "PATH": f"{await fetch(*FIO)}{os.pathsep}{os.environ['PATH']}",
    }


async def _to_its_end(world, argv, environment, way):
    log = world.folder / "command.log"
    status, seconds = await forks.run(argv, environment, log)
    printed = log.read_text()
    if status in way.statuses and way.says in printed and "Traceback" not in printed:
        return seconds
    return f"it ended with {status}: {printed[-400:]}"


async def _until_quiet(world, argv, environment, _):
    argv, log = [sys.executable, "-m", "watchbill", *argv], world.folder / f"{argv[0]}.log"
    async with running(argv, log=log, env=environment) as process:
        try:
            return await cpu_until_quiet(process.pid)
        except ProcessLookupError:
            return f"it ended: {log.read_text()[-400:]}"
