"""Webhooks, restarts, standbys and files."""

import json
import sys
from pathlib import Path

import aiohttp
import pytest

from localkube.processes import free_port, running
from tests.canary.api import Api, outline, topology
from tests.canary.bench import cel
from tests.canary.objects import (
    CANARY,
    delete,
    from_secret,
    http,
    own,
    secret,
    status,
    time_passes,
)
from tests.canary.sites import never
from tests.harness import until

ECHO = {"name": "hook", "transform": cel("results.json.toJSON()")}


async def post(port, path, body="{}", content_type="application/json; charset=utf-8", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    url, headers["Content-Type"] = f"http://127.0.0.1:{port}/webhook/{path}", content_type
    async with aiohttp.request("POST", url, data=data, headers=headers) as reply:
        return reply.status


async def test_a_webhook(kube, start):
    port = (service := await start()).metrics_port
    await kube.create(secret("hook", token="right\n"))
    await kube.create(own(webhook=ECHO | {"token": from_secret("hook", "token")}))
    assert (before := await status(kube))["state"] == "unknown"

    down = [{"name": "a", "error": "a is down"}]
    assert await post(port, "hook", down) == await post(port, "hook?token=é", down) == 401
    assert await post(port, "other?token=right", down) == 404
    assert await post(port, "hook?token=right", "{") == 400
    assert await post(port, "hook?token=right", " " * (2**20 + 1)) == 413
    assert await status(kube) == before
    assert await service.metric("canary_check_count_total") == 0

    assert await post(port, "hook", json.dumps(down).ljust(2**20 - 1), Webhook_Token="right") == 200
    assert await post(port, "hook?token=right", [{"name": "b", "pass": True}]) == 200
    await until(lambda: has_checks(kube, "a", "b", "hook"))
    assert (await status(kube, "Failed"))["errorMessage"] == "a is down"

    await service.kill()
    port = (service := await start()).metrics_port
    await until(lambda: service.metric("canary_check"))
    over = [{"name": "a", "pass": True, "deletedAt": "2026-01-01T00:00:00Z"}]
    assert await post(port, "hook?token=right", over) == 200
    assert sorted((await status(kube, "Passed"))["checks"]) == ["b", "hook"]

    shown = cel("results.content + results.headers['X-From']")
    await kube.create(own("twin", webhook={"name": "hook", "display": shown}))
    await status(kube, name="twin")
    assert await post(port, "hook?token=right") == 400
    await delete(kube)
    assert await post(port, "hook", "text ", "text/plain", X_From="me") == 200

    async def shows_the_text():
        return (await status(kube, name="twin"))["message"] == "text me"

    await until(shows_the_text)


async def has_checks(kube, *names):
    return sorted((await status(kube))["checks"]) == [*names]


async def test_a_standby_forwards_and_takes_over_without_an_extra_run(kube, start, target):
    election = ("--leader-elect", "--leader-elect-retry-period=200ms")
    leader = await start(*election)
    standby = await start(*election)
    target.routes["/"] = 500
    await kube.create(own(schedule="@weekly", http=[http(target)]))
    await kube.create(own("hourly", http=[http(target, "/hourly")]))
    await kube.create(own("hook", webhook=ECHO))
    for name in ("c", "hourly", "hook"):
        await status(kube, name=name)
    assert await standby.fetch(standby.metrics_port, "/health") == (200, "OK")
    assert await standby.metric("canary_check") is None
    assert await post(standby.metrics_port, "hook", [{"name": "a"}]) == 200
    await status(kube, "Failed", "hook")

    before = await kube.list(CANARY)
    assert await leader.stop() == 0
    await standby.leading()

    async def has_taken_over():
        return len(await standby.samples("canary_check")) == 4

    await until(has_taken_over)
    await time_passes(kube, target, runs=1)
    assert (target.hits("/"), target.hits("/hourly")) == (1, 1)
    assert await standby.metric("canary_check") == 2
    assert await kube.list(CANARY) == before
    await standby.stop()


@pytest.mark.parametrize("how", ["stop", "kill"])
async def test_a_run_that_ends_with_its_process_leaves_nothing(kube, start, target, how):
    target.routes["/"] = never
    name = "m-{{ strings.ToLower (random.Alpha 8) }}"
    made = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "labels": {"a": "b"}},
    }
    check = {"name": "r", "resources": [made], "checks": [{"http": [http(target)]}]}
    service = await start()
    await kube.create(own(kubernetesResource=[check]))
    await until(lambda: target.seen)
    await getattr(service, how)()
    assert "status" not in await kube.get(CANARY, "c")
    assert not await kube.events("c")
    if how == "kill":
        target.routes["/"] = 200
        await start()
        await status(kube, "Passed")
    assert not await kube.list("v1/ConfigMap", labels="a=b")


async def test_flags_allow_and_disable_and_plain_checks_load_no_engine(kube, start, target):
    service = await start("--allow-exec", "-P", "check.disabled.tcp=true")
    script, port = (
        {"name": "e", "script": "true"},
        {"name": "t", "endpoint": f"127.0.0.1:{target.port}"},
    )
    await kube.create(own(exec=[script], http=[http(target)], tcp=[port]))
    found = await status(kube, "Invalid")
    assert found["errorMessage"] == "tcp checks are disabled by --disable-checks or a property"
    pid = service.process.pid
    assert Path(f"/proc/{pid}/task/{pid}/children").read_text() == ""


async def test_serve_follows_files_without_a_cluster(tmp_path, target):
    file, port = tmp_path / "site.yaml", free_port()
    file.write_text(json.dumps({"schedule": "@every 1s", "http": [http(target)], "webhook": ECHO}))
    argv = [sys.executable, "-m", "watchbill", "canary", "serve", file]
    argv += [f"--{name}-bind-address=127.0.0.1:{port}" for name in ("api", "metrics")]
    argv += ["--health-probe-bind-address=0"]

    def save(text):
        """In one step, or the service could see the file while it is empty."""
        (draft := tmp_path / "draft").write_text(text)
        draft.replace(file)

    async def exported(text):
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as reply:
            return text in await reply.text()

    async with running(argv, log=tmp_path / "log", env={"HOME": str(tmp_path)}):
        await until(lambda: target.seen)
        await until(lambda: exported('canary_name="site",canary_namespace="default",name="/"} 0'))
        assert await post(port, "hook", [{"name": "pushed"}]) == 200
        assert await exported('name="pushed"} 1')

        save("http: [")
        await until(lambda: "site.yaml" in (tmp_path / "log").read_text())
        assert await exported('name="/"')
        save(json.dumps({"interval": 60, "http": [http(target, "/new")]}))
        await until(lambda: exported('name="/new"'))
        assert not await exported('name="/"')

        async def trees():
            return [outline(root) for root in (await Api(port).get("/api/topology"))["components"]]

        async def has(expected):
            return await trees() == expected

        inline = {"inline": {"http": [http(target, "/inline")]}}
        save(json.dumps(topology(components=[{"name": "part", "checks": [inline]}])))
        await until(lambda: has([{"part": {}}]))
        await Api(port).states(**{"/inline": "passing"})
        save(json.dumps({"interval": 60, "http": [http(target, "/new")]}))
        await until(lambda: has([]))
        await Api(port).states(**{"/new": "passing"})
