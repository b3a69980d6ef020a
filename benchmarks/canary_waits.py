"""What people wait for, with 2,000 HTTP checks and 90 days at 99.9%, through the real process.

Each Canary has ten checks that run every 30 s, a Topology of ten components, and a row on one
public page. They come from files, and the history is in SQLite. CPU time is that of the whole
process, whose checks go on meanwhile.
"""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp

from benchmarks import histories
from benchmarks.canary_history import command
from benchmarks.probers import target
from benchmarks.report import main
from benchmarks.stopwatch import exact_cpu_seconds
from localkube.processes import free_port, running
from tests.canary.history.stories import Process
from tests.harness import peak_mib, until
from watchbill_canary import file_watch, files
from watchbill_runner.api import Canary, Topology
from watchbill_status.api import API_VERSION

VIEWS, VIEWERS = 6000, 8
PAGE = "/default/all/"
_SCHEDULE_SECONDS = 30
_UPKEEP_SECONDS = 20
"""By then, the hourly roll-up that follows a start is over."""


def canary(name, url, **spec):
    http = [{"name": f"page-{n}", "url": f"{url}/{name}/{n}"} for n in range(10)]
    metadata = {"name": name, "labels": {"site": name}}
    schedule = f"@every {_SCHEDULE_SECONDS}s"
    return {"metadata": metadata, "spec": {"schedule": schedule, "http": http, **spec}}


def topology(name):
    def component(number):
        selector = {"labelSelector": f"site={name}", "name": f"page-{number}"}
        return {"name": f"part-{number}", "checks": [{"selector": selector}]}

    spec = {"components": list(map(component, range(10)))}
    head = {"apiVersion": Topology.resource.api_version, "kind": "Topology"}
    return head | {"metadata": {"name": name}, "spec": spec}


def status_page(names, title):
    rows = [{"displayName": name, "canary": name} for name in names]
    groups = [{"name": f"g{n}", "checks": rows[n : n + 50]} for n in range(0, len(rows), 50)]
    head = {"apiVersion": API_VERSION, "kind": "StatusPage", "metadata": {"name": "all"}}
    return head | {"spec": {"title": title, "groups": groups}}


@dataclass
class Installation:
    """The files and the history of one process."""

    folder: Path
    names: list
    documents: list
    arrivals: dict

    @classmethod
    async def create(cls, bench, name, **spec):
        (url, arrivals), folder = await target(bench), bench.folder / name
        names = [f"site-{n}" for n in range(int(200 * bench.scale))]
        documents = [*(canary(it, url, **spec) for it in names), *map(topology, names)]
        folder.mkdir()
        it = cls(folder, names, documents, arrivals)
        it.write()
        process = Process(str(folder / "history.db"), {}, None)
        canaries = files.read([str(folder / "objects.yaml")], kinds=file_watch.KINDS).of(Canary)
        await histories.fill(process, canaries, last_hour=True)
        await process.database.close()
        return it

    def write(self, *more):
        (draft := self.folder / "draft").write_text(
            "\n---\n".join(map(json.dumps, [*self.documents, *more]))
        )
        draft.replace(self.folder / "objects.yaml")

    @asynccontextmanager
    async def started(self):
        api, public = (f"127.0.0.1:{free_port()}" for _ in range(2))
        argv = command(self.folder / "objects.yaml", self.folder / "history.db", api)
        argv.append(f"--status-page-bind-address={public}")
        async with (
            running(argv, log=self.folder / "log") as process,
            aiohttp.ClientSession(headers={"Accept-Encoding": "gzip"}) as session,
        ):
            yield Running(process.pid, session, f"http://{api}", f"http://{public}")


@dataclass
class Running:
    pid: int
    session: aiohttp.ClientSession
    api: str
    public: str

    def cpu(self):
        return exact_cpu_seconds(self.pid)

    async def quiet(self):
        """Waits until it does no more than run its checks."""
        while True:
            before = self.cpu()
            await asyncio.sleep(0.5)
            if self.cpu() - before < 0.06:
                return

    async def get(self, url):
        """The body, or None if there is none yet, and the seconds that it took."""
        started, body = time.perf_counter(), None
        with suppress(aiohttp.ClientConnectionError):
            async with self.session.get(url) as reply:
                body = await reply.read() if reply.status == 200 else None
        return body, time.perf_counter() - started

    async def costs(self, path, rounds, mark, count):
        """The CPU seconds of each reply, which must hold `mark` so many times."""
        found = []
        for _ in range(rounds):
            before = self.cpu()
            body, _ = await self.get(self.api + path)
            found.append(self.cpu() - before)
            assert body.count(mark) == count, (path, body.count(mark))
        return found

    async def longest_wait(self, url, is_done):
        """In milliseconds, of a reader who asks again and again."""
        longest = 0
        async with asyncio.timeout(120):
            while True:
                body, seconds = await self.get(url)
                longest = max(longest, seconds * 1000)
                if is_done(body or b""):
                    return longest
                await asyncio.sleep(0.01)


async def restarts(bench, plain):
    costs, peaks = [], []
    for _ in range(bench.rounds + 1):  # the first start finds no trees
        async with plain.started() as it:
            await it.longest_wait(f"{it.api}/health", bool)
            await it.quiet()
            costs.append(it.cpu())
            peaks.append(peak_mib(it.pid))
            await it.costs("/api/topology", 1, b'"name":"part-', 10 * len(plain.names))
    bench.figure("A restart, CPU", "s", costs[1:], 2)
    bench.figure("A restart, peak memory", "MiB", peaks[1:], 100)


async def steady(bench, plain, without, ambitious, with_objectives):
    """Side by side, for as long as it is from one working out of the objectives to the next."""

    def read():
        pairs = (plain, without), (ambitious, with_objectives)
        return [(it.cpu(), sum(map(len, own.arrivals.values()))) for own, it in pairs]

    await asyncio.sleep(_UPKEEP_SECONDS)
    ratios = []
    for _ in range(max(bench.rounds // 2, 1)):
        before = read()
        await asyncio.sleep(max(2 + len(plain.names) / 5, _SCHEDULE_SECONDS))
        first, second = (
            (cpu - earlier_cpu) / (runs - earlier_runs)
            for (earlier_cpu, earlier_runs), (cpu, runs) in zip(before, read(), strict=True)
        )
        ratios.append(second / first)
    bench.figure("Steady CPU with objectives, against without", "x", ratios, 1.1)


async def reads(bench, without, it, checks):
    last_month = (datetime.now(UTC).replace(day=1) - timedelta(1)).strftime("%Y-%m")
    for name, process, path, mark, at_most in (
        ("/api/topology", it, "/api/topology", b'"state":"passing"', 0.15),
        ("/api/objectives", it, "/api/objectives", b'"budget_left"', 0.1),
        ("/api/report, this month so far", it, "/api/report", b'"incidents"', 0.1),
        ("/api/report, a whole month", it, f"/api/report?month={last_month}", b'"incidents"', 0.1),
        ("/metrics, compressed", without, "/metrics", b"\ncanary_check{", 0.1),
        ("/metrics, compressed, with objectives", it, "/metrics", b"_objective_ratio{", 0.1),
    ):
        costs = await process.costs(path, 2 * bench.rounds, mark, checks)
        bench.figure(f"{name}, CPU", "s", costs, at_most)


async def editions(bench, own, it):
    async def publish(title):
        own.write(status_page(own.names, title))
        shows = f"<h1>{title}</h1>".encode()
        viewer = asyncio.create_task(it.longest_wait(it.public + PAGE, lambda body: shows in body))
        other = await it.longest_wait(f"{it.api}/health", lambda _: viewer.done())
        return viewer.result(), other

    first, other = await publish("New")
    bench.figure("A new public page, the wait of a viewer who asks at once", "ms", first, 50)
    bench.figure("The longest wait of another request meanwhile", "ms", other)
    waits = [(await publish(f"Edit {number}"))[0] for number in range(bench.rounds)]
    bench.figure("An edited public page, the wait of a viewer who asks at once", "ms", waits, 50)


async def views(bench, it):
    async def view():
        for _ in range(VIEWS // VIEWERS):
            async with it.session.get(it.public + PAGE, auto_decompress=False) as reply:
                assert reply.status == 200
                await reply.read()

    started, before = time.perf_counter(), it.cpu()
    await asyncio.gather(*(view() for _ in range(VIEWERS)))
    bench.figure("Views of the public page", "/s", VIEWS / (time.perf_counter() - started))
    bench.figure("A view of the public page, CPU", "ms", (it.cpu() - before) * 1000 / VIEWS, 0.5)


async def first_views(bench, own):
    waits = {"": [], "feed.atom": [], "g0.svg": []}
    for _ in range(bench.rounds):
        async with own.started() as it:
            await it.longest_wait(f"{it.api}/health", bool)
            await it.quiet()
            for path, found in waits.items():
                found.append(await it.longest_wait(it.public + PAGE + path, bool))
    for name, found in zip(("page", "feed", "badge"), waits.values(), strict=True):
        bench.figure(f"The first view of the {name}, once a restart is over", "ms", found, 50)


async def measure(bench):
    plain = await Installation.create(bench, "plain")
    await restarts(bench, plain)
    ambitious = await Installation.create(bench, "ambitious", objective=99.9)
    checks = 10 * len(plain.names)
    async with ambitious.started() as it:
        async with plain.started() as without:
            for each in (it, without):
                await each.longest_wait(f"{each.api}/health", bool)
                await each.quiet()
            await steady(bench, plain, without, ambitious, it)
            await until(lambda: len(ambitious.arrivals) == checks)
            await reads(bench, without, it, checks)
        await editions(bench, ambitious, it)
        await views(bench, it)
    await first_views(bench, ambitious)


if __name__ == "__main__":
    main(measure)
