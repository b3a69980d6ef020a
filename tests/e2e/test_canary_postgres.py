"""The history's tests again on a real PostgreSQL, and what only PostgreSQL allows: shards."""

import asyncio
import gc
import time
from collections import Counter
from itertools import count

import asyncpg
import pytest

from checkstore.results import recent
from tests import harness
from tests.canary import servers
from tests.canary.api import Api, token_flag, topology
from tests.canary.conftest import start, target
from tests.canary.controllers.test_replicas import ECHO, post
from tests.canary.controllers.test_topology import (
    judged,
    test_a_topology_from_creation_to_deletion,
)
from tests.canary.history.test_history import (
    store,
    test_a_followed_board_equals_one_that_is_read_afresh,
    test_any_text_and_detail_come_back,
    test_replicas_migrate_together_and_refuse_a_newer_schema,
    test_roll_ups_keep_the_graph_while_retention_trims,
    test_the_api_and_a_kill,
    test_what_went_unwatched_is_retired_on_the_second_pass,
)
from tests.canary.history.test_outages import (
    test_a_read_during_the_shutdown_is_an_outage_and_no_crash,
)
from tests.canary.objects import delete, http, own, status
from tests.harness import until
from watchbill_canary import databases
from watchbill_runner.controllers.shards import GROUP

__all__ = [
    "start",
    "store",
    "target",
    "test_a_followed_board_equals_one_that_is_read_afresh",
    "test_a_read_during_the_shutdown_is_an_outage_and_no_crash",
    "test_a_topology_from_creation_to_deletion",
    "test_any_text_and_detail_come_back",
    "test_replicas_migrate_together_and_refuse_a_newer_schema",
    "test_roll_ups_keep_the_graph_while_retention_trims",
    "test_the_api_and_a_kill",
    "test_what_went_unwatched_is_retired_on_the_second_pass",
]

NUMBERS = count()
LEASE = "coordination.k8s.io/v1/Lease"
TIMING = ("--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s")
TIMING += ("--leader-elect-retry-period=500ms",)


@pytest.fixture(scope="module")
def server(lasting):
    return lasting(servers.postgres_at_a_url())


@pytest.fixture(scope="module")
def release(plane, session_loop):
    values = {"sharded": True, "replicaCount": 3, "history": {"postgres": {"secretName": "db"}}}
    return session_loop.run_until_complete(harness.install(plane, "canary", values))


async def administer(server, *statements):
    connection = await asyncpg.connect(server)
    for statement in statements:
        await connection.execute(statement)
    await connection.close()


@pytest.fixture
async def db(server):
    await administer(server, f"CREATE DATABASE {(name := f'history{next(NUMBERS)}')}")
    return server.removesuffix("postgres") + name


@pytest.mark.parametrize("statement", ["SELECT 1", "SELECT pg_sleep(5)"])
async def test_a_stop_at_any_point_of_a_query_logs_no_error(db, caplog, statement):
    for steps in range(40):
        store = databases.at(db)
        await store.read("SELECT 1")
        reading = asyncio.create_task(store.read(statement))
        for _ in range(steps):
            await asyncio.sleep(0)
        reading.cancel()
        await asyncio.wait([reading])
        await store.close()
        await asyncio.sleep(0.01)
    gc.collect()
    assert not caplog.records


async def test_a_server_that_hangs_is_down_meanwhile(db, kube, start, target):
    service = await start(f"--db={db}")
    await kube.create(own(schedule="@every 1s", http=[http(target)]))
    await Api(service.metrics_port).lists("/")

    async def is_down():
        return await service.metric("watchbill_canary_history_up") == 0

    assert not await is_down()
    other = await asyncpg.connect(db)
    async with other.transaction():
        await other.execute("LOCK TABLE watchbill_results")
        await until(is_down)
        assert "no answer within 10 s" in service.log  # and not the driver's own timeout
    await other.close()
    await until(lambda: service.metric("watchbill_canary_history_up"))


async def test_results_wait_out_an_outage(server, db, store, kube, start, target):
    service, name = await start(f"--db={db}"), db.rpartition("/")[2]
    await kube.create(own(schedule="@every 1s", http=[http(target)]))
    id = (await Api(service.metrics_port).lists("/"))["/"]["id"]
    await administer(
        server,
        f"ALTER DATABASE {name} ALLOW_CONNECTIONS false",
        f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
    )

    async def is_down():
        return await service.metric("watchbill_canary_history_up") == 0

    await until(is_down)
    target.routes["/"] = 500
    await status(kube, "Failed")
    await administer(server, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await until(lambda: service.metric("watchbill_canary_history_up"))
    results = await service.metric("canary_check_count_total")
    assert await service.stop() == 0
    assert results <= len(await recent(store, id, time.time(), 100)) <= target.hits("/")


async def test_each_replica_knows_of_the_others(server, db, kube, start, target):
    await administer(
        db, f"CREATE ROLE {(role := f'r{next(NUMBERS)}')} SUPERUSER LOGIN PASSWORD 'p'"
    )
    other = f"postgres://{role}:p@{db.rpartition('@')[2]}"
    replicas = [await start("--sharded", f"--db={url}", *TIMING) for url in (db, other)]
    apis = [Api(replica.metrics_port) for replica in replicas]

    async def joined():
        return [await r.metric("watchbill_canary_shard_members") for r in replicas] == [2, 2]

    await until(joined)
    target.routes["/"] = [{"name": "child", "spec": {"webhook": {"name": "inner"}}}]
    await kube.create(own(schedule="@weekly", http=[http(target, transform={"expr": "content"})]))
    await apis[0].lists("/", "inner")
    for api in apis:
        calls = ("inner", f"{kube.namespace}/inner", "elsewhere/inner", "none")
        assert [await post(api.port, path) for path in calls] == [200, 200, 404, 404]

    async def is_stale(wanted):
        return [(await apis[0].get(f"/api/{it}"))["stale"] for it in ("summary", "checks")] == [
            wanted
        ] * 2

    for number in range(20):  # so that each replica has results to store
        await kube.create(own(f"c{number}", schedule="@every 1s", http=[http(target, "/often")]))
    ending = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'"
    await administer(server, f"ALTER ROLE {role} NOLOGIN", ending)
    await until(lambda: is_stale(True))
    assert await replicas[0].metric("watchbill_canary_history_up") == 1
    await administer(server, f"ALTER ROLE {role} LOGIN")
    await until(lambda: is_stale(False))


async def test_replicas_share_the_work(db, kube, start, target, tmp_path):
    flags = ("--sharded", f"--db={db}", token_flag(tmp_path), *TIMING)
    paths = [f"/{number}" for number in range(40)]
    replicas = [await start(*flags)]
    for path in paths:
        await kube.create(own(f"c{path[1:]}", schedule="@weekly", http=[http(target, path)]))
    await kube.create(own("hook", webhook=ECHO))
    made = await kube.create(topology(components=[{"name": "a"}]))
    await judged(kube, "Built")
    for name in (*(f"c{path[1:]}" for path in paths), "hook"):
        await status(kube, name=name)

    async def shared():
        shares = [{s.labels["name"] for s in await r.samples("canary_check")} for r in replicas]
        assert all(shares)
        assert sorted(name for share in shares for name in share if name[0] == "/") == sorted(paths)
        return shares

    replicas += await asyncio.gather(start(*flags), start(*flags))
    before = await until(shared)
    assert Counter(seen.path for seen in target.seen) == Counter(paths)

    apis = [Api(replica.metrics_port) for replica in replicas]
    ids = {name: it["id"] for name, it in (await apis[0].lists(*paths, "hook")).items()}
    pushed = {"check": {"name": "backup"}, "status": {"status": True}}
    for number, api in enumerate(apis):
        assert (await api.call("POST", f"/run/check/{ids['/0']}"))[0] == 200
        assert (await api.call("POST", f"/run/topology/{made['metadata']['uid']}"))[0] == 200
        assert (await api.call("POST", "/api/push", pushed))[0] == 201
        assert await post(api.port, "hook", [{"name": f"from {number}"}]) == 200

    async def agree():
        first, *others = [await api.checks() for api in apis]
        assert first["/0"]["uptime"]["passed"] == 4
        assert first["backup"]["uptime"]["passed"] == 3
        return "from 2" in first and others == [first, first]

    await until(agree)

    await replicas.pop(0).kill()
    after = await until(shared)
    assert all(old <= new for old, new in zip(before[1:], after, strict=True))
    assert await replicas.pop(0).stop() == 0
    assert len(await kube.within("watchbill-canary").list(LEASE, labels=GROUP)) == 1
    await until(shared)
    assert target.hits("/1") == 1
    for path in paths:  # those that have moved here are run from their whole spec
        assert (await apis[-1].call("POST", f"/run/check/{ids[path]}"))[0] == 200
    assert target.hits("/1") == 2
    await delete(kube, "c1")

    await kube.within("watchbill-canary").delete(LEASE)
    assert await replicas[0].process.wait() == 1
    assert replicas[0].logged("lost the Lease")
