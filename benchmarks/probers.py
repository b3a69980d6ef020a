"""The server that HTTP checks visit, and the programs that ours are measured against."""

import asyncio
import json
import os
import socket
import ssl
import sys
import time
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path

import aiohttp

from dev.debian import install_missing
from localkube.processes import free_port, running
from tests.canary.servers import CA, tls_context
from tests.harness import Service, until
from tests.harness.go import go_program

EXPORTER = "prometheus-blackbox-exporter"
REPLY = (
    b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 11\r\n\r\n{"up":true}'
)
# The peers do not read OpenSSL's settings, in which a machine may prefer a far costlier curve.
OPENSSL_DEFAULTS = {"OPENSSL_CONF": os.devnull}
_ONE_CORE = os.environ | {"GOMAXPROCS": "1"}  # which spares Go the cost of idle threads


async def install():
    """Gives the path of Cloudprober."""
    install_missing({EXPORTER: EXPORTER})
    return await go_program("cloudprober", "github.com/cloudprober/cloudprober/cmd/cloudprober")


class Target(asyncio.Protocol):
    """Answers at once, and notes when each path was asked for.

    Only the first request of a connection counts, and only after a full handshake.
    """

    def __init__(self, arrivals):
        self.arrivals = arrivals

    def connection_made(self, transport):
        self.transport = transport
        tls = transport.get_extra_info("ssl_object")
        self.counts = not (tls and tls.session_reused)

    def data_received(self, data):
        if self.counts:
            self.arrivals[data.split(b" ", 2)[1]].append(time.monotonic())
        self.counts = False
        self.transport.write(REPLY)


def _tls():
    """TLS 1.3 with X25519, and one P-256 certificate that the root has signed, for every prober."""
    context = tls_context()
    # Python 3.11 cannot name it. It is the first choice of OpenSSL 3.0, unless settings differ.
    with suppress(ssl.SSLError):
        context.set_ecdh_curve("X25519")
    return context


async def target(bench, *, secure=False):
    """Gives a URL, and the times of its requests by path."""
    arrivals, loop = defaultdict(list), asyncio.get_running_loop()
    options = {"backlog": 4096, "ssl": _tls() if secure else None}
    server = await loop.create_server(lambda: Target(arrivals), "127.0.0.1", 0, **options)
    bench.stack.callback(server.close)
    origin = "https://localhost" if secure else "http://127.0.0.1"
    return f"{origin}:{server.sockets[0].getsockname()[1]}", arrivals


def _authority(bench):
    if not (path := bench.folder / "ca.pem").exists():
        path.write_text(CA)
    return path


def _closed_address(bench):
    """It refuses every connection, and no other program can take it meanwhile."""
    held = bench.stack.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{held.getsockname()[1]}"


def listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Prober:
    """A process that visits a target of its own."""

    service: Service
    arrivals: dict
    name: str = ""
    readings: list = field(default_factory=list)

    def visits(self):
        return sum(map(len, self.arrivals.values()))

    def read(self):
        self.readings.append((self.service.cpu_seconds(), self.visits()))

    def costs(self):
        """Milliseconds of CPU for a visit, from each reading to the next."""
        return [
            (later_cpu - cpu) / (later_visits - visits) * 1000
            for (cpu, visits), (later_cpu, later_visits) in pairwise(self.readings)
        ]


@asynccontextmanager
async def blackbox(bench, rate, secure):
    """It is asked for `rate` probes a second, over kept-alive connections."""
    url, arrivals = await target(bench, secure=secure)
    authority = _authority(bench)
    http = {"preferred_ip_protocol": "ip4"}
    http |= {"tls_config": {"ca_file": str(authority)}} if secure else {}
    modules = {"http": {"prober": "http", "timeout": "10s", "http": http}}
    address = f"127.0.0.1:{(port := free_port())}"
    (config := bench.folder / f"blackbox-{port}.yaml").write_text(json.dumps({"modules": modules}))
    argv = [EXPORTER, f"--config.file={config}", f"--web.listen-address={address}"]
    async with (
        running(argv, log=config.with_suffix(".log"), env=_ONE_CORE) as process,
        aiohttp.ClientSession(headers={"Accept-Encoding": "identity"}) as session,
        asyncio.TaskGroup() as tasks,
    ):

        async def probe():
            query = {"module": "http", "target": url}
            async with session.get(f"http://{address}/probe", params=query) as reply:
                assert "probe_success 1" in await reply.text()

        async def keep_probing():
            started = time.monotonic()
            for number in count():
                await asyncio.sleep(started + number / rate - time.monotonic())
                tasks.create_task(probe())

        await until(lambda: listening(port))
        await probe()
        probing = tasks.create_task(keep_probing())
        yield Prober(Service(process, bench.folder, 0, 0), arrivals, "blackbox_exporter")
        probing.cancel()


@asynccontextmanager
async def cloudprober(bench, checks, period, secure):
    """One probe of many targets, which is its cheapest form. It keeps its results in memory."""
    url, arrivals = await target(bench, secure=secure)
    authority = _authority(bench)
    endpoints = [{"name": f"page-{n}", "url": f"{url}/{n}"} for n in range(checks)]
    # By default it starts 100 targets a second, so that thousands would take several periods.
    gap = max(period * 1000 // checks, 1)
    http = {"keep_alive": False, "interval_between_targets_msec": gap}
    http |= {"tls_config": {"ca_cert_file": str(authority)}} if secure else {}
    probe = {"name": "http", "type": "HTTP", "ip_version": "IPV4", "http_probe": http}
    probe |= {"targets": {"endpoint": endpoints}, "interval": f"{period}s"}
    probe["timeout"] = f"{min(period, 10)}s"
    settings = {"probe": [probe], "surfacer": [{"type": "PROMETHEUS"}]}
    settings |= {"host": "127.0.0.1", "port": (port := free_port())}
    config = bench.folder / f"cloudprober-{port}.json"
    config.write_text(json.dumps(settings, indent=0))  # it refuses a line of more than 64 KiB
    argv = [await install(), f"--config_file={config}"]
    argv += ["--cloud_metadata=none", "--disable_cloud_logging"]
    # In spite of those flags it looks for Google's metadata server, so that gets a closed port.
    env = _ONE_CORE | {"GCE_METADATA_HOST": _closed_address(bench)}
    env["AWS_EC2_METADATA_DISABLED"] = "true"
    async with running(argv, log=config.with_suffix(".log"), env=env) as process:
        await until(lambda: len(arrivals) == checks, 3 * period + 10)
        yield Prober(Service(process, bench.folder, 0, 0), arrivals, "Cloudprober")


@asynccontextmanager
async def bare_loop(bench, rate, secure):
    url, arrivals = await target(bench, secure=secure)
    argv = [sys.executable, Path(__file__).with_name("bare_prober.py"), url, rate]
    log, env = bench.folder / f"bare-{url.rpartition(':')[2]}.log", os.environ | OPENSSL_DEFAULTS
    async with running([*argv, _authority(bench)], log=log, env=env) as process:
        await until(lambda: arrivals)
        yield Prober(Service(process, bench.folder, 0, 0), arrivals, "a bare loop")
