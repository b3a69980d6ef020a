"""Canaries come and go. Their targets are healthy, but for those named down-N, which are told."""

import asyncio
import re
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime

import aiohttp
from aiohttp import web

from localkube.processes import free_port
from tests.canary.telling import notifier
from tests.faults.arena import Violation, require
from tests.faults.history import recorded
from tests.faults.workloads.workload import Workload
from tests.harness import manifest

ESCALATION = 4
_SECONDS_TO_HEED = 2


def _refusing(name, status, headers=None):
    async def fault(arena, leader, standby):
        workload = arena.workload
        workload.refusal, workload.refused = (status, headers), 0
        await asyncio.sleep(3)
        workload.refusal = None
        return bool(workload.refused)

    fault.__name__ = name
    return fault


pager_is_down = _refusing("pager_is_down", 503)


class Canary(Workload):
    interventions = (
        pager_is_down,
        _refusing("pager_refuses_messages", 400),
        _refusing("pager_refuses_the_login", 401),
        _refusing("pager_throttles", 429, {"Retry-After": "1"}),
    )
    group = "canaries.flanksource.com"
    KIND = f"{group}/v1/Canary"
    spoilable = KIND, "schedule"

    def reset(self):
        self.admin_ports = []
        self.told = Counter()
        self.escalated = Counter()
        self.acknowledged = {}  # whether that was well before its escalation was due
        self.outages = {}  # how many processes had started when each began

    @recorded
    def outage_began(self, name, starts):
        self.outages[name] = starts

    @recorded
    def was_told(self, name):
        self.told[name] += 1

    @recorded
    def was_escalated(self, name):
        self.escalated[name] += 1

    @recorded
    def was_acknowledged(self, name, in_time):
        self.acknowledged[name] = in_time

    async def setup(self):
        self.visits, self.refusal = Counter(), None
        self.heeded_at, self.hurried = {}, set()
        self.named = {}

        async def answer(request):
            self.visits[request.path[1:]] += 1
            if request.path in ("/told", "/escalated"):
                message = (await request.json())["message"]
                # A short form may give only numbers. It stands for the full one just refused.
                if "Cause:" in message:
                    self.named[request.path] = re.findall(r"/(\S+): up is failing", message)
                if self.refusal:
                    self.refused += 1
                    return web.Response(status=self.refusal[0], headers=self.refusal[1])
                for name in self.named[request.path]:
                    (self.was_told if request.path == "/told" else self.escalate)(name)
            return web.Response(status=500 if request.path.startswith("/down-") else 200)

        self.port = free_port()
        self.server = web.ServerRunner(web.Server(answer, access_log=None))
        await self.server.setup()
        await web.TCPSite(self.server, "127.0.0.1", self.port).start()
        await self.kube.create(
            manifest("v1/ConfigMap", "target", data={"url": f"http://127.0.0.1:{self.port}"})
        )
        await self.kube.create(self.canary("steady"))
        step = {
            "after": f"{ESCALATION}s",
            "to": [{"value": f"json://127.0.0.1:{self.port}/escalated"}],
        }
        await self.kube.create(notifier(f"json://127.0.0.1:{self.port}/told", escalation=[step]))

    def escalate(self, name):
        """A clock that jumps ahead makes it due at once, before a fresh acknowledgement is read."""
        now = time.time()
        has_jumped = now - self.arena.clock.stat().st_mtime < ESCALATION
        if has_jumped and now - self.heeded_at.get(name, now) < _SECONDS_TO_HEED:
            self.hurried.add(name)
            if name in self.acknowledged:
                self.was_acknowledged(name, False)
        self.was_escalated(name)

    def flags(self, folder):
        shared = f"--db={folder.parent / 'history.db'}"
        return [*super().flags(folder), "--api-bind-address=127.0.0.1:0", self.admin_flag(), shared]

    def admin_flag(self):
        self.admin_ports.append(free_port())
        return f"--admin-bind-address=127.0.0.1:{self.admin_ports[-1]}"

    def canary(self, name):
        # The address comes through the API, so a fault of ours could pass for the target's.
        env = {"target": {"configMapKeyRef": {"name": "target", "key": "url"}}}
        # Ever new URLs would fill caches for hours, which the soak could not tell from a leak.
        check = {"name": "up", "url": f"$(target)/{re.sub('^down-.*', 'down-all', name)}"}
        spec = {"schedule": "@every 1s", "env": env, "http": [check], "alerting": {"failures": 1}}
        return manifest(self.KIND, name, spec=spec)

    def sample(self, name):
        return self.canary(name)

    def is_served(self, obj):
        return obj.get("status", {}).get("state") == "passing"

    async def churn(self):
        await self.toggle(self.KIND, self.canary(f"c{self.rng.randrange(4)}"))
        if self.rng.random() < 0.3:
            await self.next_outage()
        await self.acknowledge()

    async def acknowledge(self):
        """Every other outage, through any replica that happens to be there."""
        wanted = [it for it in list(self.outages)[::2] if it not in self.acknowledged]
        url = f"http://127.0.0.1:{self.rng.choice(self.admin_ports[-3:])}/api/incidents"
        with suppress(aiohttp.ClientError, TimeoutError):
            async with aiohttp.ClientSession(raise_for_status=True) as session, asyncio.timeout(1):
                listed = await (await session.get(url, params={"state": "open"})).json()
                for it in (it for it in listed["incidents"] if it["canary_name"] in wanted):
                    name = it["canary_name"]
                    self.was_acknowledged(name, False)  # the reply may be lost
                    await session.post(f"{url}/{it['id']}/ack", json={})
                    self.heeded_at[name] = time.time()
                    age = time.time() - datetime.fromisoformat(it["start"]).timestamp()
                    in_time = age < ESCALATION - _SECONDS_TO_HEED and name not in self.hurried
                    self.was_acknowledged(name, in_time)

    async def next_outage(self):
        """Each outage lasts until it has been told and two more have begun."""
        if all(self.told[name] for name in self.outages):
            if not await self.kube.absent(self.KIND, old := f"down-{len(self.outages) - 3}"):
                await self.kube.delete(self.KIND, old)
            self.outage_began(f"down-{len(self.outages)}", self.starts())
        if await self.kube.absent(self.KIND, newest := next(reversed(self.outages))):
            await self.kube.create(self.canary(newest))

    def starts(self):
        return sum(path.is_dir() for path in self.arena.folder.iterdir())

    def watchers(self):
        return [self.follow(self.KIND, self.check)]

    def check(self, canaries, old, new):
        status = (new or {}).get("status", {})
        if new and new["metadata"]["name"] not in self.outages:
            require(status.get("status") != "Failed", f"a healthy target was blamed: {status}")
        made_up = self.told.keys() - self.outages.keys()
        require(not made_up, f"outages were told that did not happen: {made_up}")
        heeded = [name for name in self.escalated if self.acknowledged.get(name)]
        require(not heeded, f"outages were escalated after they were acknowledged: {heeded}")

    async def check_converged(self):
        for canary in await self.kube.list(self.KIND):
            assert "deletionTimestamp" not in canary["metadata"]
            down = (name := canary["metadata"]["name"]) in self.outages
            assert canary["status"]["status"] == ("Failed" if down else "Passed")
            assert self.told[name] or not down, f"nobody was told of {name}"
            is_ignored = down and name not in self.acknowledged
            assert self.escalated[name] or not is_ignored, f"{name} was not escalated"
        starts = self.starts()
        for name, then in self.outages.items():
            most = max(self.told[name], self.escalated[name])
            assert most <= 1 + starts - then, f"{name} was told again, and nothing died"

    async def check_at_rest(self):
        """One runner visits once a second. Starting anew after a lost election adds a visit."""
        for _ in range(10):
            before = self.visits["steady"]
            await asyncio.sleep(4)
            if 3 <= (visits := self.visits["steady"] - before) <= 5:
                return
        raise Violation(f"{visits} runs in 4 s")
