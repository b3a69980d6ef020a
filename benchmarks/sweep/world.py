"""One cluster with all five services, and objects for each of them."""

import asyncio
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp

from benchmarks import histories
from benchmarks.probers import listening, target
from benchmarks.stopwatch import exact_cpu_seconds
from benchmarks.sweep import inputs
from localkube.processes import free_port, running
from tests.canary.history.stories import Process
from tests.harness import KubeError, install, until
from tests.lease import boskos
from tests.nodes.objects import TEMPLATE
from tests.storage.objects import FLAGS
from watchbill.catalog import SERVICES
from watchbill_nodes.api.node_template import MOVE
from watchbill_runner.api import Canary

TOKEN = "a-token-for-the-sweep-and-nothing-else"
_LISTENERS = ("api", "admin", "status-page", "boskos", "receiver", "provider")
_WRITES_AT_ONCE = 16
# On a busy machine, the burst of writes at a start can hold up a renewal for long.
_ELECTION = ("--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=110s")


async def cpu_until_quiet(pid):
    """All the CPU seconds that a process has used by the time that it has nothing more to do."""
    while True:
        before = exact_cpu_seconds(pid)
        await asyncio.sleep(0.7)
        if exact_cpu_seconds(pid) - before < 0.02:
            return before


async def _cpu_until_caught_up(service):
    await service.leading()
    try:
        await cpu_until_quiet(service.process.pid)
        await service.idle()
        return await cpu_until_quiet(service.process.pid)
    except ProcessLookupError:
        raise RuntimeError(f"the service exited:\n{service.log[-2000:]}") from None


class World:
    """Its size is the number of its Nodes and of its Leases, and half that of its checks."""

    def __init__(self, bench, url):
        self.bench, self.folder, self.url, self.size = bench, bench.folder, url, 0
        self.ports = {name: free_port() for name in _LISTENERS}
        self.releases, self.services = {}, {}
        self.account = self.reader = ""
        """The tokens of a client of Boskos' API, and of one who may do all on canary's."""

    @classmethod
    async def create(cls, bench):
        await bench.cluster()
        world = cls(bench, (await target(bench))[0])
        for name in SERVICES:
            values = boskos.VALUES if name == "lease" else None
            world.releases[name] = await install(bench.plane, name, values)
        # No Pod can run here, and it would mark every Node as unreachable.
        await bench.plane.stop("kube-controller-manager")
        world.account = await boskos.token_of(bench.kube, "sweep", "create", "delete")
        world.reader = await boskos.token_of(bench.kube, "reader")
        await world._create(inputs.once(world.url))
        (world.folder / "tokens").mkdir()
        (world.folder / "tokens/far").write_text(TOKEN)
        provider = [sys.executable, "-m", "oidc_provider_mock", f"--port={world.ports['provider']}"]
        await bench.stack.enter_async_context(running(provider, log=world.folder / "provider.log"))
        await until(lambda: listening(world.ports["provider"]))
        return world

    def address(self, listener):
        return f"http://127.0.0.1:{self.ports[listener]}"

    async def grow(self, size):
        """While no service runs."""
        page = inputs.status_page(size)
        with suppress(KubeError):
            await self.bench.kube.delete(f"{inputs.OWN}/StatusPage", page["metadata"]["name"])
        # Only the large world would have the moves that the small one's commands have begun.
        for role in await self.bench.kube.list(TEMPLATE):
            no_move = {"metadata": {"annotations": {MOVE: None}}}
            await self.bench.kube.patch(TEMPLATE, role["metadata"]["name"], no_move)
        await self._create(inputs.namespaces(self.size, size))
        await self._create([page, *inputs.added(self.size, size, self.url)])
        names = {f"site-{n}" for n in range(self.size // 5, size // 5)}
        canaries = await self.bench.client.list(Canary)
        process = Process(str(self.folder / "history.db"), {}, None)
        await histories.fill(process, [it for it in canaries if it.metadata.name in names])
        await process.database.close()
        inputs.write_files(self.folder, size, self.url)
        self.size = size

    @asynccontextmanager
    async def served(self):
        """Gives what each `serve` has cost, from its start until it has caught up."""
        async with AsyncExitStack() as stack:
            costs = {}
            for name, flags in self._flags().items():
                self.bench.release = self.releases[name]
                serving = self.bench.serving("--leader-elect", *_ELECTION, *flags)
                self.services[name] = service = await stack.enter_async_context(serving)
                costs[f"watchbill {name} serve"] = await _cpu_until_caught_up(service)
            yield costs

    async def get(self, path, **query):
        """From canary's API."""
        async with aiohttp.request("GET", self.address("admin") + path, params=query) as reply:
            return await reply.json()

    def _flags(self):
        def bound(*listeners):
            return [f"--{it}-bind-address=127.0.0.1:{self.ports[it]}" for it in listeners]

        tokens = self.folder / "tokens"
        canary = [f"--db={self.folder}/history.db", "--allow-local-destinations"]
        canary += [f"--api-token-file={tokens}/far", f"--agent-tokens={tokens}"]
        canary += ["--location-namespaces=far=default", f"--external-url={self.address('api')}"]
        canary += [f"--oidc-issuer-url={self.address('provider')}", "--oidc-client-id=sweep"]
        canary += [f"--oidc-client-secret-file={tokens}/far"]
        return {
            "lease": bound("boskos"),
            "nodes": [],
            "storage": [*FLAGS, *bound("receiver"), "--receiver-auth=none"],
            "monitoring": [],
            "canary": [*canary, *bound("api", "admin", "status-page")],
        }

    async def _create(self, objects):
        waiting = iter(objects)

        async def create():
            for each in waiting:
                await self.bench.kube.create(each)

        await asyncio.gather(*(create() for _ in range(_WRITES_AT_ONCE)))
