"""Canaries come and go, and all check a target that is always healthy."""

import asyncio
from collections import Counter

from aiohttp import web

from localkube.processes import free_port
from tests.faults.arena import Violation, require
from tests.faults.workloads.workload import Workload
from tests.harness import manifest


class Canary(Workload):
    group = "canaries.flanksource.com"
    KIND = f"{group}/v1/Canary"
    spoilable = KIND, "schedule"

    async def setup(self):
        self.visits = Counter()

        async def answer(request):
            self.visits[request.path[1:]] += 1
            return web.Response()

        self.port = free_port()
        self.server = web.ServerRunner(web.Server(answer, access_log=None))
        await self.server.setup()
        await web.TCPSite(self.server, "127.0.0.1", self.port).start()
        await self.kube.create(
            manifest("v1/ConfigMap", "target", data={"url": f"http://127.0.0.1:{self.port}"})
        )
        await self.kube.create(self.canary("steady"))

    def flags(self, folder):
        return [*super().flags(folder), "--api-bind-address=127.0.0.1:0"]

    def canary(self, name):
        # The address comes through the API, so a fault of ours could pass for the target's.
        env = {"target": {"configMapKeyRef": {"name": "target", "key": "url"}}}
        check = {"name": "up", "url": f"$(target)/{name}"}
        return manifest(
            self.KIND, name, spec={"schedule": "@every 1s", "env": env, "http": [check]}
        )

    def sample(self, name):
        return self.canary(name)

    def is_served(self, obj):
        return obj.get("status", {}).get("state") == "passing"

    async def churn(self):
        await self.toggle(self.KIND, self.canary(f"c{self.rng.randrange(4)}"))

    def watchers(self):
        return [self.follow(self.KIND, self.check)]

    def check(self, canaries, old, new):
        status = (new or {}).get("status", {})
        require(status.get("status") != "Failed", f"a healthy target was blamed: {status}")

    async def check_converged(self):
        for canary in await self.kube.list(self.KIND):
            assert "deletionTimestamp" not in canary["metadata"]
            assert canary["status"]["status"] == "Passed"

    async def check_at_rest(self):
        """One runner visits once a second. Starting anew after a lost election adds a visit."""
        for _ in range(10):
            before = self.visits["steady"]
            await asyncio.sleep(4)
            if 3 <= (visits := self.visits["steady"] - before) <= 5:
                return
        raise Violation(f"{visits} runs in 4 s")
