import asyncio
import json
import math
import secrets

import aiohttp
import pytest
import pytest_asyncio

from localkube import control_plane
from localkube.proxy import fault_proxy

pytestmark = pytest.mark.asyncio(loop_scope="module")
MAPS = "/api/v1/namespaces/default/configmaps"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def own_plane(tmp_path_factory):
    """A test restarts it, so unlike the common one it must live in the tests' own loop."""
    async with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        yield plane


@pytest_asyncio.fixture(loop_scope="module")
async def proxy(own_plane):
    async with fault_proxy(own_plane) as proxy:
        yield proxy


@pytest_asyncio.fixture(loop_scope="module")
async def http(own_plane, proxy):
    headers = {"Authorization": f"Bearer {own_plane.token}"}
    async with aiohttp.ClientSession(proxy.url, headers=headers) as session:
        yield session


@pytest.fixture
def name():
    return secrets.token_hex(6)


async def create(http, name):
    async with http.post(MAPS, json={"metadata": {"name": name}}) as response:
        return response.status


async def watch(http, name):
    params = {"watch": "1", "resourceVersion": "0", "fieldSelector": f"metadata.name={name}"}
    return await http.get(MAPS, params=params)


async def event(response, timeout=60):
    return json.loads(await asyncio.wait_for(response.content.readline(), timeout))["type"]


async def test_calls_are_recorded_and_carry_the_callers_token(proxy, http, name):
    assert await create(http, name) == 201
    await http.get(MAPS, params={"limit": "1"}, headers={"Authorization": "Bearer wrong"})
    assert [(r.method, r.path, r.query, r.status) for r in proxy.requests] == [
        ("POST", MAPS, {}, 201),
        ("GET", MAPS, {"limit": "1"}, 401),
    ]
    assert proxy.requests[0].json() == {"metadata": {"name": name}}


async def test_a_failed_call_never_lands(proxy, http, name):
    async def fail(request, forward):
        return proxy.failure(429, "TooManyRequests", retry_after=1)

    proxy.intercept = fail
    assert await create(http, name) == 429
    proxy.intercept = None
    assert await create(http, name) == 201


async def test_a_call_whose_reply_is_lost_lands(proxy, http, name):
    async def lose_reply(request, forward):
        await forward()
        return proxy.drop()

    proxy.intercept = lose_reply
    with pytest.raises(aiohttp.ServerDisconnectedError):
        await create(http, name)
    proxy.intercept = None
    assert await create(http, name) == 409


async def test_a_held_write_lands_after_its_client_has_gone(proxy, http, name):
    held, release = asyncio.Event(), asyncio.Event()

    async def hold(request, forward):
        if request.is_write:
            held.set()
            await release.wait()
        return await forward()

    proxy.intercept = hold
    writer = asyncio.create_task(create(http, name))
    await held.wait()
    writer.cancel()
    events = await watch(http, name)
    release.set()
    assert await event(events) == "ADDED"


async def test_delayed_events_arrive_in_order(proxy, http, name):
    proxy.delay_watches(math.inf, "/configmaps")
    events = await watch(http, name)
    await create(http, name)
    await http.delete(f"{MAPS}/{name}")
    with pytest.raises(TimeoutError):
        await event(events, timeout=0.2)
    proxy.delay_watches(0, "/configmaps")
    assert [await event(events), await event(events)] == ["ADDED", "DELETED"]


async def test_a_silenced_watch_stays_open_until_it_is_cut(proxy, http, name):
    silenced = await watch(http, name)
    proxy.silence_watches()
    later = await watch(http, name)
    await create(http, name)
    assert await event(later) == "ADDED"
    with pytest.raises(TimeoutError):
        await event(silenced, timeout=0.2)
    assert len(proxy.watches("/configmaps")) == 2
    proxy.cut_watches()
    assert proxy.watches() == []
    with pytest.raises(aiohttp.ClientPayloadError):
        await event(silenced)


async def test_a_restart_of_the_api_server_breaks_watches_only_until_it_is_back(
    own_plane, http, name
):
    events = await watch(http, name)
    await own_plane.restart("kube-apiserver")
    assert await create(http, name) == 201
    with pytest.raises(aiohttp.ClientPayloadError):
        await event(events)
