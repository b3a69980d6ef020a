"""The nodes service with 5,000 Nodes of about 8 kB, and 50 templates."""

import asyncio
import hashlib
import json
import time
from contextlib import aclosing

from benchmarks.report import main
from benchmarks.stopwatch import compare, idle_watch, lap
from k8score import Key
from tests.harness import until
from tests.nodes.objects import (
    MEMBER,
    NODE,
    SPARE,
    TEMPLATE,
    ailment,
    node,
    remedy,
    taint,
    template,
)
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import NodeTemplate
from watchbill_nodes.decisions.changes import Change

TEMPLATES = 50


def machine(number, kind):
    """A Node as a kubelet reports it. Most of its size is the list of images."""
    name = f"machine-{number:05}"
    labels = {
        SPARE: "true",
        "kubernetes.io/hostname": name,
        "example.com/hardware": kind,
        "example.com/rack": f"rack-{number // 40}",
        "example.com/serial": f"SN{number:09}",
        **{f"{beta}kubernetes.io/arch": "amd64" for beta in ("", "beta.")},
        **{f"{beta}kubernetes.io/os": "linux" for beta in ("", "beta.")},
    }
    calm = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
    conditions = [*(ailment(type, "False") for type in calm), ailment("Ready")]
    body = node(name, labels, zone="abc"[number % 3])
    body["metadata"]["annotations"] = {
        "node.alpha.kubernetes.io/ttl": "0",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
        "csi.volume.kubernetes.io/nodeid": json.dumps({"topolvm.io": name}),
    }
    room = {"cpu": "64", "memory": "527988940Ki", "pods": "110", "ephemeral-storage": "937Gi"}
    digests = (hashlib.sha256(bytes([n])).hexdigest() for n in range(25))
    body["status"] = {
        "capacity": room,
        "allocatable": room,
        "addresses": [{"type": "Hostname", "address": name}],
        "conditions": [
            it | {"reason": "Kubelet", "message": "as it should be"} for it in conditions
        ],
        "images": [
            {
                "names": [f"registry.example/app-{n}@sha256:{it}", f"registry.example/app-{n}:1.0"],
                "sizeBytes": 10**8,
            }
            for n, it in enumerate(digests)
        ],
    }
    return body


def role(number, size):
    return template(
        f"role-{number}",
        size,
        {"example.com/hardware": f"kind-{number % 10}"},
        priority=number % 7,
        labels={"example.com/role": f"role-{number}"},
        taints=[taint("example.com/role", f"role-{number}")],
        prune=True,
        remediation=remedy(),
    )


async def writes_to_nodes(bench):
    """Counted by the API server, whatever their outcome."""
    text = (await bench.client.request("GET", "/metrics")).decode()
    wanted = ("apiserver_request_total{", 'resource="nodes"', 'subresource=""', 'verb="PATCH"')
    return sum(
        float(line.rpartition(" ")[2])
        for line in text.splitlines()
        if all(part in line for part in wanted)
    )


async def passes(service):
    await service.idle()
    return await service.metric("controller_runtime_reconcile_total", controller="nodetemplate")


async def against_bare_patches(bench, count):
    """Each round allocates the same Nodes by the service, and then by hand under its account."""
    client = await bench.as_the_service()
    spares = {it.name: it for it in await bench.client.list(Node)}
    served, bare, watched, sizes = [], [], [], []

    async def patch_all(sources, targets):
        await asyncio.gather(
            *(
                client.patch_blindly(Node, source.key, Change("", "", "", source, target).patch())
                for source, target in zip(sources, targets, strict=True)
            )
        )

    async def sufficient():
        async with aclosing(bench.kube.watch(TEMPLATE)) as changes:
            async for _, obj in changes:
                if obj.get("status", {}).get("currentNodes") == count:
                    return

    for _ in range(bench.rounds):
        async with bench.serving() as service:
            await service.idle()
            with lap(bench, service) as taken:
                burst = template("burst", count, taints=[taint("role")], prune=True)
                await bench.kube.create(burst)
                await sufficient()
            served.append(taken)
            sizes.append(service.resident_mib())
        await bench.kube.patch(TEMPLATE, "burst", {"metadata": {"finalizers": None}})
        await bench.kube.delete(TEMPLATE, "burst")
        members = await bench.client.list(Node, labels=MEMBER)
        before = [spares[member.name] for member in members]
        await patch_all(members, before)
        with lap(bench) as taken:
            await patch_all(before, members)
        bare.append(taken)
        await patch_all(members, before)
        async with idle_watch(client, Node, NodeTemplate):
            with lap(bench) as taken:
                await patch_all(before, members)
        watched.append(taken)
        await patch_all(members, before)
    name = f"Allocating {count} of {len(spares)} Nodes"
    compare(bench, name, served, bare, 1.2, watched)
    bench.figure(f"{name}, memory", "MiB", sizes, 90)


async def allocate_all(bench, service, total):
    """Nine in ten Nodes get a role."""
    size = max(total * 9 // 10 // TEMPLATES, 1)
    count = size * TEMPLATES
    before = await writes_to_nodes(bench), service.cpu_seconds()
    started = time.perf_counter()
    for number in range(TEMPLATES):
        await bench.client.create(NodeTemplate, role(number, size))

    async def done():
        await asyncio.sleep(0.5)
        return await service.metric("nyallocator_current_nodes") == count

    await until(done, 1200)
    await service.idle()
    name = f"Allocating {count} Nodes to {TEMPLATES} roles"
    bench.figure(name, "s", time.perf_counter() - started)
    bench.figure(
        f"{name}, writes a Node", "", (await writes_to_nodes(bench) - before[0]) / count, 1
    )
    bench.figure(f"{name}, CPU a Node", "ms", (service.cpu_seconds() - before[1]) * 1000 / count)


async def new_spares(bench, service, count, rounds):
    """From just before a spare is created until a watch shows it as a member."""
    await bench.client.create(
        NodeTemplate, template("hungry", 1000, {"example.com/hardware": "new"})
    )
    await until(lambda: service.samples("nyallocator_desired_nodes", nodetemplate="hungry"))
    version = (await bench.kube.request("GET", "/api/v1/nodes", limit="1"))["metadata"]
    changes = bench.kube.watch(NODE, version["resourceVersion"])
    times = []
    for number in range(count, count + 4 * rounds + 1):
        await service.idle()
        started = time.perf_counter()
        await bench.client.create(Node, machine(number, "new"))
        while MEMBER not in (await anext(changes))[1]["metadata"]["labels"]:
            pass
        times.append((time.perf_counter() - started) * 1000)
    await changes.aclose()
    bench.figure("A new spare is allocated", "ms", times[1:], at_most=150)  # the first connects


async def heartbeats(bench, service, count):
    async def beat(number):
        changes = {"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": beaten}]}}
        key = Key("", f"machine-{number:05}")
        await bench.client.patch_blindly(Node, key, changes, "status", strategic=True)

    beaten = ailment(ago=0)["lastTransitionTime"]
    await asyncio.sleep(1)  # the last status write may still be on its way
    before = await passes(service)
    await asyncio.gather(*map(beat, range(count)))
    await asyncio.sleep(1)  # there is nothing to wait for, if all is well
    bench.figure(
        f"Reconciles for {count} heartbeats", "", await passes(service) - before, at_most=0
    )


async def create_machines(bench, numbers):
    await asyncio.gather(
        *(bench.client.create(Node, machine(n, f"kind-{n % 10}")) for n in numbers)
    )


async def measure(bench):
    await bench.cluster("nodes")
    count = max(round(5000 * bench.scale), 100)
    await create_machines(bench, range(few := count * 3 // 10))
    config = bench.plane.write_kubeconfig(bench.folder / "kubeconfig", token=bench.release.token)
    async with bench.serving(f"--kubeconfig={config}") as service:
        await service.idle()
        bench.figure(f"Memory with {few} Nodes and a kubeconfig", "MiB", service.resident_mib(), 60)
    await create_machines(bench, range(few, count))
    await against_bare_patches(bench, count // 5)
    async with bench.serving() as service:
        await allocate_all(bench, service, count)
        await new_spares(bench, service, count, bench.rounds)
        await heartbeats(bench, service, count // 10)
        bench.figure("Memory after all that", "MiB", service.resident_mib(), at_most=90)
    stored = await bench.client.request("GET", Node.resource.path(*Key("", "machine-00000")))
    bench.figure("Size of a Node", "kB", len(stored) / 1000)
    started = time.perf_counter()
    async with bench.serving() as service:
        await until(lambda: service.samples("nyallocator_current_nodes"))
        bench.figure("Restart, with fencing of the spares", "s", time.perf_counter() - started)
        bench.figure("Memory after a restart", "MiB", service.resident_mib(), at_most=90)


if __name__ == "__main__":
    main(measure)
