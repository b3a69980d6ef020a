"""How to call each route. Its cost is the CPU of the process that serves it."""

import asyncio
import re
import sys
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import aiohttp

from benchmarks.stopwatch import exact_cpu_seconds
from benchmarks.sweep.inputs import ROUNDS
from benchmarks.sweep.world import TOKEN, cpu_until_quiet
from localkube.processes import running
from tests.harness import until
from tests.storage.objects import report
from watchbill.catalog import SERVICES
from watchbill_status.server.public import CACHE_SECONDS

_BEARER = {"Authorization": f"Bearer {TOKEN}"}


class Caller:
    """Calls one route, and notes the cost of that call."""

    def __init__(self, world, session, origin, pid, method, known):
        self.world, self.session, self.origin, self.known = world, session, origin, known
        self._pid, self._method, self.costs = pid, method, []

    async def __call__(self, path, status=200, *, stream=False, **options):
        method = "POST" if self._method == "*" else self._method
        if self.origin == self.world.address("boskos"):
            options["headers"] = {"Authorization": f"Bearer {self.world.account}"}
        elif self.origin == self.world.address("api"):
            options.setdefault("headers", self.known["reader"])
        before, url = exact_cpu_seconds(self._pid), self.origin + path.format(**self.known)
        async with self.session.request(method, url, allow_redirects=False, **options) as reply:
            body = await (reply.content.readuntil(b"\n\n") if stream else reply.read())
            if stream:  # a viewer also sets off work that may end after the first event
                await cpu_until_quiet(self._pid)
        self.costs.append(exact_cpu_seconds(self._pid) - before)
        assert reply.status == status, f"{reply.status}: {body[:300]}"

    async def prepare(self, method, url, **options):
        """A call that is not timed."""
        async with self.session.request(method, url, allow_redirects=False, **options) as reply:
            await reply.read()
            return reply


def plain(path, status=200, **options):
    return lambda call: call(path, status, **options)


async def _end_silence(call):
    body = {"check": call.known["check"], "reason": "sweep"}
    made = await call.prepare("POST", f"{call.world.address('admin')}/api/silences", json=body)
    await call(f"/api/silences/{(await made.json())['id']}")


async def _come_back(call):
    begun = await call.prepare("GET", f"{call.origin}/auth/login")
    form = {"sub": "alice@example.com"}
    approved = await call.prepare("POST", begun.headers["Location"], data=form)
    await call(approved.headers["Location"].removeprefix(call.origin), 303, headers={})


async def _report_from_afar(call):
    url = f"{call.origin}/agent/far/checks"
    given = await (await call.prepare("GET", url, headers=_BEARER)).json()
    specs = {it["canary"]["metadata"]["uid"]: it["spec"] for it in given["canaries"]}
    reports = [
        {"canary": uid, "check": id, "spec": specs[uid], "at": time.time(), "outcome": "success"}
        for id, uid in call.known["canaries"].items()
        if uid in specs
    ]
    assert reports
    await call("/agent/far/results", json=reports, headers=_BEARER)


async def _held_board(call):
    url = f"{call.origin}/acquire?type=board&state=free&dest=busy&owner=sweep"
    headers = {"Authorization": f"Bearer {call.world.account}"}
    return (await (await call.prepare("POST", url, headers=headers)).json())["name"]


async def _release_board(call):
    await call(f"/release?name={await _held_board(call)}&dest=free&owner=sweep")


async def _update_board(call):
    await call(f"/update?name={await _held_board(call)}&state=busy&owner=sweep", json={"a": "b"})


async def _acquire_by_name(call):
    name = f"named-{call.world.size}-{len(call.costs)}"
    await call(f"/acquirebystate?names={name}&state=free&dest=busy&owner=sweep")


async def _press_a_button(call):
    """The command itself is another process, which `commands` times."""
    async with call.session.get(f"{call.origin}/screens?view=lease") as reply:
        screen = (await reply.content.readuntil(b"\n\n")).decode()
    argv = re.search(r'"argv":\["(lease","cordon".*?)"\]', screen)[1].split('","')
    await call("/acts", json={"argv": argv})


_UPDATE = {"text": "We are looking", "public": True}
_POSTING = _UPDATE | {"namespace": "default", "title": "Slow"}
_PUSHED = {"check": {"name": "pushed"}, "status": {"status": True}}
_OF_BOTH_LISTENERS = {
    "GET /": plain("/"),
    "GET /health": plain("/health"),
    "GET /about": plain("/about"),
    "* /db/{rest}": plain("/db/checks", 404),
    "GET /api/me": plain("/api/me"),
    "GET /api/checks": plain("/api/checks?q=page"),
    "GET /api/summary": plain("/api/summary"),
    "POST /api/summary": plain("/api/summary"),
    "GET /api/graph": plain("/api/graph?check={check}&since=30d"),
    "GET /api/results": plain("/api/results?check={check}"),
    "GET /api/details": lambda call: call("/api/details", params=call.known["result"]),
    "GET /api/outages": plain("/api/outages?check={check}&since=90d"),
    "GET /api/incidents": plain("/api/incidents?limit={most_incidents}"),
    "GET /api/maintenance": plain("/api/maintenance"),
    "GET /api/objectives": plain("/api/objectives"),
    "GET /api/report": plain("/api/report?month={last_month}"),
    "GET /api/topology": plain("/api/topology"),
    "POST /api/incidents": plain("/api/incidents", 201, json=_POSTING),
    "POST /api/incidents/{id}/ack": plain("/api/incidents/{incident}/ack", json={}),
    "POST /api/incidents/{id}/updates": plain(
        "/api/incidents/{incident}/updates", 201, json=_UPDATE
    ),
    "POST /api/silences": lambda call: call(
        "/api/silences", 201, json={"check": call.known["check"], "reason": "sweep"}
    ),
    "DELETE /api/silences/{id}": _end_silence,
}
_WEBHOOKS = {
    "{name}": "job-0",
    "{namespace}/{name}": "default/job-0",
    "{namespace}/{name}/{signal}": "default/job-0/start",
}

WAYS = {
    **{
        f"{name} probes GET /{it}": plain(f"/{it}")
        for name in SERVICES
        for it in ("healthz", "readyz")
    },
    **{f"{name} metrics GET /metrics": plain("/metrics") for name in SERVICES},
    **{
        f"canary {on} {name}": way
        for on in ("api", "admin")
        for name, way in _OF_BOTH_LISTENERS.items()
    },
    **{
        f"canary api {method} /webhook/{pattern}": plain(f"/webhook/{path}", headers={})
        for pattern, path in _WEBHOOKS.items()
        for method in ("GET", "POST")
    },
    "canary api POST /api/push": plain("/api/push", 201, json=_PUSHED, headers=_BEARER),
    "canary api POST /run/check/{id}": plain("/run/check/{check}", headers=_BEARER),
    "canary api POST /run/topology/{id}": plain("/run/topology/{tree}", headers=_BEARER),
    "canary api GET /agent/{location}/checks": plain("/agent/far/checks", headers=_BEARER),
    "canary api POST /agent/{location}/results": _report_from_afar,
    "canary api GET /auth/login": plain("/auth/login", 303, headers={}),
    "canary api GET /auth/callback": _come_back,
    "canary api POST /auth/logout": plain("/auth/logout", 303, headers={}),
    "canary status-page GET /": plain("/", 302),
    "canary status-page GET /{namespace}/{name}": plain("/default/all", 302),
    "canary status-page GET /{namespace}/{name}/": plain("/default/all/"),
    "canary status-page GET /{namespace}/{name}/feed.atom": plain("/default/all/feed.atom"),
    "canary status-page GET /{namespace}/{name}/{group}.svg": plain("/default/all/g0.svg"),
    "lease boskos POST /acquire": plain("/acquire?type=board&state=free&dest=busy&owner=sweep"),
    "lease boskos POST /acquirebystate": _acquire_by_name,
    "lease boskos POST /update": _update_board,
    "lease boskos POST /release": _release_board,
    "lease boskos POST /reset": plain("/reset?type=board&state=busy&dest=free&expire=1h"),
    "lease boskos GET /metric": plain("/metric?type=board"),
    "storage receiver * /{path}": lambda call: call("/", json=report("machine-0")),
    "console page GET /": plain("/"),
    "console page GET /screens": plain("/screens?view=nodes", stream=True),
    "console page POST /acts": _press_a_button,
}


async def timed(world):
    known, calls, failures = await _known(world), {}, {}
    jar = aiohttp.CookieJar(unsafe=True)
    async with (
        _console(world) as console,
        aiohttp.ClientSession(cookie_jar=jar, read_bufsize=1 << 22) as session,
    ):
        for name in WAYS:
            service, listener, method, _ = name.split()
            origin, pid = console if service == "console" else _place(world, service, listener)
            calls[name] = Caller(world, session, origin, pid, method, known)
        # A route's rounds lie apart, since a busy machine slows everything for seconds at a time.
        for _ in range(ROUNDS):
            await asyncio.sleep(CACHE_SECONDS)  # so that the public page must be made anew
            for name, call in calls.items():
                try:
                    await WAYS[name](call)
                except (AssertionError, LookupError, TypeError, aiohttp.ClientError) as error:
                    failures[name] = repr(error)
    return {name: failures.get(name) or min(call.costs) for name, call in calls.items()}


def _place(world, service, listener):
    running_now = world.services[service]
    own = {"probes": running_now.probe_port, "metrics": running_now.metrics_port}
    return f"http://127.0.0.1:{(world.ports | own)[listener]}", running_now.process.pid


async def _known(world):
    """What the calls name."""

    async def open_incidents():
        found = await world.get("/api/incidents", state="open", kind="failing", canary="failing-0")
        return found["incidents"]

    [incident] = await until(open_incidents)
    checks = (await world.get("/api/summary"))["checks_summary"]
    check = next(it["id"] for it in checks if it["canary_name"] == "site-9")
    [latest] = (await world.get("/api/results", check=check, limit=1))[check]
    return {
        "reader": {"Authorization": f"Bearer {world.reader}"},
        "check": check,
        "canaries": {it["id"]: it["canary_id"] for it in checks},
        "result": {"key": check, "time": latest["time"]},
        "incident": incident["id"],
        "tree": (await world.get("/api/topology"))["components"][0]["id"],
        "most_incidents": min(world.size, 1000),
        "last_month": f"{datetime.now(UTC).replace(day=1) - timedelta(1):%Y-%m}",
    }


@asynccontextmanager
async def _console(world):
    argv = [sys.executable, "-m", "watchbill", "console", "--no-browser"]
    argv.append(f"--kubeconfig={world.bench.plane.kubeconfig}")
    async with running(argv, log=(log := world.folder / f"console-{world.size}.log")) as process:
        url = (await until(lambda: re.search(r"http://\S+", log.read_text())))[0]
        await asyncio.wait_for(cpu_until_quiet(process.pid), 120)
        yield url.rstrip("/"), process.pid
