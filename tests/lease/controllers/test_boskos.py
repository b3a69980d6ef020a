"""Boskos' API against a real API server."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from tests import harness
from tests.harness import until
from tests.lease.boskos import VALUES, caller, start_boskos, stock, token_of
from tests.lease.objects import LEASE, Lab, asking, resource
from watchbill_lease.api import HEARTBEAT
from watchbill_lease_boskos.records import RESET

TAKE = {"type": "board", "state": "free", "dest": "busy"}


@pytest.fixture(scope="module")
def plane(own_plane):
    """The chart needs other values."""
    return own_plane


@pytest.fixture(scope="module")
def release(plane, session_loop):
    return session_loop.run_until_complete(harness.install(plane, "lease", values=VALUES))


@pytest.fixture
async def lab(release, kube):
    return Lab(kube)


async def test_a_hold_goes_through_its_states_and_shares_the_queue(lab, serve, release):
    _, url = await start_boskos(serve, release, lab.kube)
    await stock(lab, resource("left", data={"console": "tty1"}))
    call = caller(url, await token_of(lab.kube, "runner", "create"))
    other = caller(url, await token_of(lab.kube, "reaper", "create", "delete"))
    for token in ("", "wrong", await token_of(lab.kube, "nobody")):
        assert (await caller(url, token)("acquire", **TAKE, owner="a"))[0] == 403
    assert (await call("acquire", **TAKE))[0] == 400
    assert (await call("acquire", **TAKE | {"type": "gpu"}, owner="a"))[0] == 404

    status, held = await call("acquire", **TAKE, owner="a")
    assert (status, held["name"], held["state"]) == (200, "left", "busy")
    assert (await call("acquire", **TAKE, owner="b", request_id="1"))[0] == 404
    await lab.queue("native", "NoAvailableResource", **asking("board"))
    assert (await call("update", name="left", owner="a", state="idle"))[0] == 409
    assert (await call("update", name="left", owner="b", state="busy"))[0] == 401
    assert (await other("release", name="left", owner="a", dest="free"))[0] == 401
    assert (await call("update", {"key": "1"}, name="left", owner="a", state="busy"))[0] == 200
    assert (await call("metric", type="board"))[1]["owner"] == {"a": 1}
    assert (await call("release", name="left", owner="a", dest="dirty"))[0] == 200

    cleaning = {"state": "dirty", "dest": "cleaning", "owner": "janitor"}
    _, [held] = await call("acquirebystate", names="left", **cleaning)
    assert held["userdata"] == {"console": "tty1", "key": "1"}
    assert (await call("release", name="left", owner="janitor", dest="free"))[0] == 200

    async def served():
        return (await call("acquire", **TAKE, owner="b", request_id="1"))[0] == 200

    await until(served)
    reset = {"type": "board", "state": "busy", "dest": "free"}
    assert (await call("reset", **reset, expire="0s"))[0] == 403
    assert await other("reset", **reset, expire="1h") == (200, {})
    assert await other("reset", **reset, expire="0s") == (200, {"left": "b"})
    await lab.fulfilled("native")
    assert await other("reset", **reset, expire="0s") == (200, {})


async def test_many_clients_never_hold_more_than_there_is(lab, serve, release):
    leader, _ = await start_boskos(serve, release, lab.kube, "--leader-elect")
    await leader.leading()
    _, standby = await start_boskos(serve, release, lab.kube, "--leader-elect")
    await stock(lab, resource("one"), resource("quota", capacity=2))
    call, held = caller(standby, await token_of(lab.kube, "runner", "create")), Counter()

    async def answers():
        with suppress(OSError):
            return (await call("metric", type="board"))[0] == 200

    async def work():
        # They all state one owner and one request, as jobs that were set up carelessly would.
        while (reply := await call("acquire", **TAKE, owner="a", request_id="1"))[0] != 200:
            assert reply[0] == 404
            await asyncio.sleep(0.05)
        held[name := reply[1]["name"].partition("--")[0]] += 1
        assert held <= Counter(one=1, quota=2)
        await asyncio.sleep(0.1)
        held[name] -= 1
        assert (await call("release", name=reply[1]["name"], owner="a", dest="free"))[0] == 200

    await until(answers)
    await asyncio.gather(*(work() for _ in range(3)))
    await lab.kube.delete(LEASE)


async def test_a_release_outlasts_a_conflict(lab, serve, release, proxy):
    _, url = await start_boskos(serve, release, lab.kube, proxy=proxy)
    await stock(lab, resource("left"))
    call, conflicts = caller(url, await token_of(lab.kube, "runner", "create")), []
    assert (await call("acquire", **TAKE, owner="a"))[0] == 200

    async def conflict_thrice(request, forward):
        if request.is_write and request.path.endswith("/resources/left") and len(conflicts) < 3:
            conflicts.append(request)
            return proxy.failure(409, "Conflict")
        return await forward()

    proxy.intercept = conflict_thrice
    assert (await call("release", name="left", owner="a", dest="dirty"))[0] == 200
    assert len(conflicts) == 3


@pytest.mark.parametrize(("meanwhile", "ended"), [("note", {"left": "a"}), ("update", {})])
async def test_a_reset_yields_to_an_update_and_to_no_other_write(
    lab, serve, release, proxy, meanwhile, ended
):
    _, url = await start_boskos(serve, release, lab.kube, proxy=proxy)
    await stock(lab, resource("left"))
    call = caller(url, await token_of(lab.kube, "runner", "create", "delete"))
    assert (await call("acquire", **TAKE, owner="a"))[0] == 200
    [hold] = await lab.kube.list(LEASE)

    async def annotate(key, value):
        notes = {"metadata": {"annotations": {key: value}}}
        await lab.kube.patch(LEASE, hold["metadata"]["name"], notes)

    async def write_first(request, forward):
        if request.is_write and RESET.encode() in request.body:
            proxy.intercept = None
            key = HEARTBEAT if meanwhile == "update" else "example.com/note"
            await annotate(key, datetime.now(UTC).isoformat())
        return await forward()

    async def reset_has_met_the_write():
        reply = await call("reset", type="board", state="busy", dest="free", expire="1h")
        return proxy.intercept is None and reply

    proxy.intercept = write_first
    await annotate(HEARTBEAT, "2020-01-01T00:00:00Z")
    assert await until(reset_has_met_the_write) == (200, ended)
