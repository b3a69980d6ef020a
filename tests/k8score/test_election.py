import asyncio

import pytest
from aiohttp import web

import k8score
from k8score import Key
from k8score.election import Election
from k8score.terms import ElectionTiming, LeadershipLost
from tests.harness import until

LEASE = "coordination.k8s.io/v1/Lease"
QUICK = ElectionTiming(2, 1.5, 0.1)
# A standby that polls this rarely can only win through its watch.
SLOW = ElectionTiming(3600, 3000, 2000)


@pytest.fixture
def candidate(client, kube):
    key = Key(kube.namespace, "lock")
    return lambda name, timing=QUICK, **addresses: Election(client, key, name, timing, addresses)


async def test_only_one_wins_and_a_release_hands_over_at_once(candidate, kube):
    rivals = [candidate(name, SLOW) for name in "abc"]
    won = await asyncio.gather(*(rival.try_acquire() for rival in rivals))
    assert sum(won) == 1
    standby = asyncio.create_task(rivals[won.index(False)].acquire())
    await rivals[won.index(True)].release()
    await standby

    spec = (await kube.get(LEASE, "lock"))["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == ("abc"[won.index(False)], 1)
    with pytest.raises(LeadershipLost):
        rivals[won.index(True)].term.check()


@pytest.mark.parametrize("year", [1999, 2999])
async def test_expiry_is_judged_by_our_own_clock(candidate, kube, year):
    spec = {"holderIdentity": "go", "leaseDurationSeconds": 1}
    spec["renewTime"] = f"{year}-01-01T00:00:00.000000Z"
    version, _, kind = LEASE.rpartition("/")
    await kube.create(
        {"apiVersion": version, "kind": kind, "metadata": {"name": "lock"}, "spec": spec}
    )
    ours = candidate("ours")
    assert not await ours.try_acquire()
    await ours.acquire()


async def test_a_hung_renewal_ends_the_term(candidate, proxy):
    leader = candidate("a")
    await leader.acquire()

    async def hang(request, forward):
        await asyncio.Event().wait()

    proxy.intercept = hang
    with pytest.raises(LeadershipLost, match="did not answer in time"):
        await leader.hold()


async def test_a_leader_survives_an_edit_but_not_a_usurper(candidate, kube):
    leader = candidate("a", ElectionTiming(60, 50, 0.05))
    await leader.acquire()
    holding = asyncio.create_task(leader.hold())
    edited = await kube.patch(LEASE, "lock", {"metadata": {"labels": {"a": "b"}}})

    async def renewed():
        return (await kube.get(LEASE, "lock"))["spec"]["renewTime"] > edited["spec"]["renewTime"]

    await until(renewed)
    await kube.patch(LEASE, "lock", {"spec": {"holderIdentity": "b"}})
    with pytest.raises(LeadershipLost, match="now held by b"):
        await holding


async def test_deleting_the_lease_does_not_let_a_standby_in_early(candidate, kube):
    leader, standby = candidate("a", SLOW), candidate("b", SLOW)
    assert [await leader.try_acquire(), await standby.try_acquire()] == [True, False]
    await kube.delete(LEASE, "lock")
    assert not await standby.try_acquire()


async def test_a_request_that_outlives_the_lead_is_told_to_try_again(client, aiohttp_client):
    async def write(request):
        raise LeadershipLost("lost the Lease")

    manager, app = k8score.Manager(k8score.Settings("a"), client), web.Application()
    app.router.add_post("/report", write)
    manager.serve("reports", app, ":0")
    manager.leading = True
    reply = await (await aiohttp_client(app)).post("/report")
    assert (reply.status, await reply.text()) == (503, "lost the Lease\n")


async def test_a_standby_forwards_to_the_leader(candidate, client, aiohttp_server, aiohttp_client):
    async def replica(name):
        async def answer(request):
            return web.Response(
                status=201, text=f"{name} got {await request.text()} {request.query['q']}"
            )

        manager = k8score.Manager(k8score.Settings(name), client)
        app = web.Application()
        app.router.add_post("/report", answer)
        manager.serve("reports", app, ":0")
        server = await aiohttp_server(app)
        manager._election = candidate(name, SLOW, reports=f"127.0.0.1:{server.port}")
        return manager, await aiohttp_client(server)

    (leader, _), (standby, at_standby) = await replica("a"), await replica("b")

    async def post():
        reply = await at_standby.post("/report?q=a%26b", data="text")
        return reply.status, await reply.text()

    assert (await post())[0] == 503
    assert [await m._election.try_acquire() for m in (leader, standby)] == [True, False]
    assert (await post())[0] == 503  # elected, but not yet at work
    leader.leading = True
    assert await post() == (201, "a got text a&b")
