"""A service's process, started the way its Pod would start it."""

import json
import os
import shutil
import signal
import sys
from asyncio.subprocess import Process
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from localkube.processes import free_port, running
from tests.harness.usage import cpu_seconds
from tests.harness.waiting import until

# The only difference from a Pod is where the ServiceAccount's files are.
_AS_IN_A_POD = """
import pathlib, sys, k8score.credentials, watchbill.cli
k8score.credentials.SERVICE_ACCOUNT = pathlib.Path(sys.argv.pop(1))
{prelude}
watchbill.cli.main(prog_name="watchbill")
"""


@dataclass
class Service:
    process: Process
    folder: Path
    metrics_port: int
    probe_port: int
    patience: float = 60
    """Seconds to wait for it to start, or to be idle."""

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def logged(self, text):
        """The JSON log lines whose message contains `text`."""
        lines = [json.loads(line) for line in self.log.splitlines() if line.endswith("}")]
        return [line for line in lines if text in line["msg"]]

    async def until_logged(self, *texts, timeout=60):
        def found():
            exited = self.process.returncode is not None
            if lines := [line for text in texts for line in self.logged(text)]:
                return lines[0]
            if exited:
                raise RuntimeError(f"the service exited:\n{self.log}")
            return None

        return await until(found, timeout)

    async def leading(self):
        await self.until_logged("leading")

    async def fetch(self, port, path):
        """The status and text of a GET."""
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as reply:
            return reply.status, await reply.text()

    async def samples(self, name, /, **labels):
        _, text = await self.fetch(self.metrics_port, "/metrics")
        return [
            sample
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    async def metric(self, name, /, **labels):
        """The sum of the matching series, or None if there is none."""
        samples = await self.samples(name, **labels)
        return sum(sample.value for sample in samples) if samples else None

    async def writes(self):
        """How many writes it has sent, renewals of its leadership included."""
        samples = await self.samples("rest_client_requests_total")
        return sum(sample.value for sample in samples if sample.labels["method"] != "GET")

    async def idle(self):
        """Waits until no key is queued or being worked on."""

        async def quiet():
            _, text = await self.fetch(self.metrics_port, "/metrics")
            busy = ("workqueue_depth{", "controller_runtime_active_workers{")
            return all(line.endswith(" 0.0") for line in text.splitlines() if line.startswith(busy))

        await until(quiet, self.patience)

    async def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return await self.process.wait()

    async def kill(self):
        await self.stop(signal.SIGKILL)

    def resident_mib(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def cpu_seconds(self):
        return cpu_seconds(self.process.pid)


@asynccontextmanager
async def serving(
    release, folder, *flags, proxy=None, env=None, prelude="", wait=True, patience=60
):
    """Runs `serve` under the release's ServiceAccount until it leads or stands by.

    Election is off unless `--leader-elect` is among the flags. With `proxy`, a FaultProxy, all
    calls go through that. `prelude` is Python to run first.
    """
    plane, url = release.plane, URL(release.plane.url)
    folder.mkdir(parents=True)
    shutil.copy(plane.ca_file, folder / "ca.crt")
    (folder / "token").write_text(release.token)
    (folder / "namespace").write_text(release.namespace)
    metrics_port, probe_port = free_port(), free_port()
    argv = [sys.executable, "-c", _AS_IN_A_POD.format(prelude=prelude), folder]
    argv += [release.service, "serve", "--leader-elect=false", "--log-format=json"]
    argv += [f"--metrics-bind-address=127.0.0.1:{metrics_port}"]
    argv += [f"--health-probe-bind-address=127.0.0.1:{probe_port}", *flags]
    if proxy:
        kubeconfig = plane.write_kubeconfig(
            folder / "config", token=release.token, server=proxy.url
        )
        argv.append(f"--kubeconfig={kubeconfig}")
    unwanted = ("KUBECONFIG", "PYTHONDONTWRITEBYTECODE")  # an image has bytecode
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    environment |= {"KUBERNETES_SERVICE_HOST": url.host, "KUBERNETES_SERVICE_PORT": str(url.port)}
    environment["XDG_STATE_HOME"] = str(folder)
    async with running(argv, log=folder / "log", env=environment | (env or {})) as process:
        service = Service(process, folder, metrics_port, probe_port, patience)
        if wait:
            await service.until_logged("leading", "standing by", timeout=patience)
        yield service
