"""The releases and today's code, each as a chart to install and a command to run."""

import json
import os
import shutil
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from localkube import LocalKubeError
from localkube.processes import free_port, output_of, running
from localkube.programs import cache_folder, fill_once
from tests import harness

ROOT = Path(__file__).parents[2]
CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition"
ELECTION = (
    "--leader-elect-lease-duration=8s",
    "--leader-elect-renew-deadline=7s",
    "--leader-elect-retry-period=500ms",
)


@dataclass(frozen=True)
class Version:
    source: Path
    command: Path

    async def install(self, plane, service, values):
        """Installs or upgrades to this version's chart, which brings its CRDs and its RBAC."""
        await harness.helm(
            plane,
            *("upgrade", "--install", service, self.source / "charts" / service, "--reset-values"),
            *("--namespace", f"watchbill-{service}", "--create-namespace"),
            *("--set-json", json.dumps(values)),
        )
        async with harness.admin(plane) as kube:
            for definition in await kube.list(CRD):
                await harness.until(partial(kube.serves, definition))

    @asynccontextmanager
    async def serving(self, plane, service, folder, flags):
        """Runs one replica under the chart's ServiceAccount, until it leads or stands by."""
        account = f"watchbill-{service}"
        async with harness.admin(plane) as kube:
            path = await kube.path("v1/ServiceAccount", account, "token", namespace=account)
            token = (await kube.request("POST", path, {"spec": {}}))["status"]["token"]
        metrics_port, probe_port = free_port(), free_port()
        argv = [self.command, service, "serve", "--log-format=json", *ELECTION, *flags]
        argv += [
            f"--kubeconfig={plane.write_kubeconfig(folder / 'kubeconfig', token=token)}",
            f"--leader-election-namespace={account}",
            f"--metrics-bind-address=127.0.0.1:{metrics_port}",
            f"--health-probe-bind-address=127.0.0.1:{probe_port}",
        ]
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        async with running(argv, log=folder / "log", env=env) as process:
            replica = harness.Service(process, folder, metrics_port, probe_port)
            await replica.until_logged("leading", "standing by")
            yield replica


TODAY = Version(ROOT, Path(sys.executable).with_name("watchbill"))


LAST = Path(__file__).with_name("release.txt").read_text().strip()
EARLIER = Path(__file__).with_name("earlier.txt").read_text().split()
"""The releases before the last one, each of which stored a format of its own."""


async def released(commit):
    """That commit, installed into the cache with the pins that it had."""
    home = cache_folder() / "releases" / f"{commit}-{sys.implementation.cache_tag}"
    source, venv = home / "source", home / "venv"

    async def install():
        home.mkdir()
        archive = home / "source.zip"
        try:
            await output_of(["git", "-C", ROOT, "archive", "--output", archive, commit])
        except LocalKubeError as error:
            raise LocalKubeError(f"this test needs the whole git history: {error}") from error
        shutil.unpack_archive(archive, source)
        await output_of([sys.executable, "-m", "venv", venv])
        pip = [venv / "bin/pip", "install", "--constraint", source / "constraints.txt"]
        await output_of([*pip, f"{source}[all]"], timeout=1800)

    await fill_once(home, install)
    return Version(source, venv / "bin/watchbill")
