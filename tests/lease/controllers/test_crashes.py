"""Restarts, lost replies, rival replicas, and the objects that the original leaves behind."""

import asyncio
import math
import signal
from collections import Counter

import pytest

from localkube.proxy import fault_proxy
from tests.harness import until
from tests.lease.objects import (
    LEASE,
    NETWORK,
    POOL,
    PREFIX,
    condition,
    lease,
    network,
    owner,
    owners,
    phase,
    pool,
)

PENDING = {
    "phase": "Pending",
    **dict.fromkeys(["name", "shortName", "server", "region", "zone"], "pending"),
    "topology": {
        "datacenter": "pending",
        "computeCluster": "/pending/host/pending",
        "datastore": "/pending/datastore/pending",
        "networks": ["/pending/network/pending"],
    },
}


ELECTED = (
    "--leader-elect",
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=5s",
    "--leader-elect-retry-period=500ms",
)


def is_grant(request, name=""):
    return request.is_write and b"ownerReferences" in request.body and request.path.endswith(name)


async def inherit(lab, name, *owned, status=PENDING, **fields):
    """A lease as the original writes it: owners and no annotation."""
    metadata = {
        "ownerReferences": [owner(obj) for obj in owned],
        "finalizers": [PREFIX + "lease-finalizer"],
    }
    await lab.add(lease(name, metadata=metadata, **fields))
    return await lab.kube.patch(LEASE, name, {"status": status}, "status")


async def test_a_restart_changes_no_grant_and_serves_no_waiter(lab, start):
    first = await start()
    await lab.stock(pool("p", range(6), vcpus=48))
    for name in ("h1", "h2"):
        await lab.grant(name)
    for name in ("w3", "w2", "w1"):
        await lab.queue(name)
    await lab.shows("p", 0, 768, 4)
    holders = [await lab.kube.get(LEASE, name) for name in ("h1", "h2")]
    await first.kill()

    second = await start()
    await second.idle()
    assert [await lab.kube.get(LEASE, name) for name in ("h1", "h2")] == holders
    assert list(await lab.grants()) == ["h1", "h2"]
    assert await second.writes() == 3  # only the fence
    await lab.release("h1")
    await lab.fulfilled("w3")


async def test_an_immediate_grant_costs_two_writes(lab, start, proxy):
    await start(proxy=proxy)
    await lab.stock(pool("p", [1]))
    await lab.grant("a", vcpus=0)
    await lab.shows("p", 240, 864, 0)
    writes = [
        r.path.rpartition("/leases/")[2]
        for r in proxy.requests
        if r.is_write and "/leases/" in r.path
    ]
    assert writes == ["a", "a/status"]


@pytest.mark.parametrize("landed", [1, 2])
async def test_a_kill_after_any_write_loses_nothing(lab, start, proxy, landed):
    first = await start(proxy=proxy)
    await lab.stock(pool("a", [1, 2]), pool("b", [1, 2]))
    writes = Counter()

    async def intercept(request, forward):
        reply = await forward()
        if request.is_write and "/leases/" in request.path:
            writes["landed"] += 1
            if writes["landed"] == landed:
                await first.kill()
        return reply

    proxy.intercept = intercept
    await lab.add(lease("x", pools=2))
    await first.process.wait()
    recorded = (await lab.grants())["x"]
    await lab.add(lease("y", pools=2, priority=9), lease("z", pools=2))

    await start()
    await lab.fulfilled("x")
    await lab.fulfilled("y")
    await lab.waiting("z")
    grants = await lab.grants()
    assert grants["x"] == recorded
    assert (len(recorded[0]), {*grants["x"][1], *grants["y"][1]}) == (2, {"net-1", "net-2"})


async def test_a_grant_whose_fate_is_unknown_stays_reserved(lab, start, proxy):
    await start(proxy=proxy)
    await lab.stock(pool("p", [1]))
    held_back = []

    async def time_out(request, forward):
        if is_grant(request, "/a"):
            held_back.append(request)
            return proxy.failure(504, "Timeout") if len(held_back) == 1 else proxy.failure(403)
        return await forward()

    proxy.intercept = time_out
    await lab.add(lease("a"))
    await until(lambda: len(held_back) > 2)
    await lab.queue("b", priority=9)

    await lab.kube.patch(LEASE, "a", held_back[0].json())  # it lands after all
    await lab.fulfilled("a")
    await lab.waiting("b")


async def test_a_lease_that_cannot_be_written_blocks_no_other(lab, start, proxy):
    await start(proxy=proxy)
    await lab.stock(pool("p", [1]))

    async def deny(request, forward):
        return proxy.failure(422, "Invalid") if is_grant(request, "/bad") else await forward()

    proxy.intercept = deny
    await lab.add(lease("bad"))
    await until(lambda: lab.kube.events("bad", "GrantRefused"))
    await lab.grant("good")


async def test_a_lagging_watch_causes_no_second_grant(lab, start, proxy):
    service = await start(proxy=proxy)
    await lab.stock(pool("p", [1, 2]))
    proxy.delay_watches(0.5)
    await lab.add(*(lease(f"l{n}") for n in range(4)))

    async def settled():
        return (
            sorted(map(str, map(phase, await lab.kube.list(LEASE))))
            == ["Fulfilled"] * 2 + ["Pending"] * 2
        )

    await until(settled)
    await service.idle()
    assert sorted(nets[0] for _, nets in (await lab.grants()).values()) == ["net-1", "net-2"]


async def test_two_replicas_fill_the_room_exactly(lab, start):
    replicas = await asyncio.gather(start("--leader-elect"), start("--leader-elect"))
    await lab.stock(pool("p", range(40), vcpus=720, memory=2880))
    await lab.add(*(lease(f"l{n}") for n in range(40)))

    async def settled():
        return Counter(map(phase, await lab.kube.list(LEASE))) == {"Fulfilled": 30, "Pending": 10}

    await until(settled)
    assert len({nets[0] for _, nets in (await lab.grants()).values()}) == 30
    in_use = [await replica.metric("leases_in_use") for replica in replicas]
    assert Counter(in_use) == {30: 1, None: 1}


@pytest.mark.parametrize("lands", ["before the fence", "after the fence"])
async def test_a_frozen_leader_cannot_double_book(lab, start, proxy, release, lands):
    old = await start(*ELECTED, proxy=proxy)
    await old.leading()
    await lab.stock(pool("p", [1]))
    in_flight, let_go, answered = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def hold(request, forward):
        if not is_grant(request):
            return await forward()
        in_flight.set()
        await let_go.wait()
        try:
            return await forward()
        finally:
            answered.set()

    proxy.intercept = hold
    await lab.add(lease("first"))
    await in_flight.wait()
    old.process.send_signal(signal.SIGSTOP)
    await lab.add(lease("urgent", priority=9))

    async with fault_proxy(release.plane) as slow:
        new = await start(*ELECTED, proxy=slow)
        winner, loser = "urgent", "first"
        if lands == "before the fence":
            winner, loser = loser, winner

            async def lose_the_race(request, forward):
                if b"watchbill.dev/epoch" in request.body:
                    let_go.set()
                    await answered.wait()
                return await forward()

            slow.delay_watches(math.inf, "vspherecapacitymanager")
            slow.intercept = lose_the_race
        await lab.fulfilled(winner)
        let_go.set()
        await answered.wait()
        old.process.send_signal(signal.SIGCONT)

        assert await old.process.wait() == 1
        assert old.logged("lost the Lease")
        await lab.waiting(loser)
        assert list(await lab.grants()) == [winner]
        await new.stop()


async def test_inherited_grants_are_completed_kept_or_queued_again(lab, start):
    p, *nets = await lab.add(pool("p", range(5), vcpus=72), *map(network, range(5)))
    await inherit(lab, "unfinished", p, nets[3])
    await inherit(lab, "partial", p, nets[2], status=PENDING | {"phase": "Partial"}, networks=2)
    told = PENDING | {"phase": "Fulfilled", "name": "p", "envVars": "as the original wrote it"}
    told["topology"] = PENDING["topology"] | {"networks": ["/dc/network/ci-vlan-0"]}
    await inherit(lab, "old", p, nets[0], status=told)

    await start()
    assert owners(await lab.fulfilled("unfinished"), "Network") == ["net-3"]
    completed = owners(await lab.fulfilled("partial"), "Network")
    assert len(completed) == 2
    assert not {"net-0", "net-3"} & set(completed)
    await lab.shows("p", 0, 672, 1)
    assert (await lab.kube.get(LEASE, "old"))["status"] == told


async def test_an_inherited_double_booking_is_reported_and_not_revoked(lab, start):
    p, net = await lab.add(pool("p", [1], vcpus=24), network(1))
    for name in "ab":
        await inherit(lab, name, p, net, status=PENDING | {"phase": "Fulfilled"})

    service = await start()
    await until(lambda: lab.kube.events("a", "DoubleBooked"))
    await until(lambda: lab.kube.events("p", "Overdrawn"))
    assert condition(await lab.kube.get(LEASE, "a"), "DoubleBooked")["status"] == "True"
    assert condition(await lab.kube.get(POOL, "p"), "Overdrawn")["status"] == "True"
    assert await service.metric("watchbill_lease_double_booked") == 2
    assert await service.metric("watchbill_lease_pool_overdrawn") == 1
    assert await lab.grants() == dict.fromkeys("ab", (["p"], ["net-1"]))

    await lab.release("b")

    async def cleared():
        return condition(await lab.kube.get(LEASE, "a"), "DoubleBooked")["status"] == "False"

    await until(cleared)


async def test_nothing_is_pruned_while_namespaces_cannot_be_listed(lab, start, proxy):
    async def forbid(request, forward):
        return proxy.failure(403) if request.path == "/api/v1/namespaces" else await forward()

    proxy.intercept = forbid
    service = await start(proxy=proxy)
    await lab.stock(pool("p", [1]))
    await lab.grant("a", metadata={"labels": {PREFIX + "lease-namespace": "long-gone"}})
    await service.until_logged("namespaces cannot be listed")
    await lab.fulfilled("a")


async def test_the_fallback_gives_a_single_tenant_network_last(lab, start):
    await start("--multi-tenant-fallback")
    await lab.add(network(2, "multi-tenant"))
    await lab.stock(pool("p", [1, 2, 3]), vlans=[1])
    granted = [await lab.grant(name, network_type="multi-tenant") for name in "ab"]
    assert [owners(obj, "Network") for obj in granted] == [["net-2"], ["net-1"]]
    await lab.add(network(3))
    await lab.queue("ipv6", network_type="public-ipv6")


async def test_a_cooldown_outlives_a_restart(lab, start):
    first = await start("--network-cooldown=1h")
    await lab.stock(pool("p", [1]))
    await lab.grant("a")
    await lab.release("a")
    await first.kill()

    await start("--network-cooldown=1s")
    await lab.queue("b", saying="short of free networks")
    ended = {"annotations": {"watchbill.dev/cooldown-until": None}}
    await lab.kube.patch(NETWORK, "net-1", {"metadata": ended})
    await lab.fulfilled("b")
    await lab.queue("c")
    await lab.release("b")
    await lab.fulfilled("c")  # by the timer alone


async def test_an_outage_longer_than_the_ttl_expires_nothing(lab, start, proxy):
    await start(proxy=proxy)
    await lab.stock(pool("p", [1]))
    await lab.grant("a", ttl="4s")
    probes = []

    async def outage(request, forward):
        probes.append(request)
        return proxy.failure(503)

    proxy.intercept = outage
    await until(
        lambda: sum(request.method == "GET" for request in probes) > 10
    )  # half a second apart
    assert not any(request.method == "DELETE" for request in probes)
    seen = len(proxy.requests)
    proxy.intercept = None
    await lab.gone(LEASE, "a")
    after = [request.method for request in proxy.requests[seen:] if request.path.endswith("/a")]
    assert after.index("DELETE") >= 3  # it had its whole ttl again
