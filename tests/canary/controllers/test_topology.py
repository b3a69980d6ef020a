"""Topologies in a cluster. This runs on SQLite here, and on PostgreSQL end to end."""

import json

from tests.canary.api import Api, lookup, outline, token_flag, topology
from tests.canary.objects import canary, http
from tests.harness import until

TOPOLOGY = "canaries.flanksource.com/v1/Topology"


async def judged(kube, verdict, name="t"):
    async def current():
        found = await kube.get(TOPOLOGY, name)
        assert found["status"]["observedGeneration"] == found["metadata"]["generation"]
        assert found["status"]["status"] == verdict, found["status"]
        return found["status"]

    return await until(current)


async def test_a_topology_from_creation_to_deletion(db, kube, start, target, tmp_path):
    flags = f"--db={db}", token_flag(tmp_path)
    api = Api((service := await start(*flags)).metrics_port)

    async def tree(**query):
        [root] = (await api.get("/api/topology", **query))["components"]
        return root

    async def has_health(**wanted):
        root = await tree()
        return (
            wanted.items() <= {c["name"]: c["health"] for c in (root, *root["components"])}.items()
        )

    target.routes["/list"] = [{"name": "a"}, {"name": "b"}]
    inline = {"http": [http(target, "/up/$(.component.name)")]}
    database = {"name": "$(.component.name)-db", "health": "healthy"}
    each = {"components": [database], "checks": [{"inline": inline}]}
    linked = {"checks": [{"selector": {"labelSelector": "part=web"}}]}
    components = [
        {"name": "found", "lookup": lookup(target, "/list"), "forEach": each},
        {"name": "shop", "components": [{"name": "web", **linked}]},
        {"name": "lenient", "healthExpr": "'warning'", **linked},
    ]
    made = await kube.create(topology(components=components, push={"url": target.url + "/push"}))
    run = f"/run/topology/{made['metadata']['uid']}"
    assert (await judged(kube, "Built"))["components"] == 7
    expected = {"a": {"a-db": {}}, "b": {"b-db": {}}, "shop": {"web": {}}, "lenient": {}}
    assert outline(await tree()) == expected
    assert [outline(json.loads(s.body)) for s in target.seen if s.path == "/push"] == [expected]
    assert (await api.lists("/up/a", "/up/b"))["/up/a"]["canary_name"] == "a-0"
    assert await has_health(t="warning", shop="unknown")

    target.routes["/web"] = 500
    await kube.create(canary(labels={"part": "web"}, http=[http(target, "/web")]))
    await until(lambda: has_health(t="unhealthy", shop="unhealthy", lenient="warning", a="healthy"))
    assert outline(await tree(health="unhealthy")) == {"shop": {"web": {}}}
    assert outline(await tree(id=(await tree())["components"][0]["id"], depth=0)) == {}

    target.routes["/list"] = 503
    assert (await api.call("POST", run))[0] == 422
    assert "503" in (await judged(kube, "Failed"))["errorMessage"]

    async def shows_the_failure():
        return "503" in (await tree())["build_error"]

    await until(shows_the_failure)
    assert await service.stop() == 0
    api = Api((service := await start(*flags)).metrics_port)
    await until(lambda: service.samples("canary_check", name="/up/b"))
    assert outline(await tree()) == expected

    target.routes["/list"] = [{"name": "a"}]
    assert await api.call("POST", run) == (200, {"status": "ok", "count": "5"})
    await api.lists("/up/a", "/web")
    assert not await shows_the_failure()
    hits = target.hits("/list")
    await kube.patch(TOPOLOGY, "t", {"spec": {"schedule": "@every 1s"}})
    await until(lambda: target.hits("/list") > hits + 1)

    await kube.delete(TOPOLOGY, "t")
    await until(lambda: kube.absent(TOPOLOGY, "t"))
    await api.lists("/web")

    async def has_no_tree():
        return (await api.get("/api/topology"))["components"] == []

    await until(has_no_tree)


async def test_a_fault_that_shows_only_in_a_view_makes_it_invalid(kube, start):
    await start()
    faults = {
        "health": {"healthExpr": "'splendid'"},
        "status": {"statusExpr": "summary.nothing"},
        "cycle": {"selectors": [{"name": "cycle"}]},
    }
    for name, fault in faults.items():
        await kube.create(topology(name, components=[{"name": "part", **fault}]))
    for name in faults:
        assert name in (await judged(kube, "Invalid", name))["errorMessage"]
