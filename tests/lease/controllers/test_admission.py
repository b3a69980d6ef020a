"""A Lease, Pool or Network that cannot be written affects only itself."""

import json

import pytest

from tests.harness import until
from tests.harness.admission import VICTIM, admission
from tests.lease.objects import (
    LEASE,
    NETWORK,
    lease,
    network,
    owner,
    owners,
    pool,
)

GROUP = "vspherecapacitymanager.splat.io"
LEASES = ["leases", "leases/status"]


@pytest.mark.parametrize("mode", ["refusing", "down", "hanging"])
async def test_a_new_leader_serves_the_rest_when_it_cannot_fence_a_lease(lab, start, mode):
    await lab.add(pool("p", [1, 2]), network(1), lease("victim", metadata={"labels": VICTIM}))
    async with admission(lab.kube, mode, GROUP, LEASES, hang_seconds=3):
        service = await start()
        await lab.grant("other")
        await until(lambda: lab.kube.events("victim", "SetAside"))
        assert await service.metric("watchbill_set_aside_objects", reason="Unfenced") == 1
        await lab.add(network(2))
    assert owners(await lab.fulfilled("victim"), "Network") == ["net-2"]


@pytest.mark.parametrize("takes", ["the same network", "the same vCPUs"])
async def test_a_grant_that_lands_late_on_an_unfenced_lease_is_never_announced(
    lab, start, proxy, takes
):
    vlan, vcpus = (1, 240) if takes == "the same network" else (2, 24)
    p, *nets = await lab.add(pool("p", [1, 2], vcpus), network(1), lease("late"))
    phases = []

    async def refuse(request, forward):
        late = request.is_write and "/leases/late" in request.path
        return proxy.failure(422, "Invalid") if late else await forward()

    async def note(request, forward):
        if request.path.endswith("/late/status"):
            phases.append(request.json()["status"].get("phase"))
        return await forward()

    proxy.intercept = refuse
    await start(proxy=proxy)
    await lab.grant("first")
    if vlan == 2:
        nets = await lab.add(network(2))
    grant = {"pools": ["p"], "networks": [f"net-{vlan}"], "portGroups": [f"pod1/ci-vlan-{vlan}"]}
    notes = {"watchbill.dev/grant": json.dumps(grant | {"vcpus": 24, "memory": 96})}
    metadata = {"annotations": notes, "ownerReferences": [owner(p), owner(nets[0])]}
    await lab.kube.patch(LEASE, "late", {"metadata": metadata})  # as the last leader would have

    proxy.intercept = note
    await lab.waiting("late")
    assert "Fulfilled" not in phases
    assert list(await lab.grants()) == ["first"]


async def test_leases_on_which_a_webhook_hangs_delay_no_other(lab, other_lab, serve, release):
    await serve(release)
    await lab.stock(pool("p", [1])), await other_lab.stock(pool("q", [2]))
    async with admission(lab.kube, "hanging", GROUP, LEASES, hang_seconds=30):
        await lab.add(*(lease(f"v{n}", metadata={"labels": VICTIM}) for n in range(40)))
        await other_lab.grant("other")
        assert not await lab.kube.events("v0", "GrantRefused")  # so its write is still hanging
    await lab.kube.delete(LEASE)


async def test_a_grant_holds_although_a_webhook_removes_its_annotation(lab, start):
    await start()
    await lab.stock(pool("p", [1]))
    async with admission(lab.kube, "mutating", GROUP, ["leases"]):
        await lab.grant("victim", metadata={"labels": VICTIM})
        await lab.queue("other")


async def test_an_unwritable_waiter_has_nothing_kept_for_it(lab, start):
    await start()
    await lab.stock(pool("p", [1]))
    await lab.grant("holder")
    await lab.queue("victim", metadata={"labels": VICTIM})
    await lab.queue("next")
    async with admission(lab.kube, "down", GROUP, LEASES):
        await lab.release("holder")
        await lab.fulfilled("next")
    await lab.release("next")
    await lab.fulfilled("victim")


async def test_a_lease_goes_and_its_network_cools_although_that_cannot_be_written(lab, start):
    await start("--network-cooldown=1h")
    guarded = network(1)
    guarded["metadata"]["labels"] = VICTIM
    await lab.add(guarded)
    await lab.stock(pool("p", [1]), vlans=[])
    await lab.grant("a")
    async with admission(lab.kube, "refusing", GROUP, ["networks"]):
        await lab.release("a")
        await until(lambda: lab.kube.events("a", "CooldownNotRecorded"))
        await lab.queue("b", saying="short of free networks")

    async def recorded():
        return "cooldown-until" in str((await lab.kube.get(NETWORK, "net-1"))["metadata"])

    await until(recorded)
