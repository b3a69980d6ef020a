"""10,000 HTTP checks on 30 s schedules, while blackbox_exporter and Cloudprober probe as often.

The service runs against a real API server with its history in SQLite and its status page on. Its
CPU time includes the status writes, the page's index, the database's threads and any workers.
"""

import asyncio
import math
import ssl
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from benchmarks import probers
from benchmarks.probers import OPENSSL_DEFAULTS, Prober
from benchmarks.report import main, ratios
from localkube.processes import free_port
from tests.canary.servers import CA
from tests.harness import peak_mib, until
from watchbill_runner.api.canary import FINALIZER, Canary
from watchbill_runner.scheduling.status_queue import REFRESH_SECONDS

CEL = {"test": {"expr": "code == 200 && json.up"}}
TLS = {"tlsConfig": {"ca": {"value": CA}}}
HTTPS_TARGET = 0.6 if ssl.OPENSSL_VERSION_INFO >= (3, 2) else 1


def period_of(bench):
    """Seconds between the runs of a check. It grows with their number, or no core would do."""
    return round(30 * max(bench.scale, 1))


def refresh_period(bench):
    """Whole periods, in which every status falls due."""
    return math.ceil(REFRESH_SECONDS / period_of(bench)) * period_of(bench)


@dataclass
class Fleet:
    name: str
    namespace: str
    checks: int
    canaries: int
    arrivals: dict

    @classmethod
    async def create(cls, bench, checks, each, fields=None):
        namespace = (await bench.kube.new_namespace()).namespace
        url, arrivals = await probers.target(bench, secure=fields is TLS)

        async def create(first):
            pages = range(first, first + each)
            http = [{"name": f"page-{n}", "url": f"{url}/{n}", **(fields or {})} for n in pages]
            metadata = {"name": f"site-{first}", "namespace": namespace}
            metadata["finalizers"] = [FINALIZER]  # halves the writes before the measurement
            spec = {"schedule": f"@every {period_of(bench)}s", "http": http}
            await bench.client.create(Canary, {"metadata": metadata, "spec": spec})

        await asyncio.gather(*map(create, range(0, checks, each)))
        name = f"{checks // each:,} Canaries of {each}{', CEL' * (fields is CEL)}"
        name += ", HTTPS" * (fields is TLS)
        return cls(name, namespace, checks, checks // each, arrivals)

    @asynccontextmanager
    async def served(self, bench):
        flags = f"--namespace={self.namespace}", f"--db={bench.folder / self.namespace}"
        page = f"--api-bind-address=127.0.0.1:{free_port()}"
        async with bench.serving(*flags, page, env=OPENSSL_DEFAULTS) as service:
            yield Prober(service, self.arrivals, self.name)

    async def settled(self, bench, prober):
        """Waits for every first status, and until the first of them is due to be refreshed."""

        async def written():
            await asyncio.sleep(2 * bench.scale)  # each scrape is large
            return await writes(prober.service) >= self.canaries

        await until(lambda: len(self.arrivals) == self.checks, 3000)
        await until(written, 3000)
        first = min(times[0] for times in self.arrivals.values())
        await asyncio.sleep(first + refresh_period(bench) - time.monotonic())


async def scrape(service):
    """The lines of /metrics in batches. Parsing them all would hold up the targets."""
    async with aiohttp.request("GET", f"http://127.0.0.1:{service.metrics_port}/metrics") as reply:
        rest = b""
        async for chunk in reply.content.iter_any():
            lines, _, rest = (rest + chunk).rpartition(b"\n")
            yield b"\n" + lines + b"\n"


async def total(service, prefix, containing=b""):
    """Of the series that start with `prefix`."""
    return sum(
        [
            float(line.rpartition(b" ")[2])
            async for lines in scrape(service)
            if b"\n" + prefix in lines
            for line in lines.split(b"\n")
            if line.startswith(prefix) and containing in line
        ]
    )


async def writes(service):
    return await total(service, b"rest_client_requests_total{", b'method="PATCH"')


async def compare(bench, checks, seconds, targets, *, secure=False):
    """`targets` has pairs of a prober, and the share of the better peer's CPU that it may take."""
    period = period_of(bench)
    visits = checks / period
    async with (
        probers.cloudprober(bench, checks, period, secure) as cloudprober,
        probers.blackbox(bench, visits, secure) as blackbox,
        probers.bare_loop(bench, visits, secure) as bare,
    ):
        peers = blackbox, cloudprober
        written, started = [await writes(ours.service) for ours, _ in targets], time.monotonic()
        for pause in (0, *[seconds] * bench.rounds):
            await asyncio.sleep(pause)
            for prober in (bare, *peers, *(ours for ours, _ in targets)):
                prober.read()
    best = min(peers, key=lambda peer: sum(peer.costs()))
    for (ours, at_most), before in zip(targets, written, strict=True):
        rate = (await writes(ours.service) - before) / (time.monotonic() - started)
        made = ours.readings[-1][1] - ours.readings[0][1]
        missed = 1 - made / (visits * seconds * bench.rounds)
        bench.figure(f"{ours.name}: CPU per check", "ms", ours.costs())
        for peer in peers:
            ratio, target = ratios(ours.costs(), peer.costs()), at_most if peer is best else None
            bench.figure(f"{ours.name}: {peer.name} meanwhile", "ms", peer.costs())
            bench.figure(f"{ours.name}: against {peer.name}", "x", ratio, target)
        floor = ratios(bare.costs(), best.costs())
        bench.figure(f"{ours.name}: {bare.name} against {best.name}", "x", floor)
        bench.figure(f"{ours.name}: status writes meanwhile", "/s", rate)
        bench.figure(f"{ours.name}: runs missed", "%", max(100 * missed, 0), 1)


def delay(times, period):
    """Of the last visit, against the most punctual one."""
    offsets = [at - round((at - times[-1]) / period) * period for at in times]
    return offsets[-1] - min(offsets)


async def scrapes(bench, ours, checks):
    pid, delays, costs = ours.service.process.pid, [], []
    while len(delays) < bench.rounds:
        visits = ours.visits()  # each period has a lull, in which a scrape could delay nothing
        await until(lambda visits=visits: ours.visits() > visits, period_of(bench))
        started, before = time.monotonic(), ours.service.cpu_seconds()
        found = [lines.count(b"\ncanary_check{") async for lines in scrape(ours.service)]
        costs.append(ours.service.cpu_seconds() - before)
        assert sum(found) == checks
        await asyncio.sleep(0.3)  # for those that it held up
        if met := [times for times in ours.arrivals.values() if times[-1] > started]:
            delays.append(max(delay(times, period_of(bench)) for times in met) * 1000)
    assert not await total(ours.service, b"canary_check{"), "a check failed"
    bench.figure(f"{ours.name}: the greatest delay of a check in a scrape", "ms", delays, 100)
    bench.figure(f"{ours.name}: CPU during a scrape", "s", costs, 1.5)
    bench.figure(f"{ours.name}: peak memory", "MiB", peak_mib(pid), 200)


async def measure(bench):
    await probers.install()
    await bench.cluster("canary")
    checks = int(1000 * bench.scale) * 10
    plain = await Fleet.create(bench, checks, 10)
    tested = await Fleet.create(bench, checks, 10, CEL)
    async with plain.served(bench) as first:
        async with tested.served(bench) as second:
            singles = await Fleet.create(bench, checks, 1)  # while there is nothing to measure
            await plain.settled(bench, first)
            await tested.settled(bench, second)
            await compare(bench, checks, refresh_period(bench), [(first, 0.45), (second, 0.5)])
            assert not await total(second.service, b"canary_check{"), "a check failed"
            memory = peak_mib(second.service.process.pid)
            bench.figure(f"{second.name}: peak memory", "MiB", memory, 200)
        await scrapes(bench, first, checks)
    async with singles.served(bench) as third:
        await singles.settled(bench, third)
        await compare(bench, checks, period_of(bench), [(third, 1)])
        await scrapes(bench, third, checks)
    # Handshakes on both ends, for both probers, would take more than two cores at the full rate.
    secured = await Fleet.create(bench, checks // 5, 10, TLS)
    async with secured.served(bench) as fourth:
        await secured.settled(bench, fourth)
        targets = [(fourth, HTTPS_TARGET)]
        await compare(bench, secured.checks, period_of(bench), targets, secure=True)
        assert not await total(fourth.service, b"canary_check{"), "a check failed"


if __name__ == "__main__":
    main(measure)
