"""10,000 HTTP checks on 30 s schedules, beside blackbox_exporter probing the same server.

The service runs on one core against a real API server, so its figures include status writes.
"""

import asyncio
import os
import socket
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import aiohttp

from benchmarks.report import main
from dev.debian import install_missing
from localkube.processes import free_port, running
from tests.harness import Service, until
from watchbill_canary.api import Canary

PERIOD = 30
EXPORTER = "prometheus-blackbox-exporter"
MODULES = "modules: {http: {prober: http, timeout: 10s, http: {preferred_ip_protocol: ip4}}}"
REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok"


class Target(asyncio.Protocol):
    """Answers at once, and notes when each path was asked for."""

    def __init__(self, arrivals):
        self.arrivals = arrivals

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.arrivals[data.split(b" ", 2)[1]].append(time.monotonic())
        self.transport.write(REPLY)


def listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


def count(arrivals):
    return sum(map(len, arrivals.values()))


async def blackbox(bench, url, rate, seconds):
    """Milliseconds of CPU per probe, at the rate of the checks and over kept-alive connections."""
    install_missing({EXPORTER: EXPORTER})
    (config := bench.folder / "blackbox.yaml").write_text(MODULES)
    address, log = f"127.0.0.1:{(port := free_port())}", bench.folder / "blackbox.log"
    argv = [EXPORTER, f"--config.file={config}", f"--web.listen-address={address}"]
    async with (
        running(argv, log=log, env=os.environ | {"GOMAXPROCS": "1"}) as process,
        aiohttp.ClientSession(headers={"Accept-Encoding": "identity"}) as session,
    ):
        await until(lambda: listening(port))
        meter, probes = Service(process, bench.folder, 0, 0), int(rate * seconds)

        async def probe():
            query = {"module": "http", "target": f"{url}/blackbox"}
            async with session.get(f"http://{address}/probe", params=query) as reply:
                assert "probe_success 1" in await reply.text()

        await probe()
        before, started = meter.cpu_seconds(), time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            for number in range(probes):
                await asyncio.sleep(started + number / rate - time.monotonic())
                tasks.create_task(probe())
        return (meter.cpu_seconds() - before) / probes * 1000


async def fleet(bench, url, arrivals, checks, each):
    """Gives the milliseconds of CPU per check."""
    namespace = (await bench.kube.new_namespace()).namespace

    async def create(first):
        http = [{"name": f"page-{n}", "url": f"{url}/{n}"} for n in range(first, first + each)]
        metadata = {"name": f"site-{first}", "namespace": namespace}
        spec = {"schedule": f"@every {PERIOD}s", "http": http}
        await bench.client.create(Canary, {"metadata": metadata, "spec": spec})

    await asyncio.gather(*map(create, range(0, checks, each)))
    arrivals.clear()
    flags = f"--namespace={namespace}", "--api-bind-address=0", f"--db={bench.folder / namespace}"
    async with bench.serving(*flags) as service:
        os.sched_setaffinity(service.process.pid, {max(os.sched_getaffinity(0))})
        await until(lambda: len(arrivals) >= checks, 900)
        await asyncio.sleep(PERIOD)  # the first statuses

        arrivals.clear()
        before = service.cpu_seconds()
        await asyncio.sleep(3 * PERIOD)
        scrape = service.cpu_seconds()
        ran = count(arrivals)
        cost = (scrape - before) / ran * 1000
        _, text = await service.fetch(service.metrics_port, "/metrics")
        scrape = service.cpu_seconds() - scrape
        status = Path(f"/proc/{service.process.pid}/status").read_text()

    assert text.count("\ncanary_check{") == checks
    lateness = sorted(b - a - PERIOD for times in arrivals.values() for a, b in pairwise(times))
    shape = f"{checks // each:,} Canaries of {each}"
    bench.figure(
        f"{shape}: runs missed in three periods", "%", max(100 - ran / checks / 0.03, 0), 1
    )
    bench.figure(f"{shape}: lateness, 99th percentile", "s", lateness[len(lateness) * 99 // 100], 1)
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    bench.figure(f"{shape}: peak memory, with a scrape", "MiB", peak, 200)
    bench.figure(f"{shape}: CPU for a scrape", "s", scrape)
    return shape, cost


async def measure(bench):
    await bench.cluster("canary")
    checks, arrivals = int(1000 * bench.scale) * 10, defaultdict(list)
    loop = asyncio.get_running_loop()
    async with await loop.create_server(
        lambda: Target(arrivals), "127.0.0.1", backlog=4096, port=0
    ) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for each in (10, 1):
            shape, ours = await fleet(bench, url, arrivals, checks, each)
            theirs = await blackbox(bench, url, checks / PERIOD, 15)
            bench.figure(f"{shape}: CPU per check", "ms", ours, round(theirs, 3))
            bench.figure(f"{shape}: CPU per probe of blackbox_exporter", "ms", theirs)


if __name__ == "__main__":
    main(measure)
