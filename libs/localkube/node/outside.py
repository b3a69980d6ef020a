"""Starting and removing a node, as seen from the machine."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from localkube.errors import LocalKubeError
from localkube.node import cgroups
from localkube.node.components import COREDNS
from localkube.node.images import socket_in
from localkube.node.isolation import HIDDEN
from localkube.plane import exclusive
from localkube.processes import free_port, output_of, running, until_ready
from localkube.programs import CONTROL_PLANE, cache_folder, fetch

# A program that the node needs, and the package that has it.
DEBIAN_PACKAGES = {
    "/usr/lib/cni/bridge": "containernetworking-plugins",
    "catatonit": "catatonit",
    "conntrack": "conntrack",
    "containerd": "containerd",
    "ip": "iproute2",
    "iptables": "iptables",
    "mkfs.ext4": "e2fsprogs",
    "runc": "runc",
    "unshare": "util-linux",
}
_LONGEST_SOCKET_PATH = 98  # the kernel's 107, less a suffix that containerd adds


@dataclass(frozen=True)
class Node:
    """A running node. Its `kubeconfig` works from this machine, through one loopback port."""

    directory: Path
    pid: int

    @property
    def kubeconfig(self) -> Path:
        return self.directory / "kubeconfig"

    async def run(self, *argv: str | Path) -> str:
        """Run one of this machine's programs as root among the node's mounts and network."""
        pids = f"--pid=/proc/{self.pid}/ns/pid_for_children"
        return await output_of(["nsenter", f"--target={self.pid}", "-m", "-n", pids, *argv])


@contextlib.asynccontextmanager
async def real_node(directory: Path) -> AsyncIterator[Node]:
    """Run a new, empty cluster with a kubelet, Services, DNS and volumes.

    It cannot reach a registry: give it images with `load_images`. Afterwards only
    `directory`/logs is left.
    """
    directory = directory.resolve()  # noqa: ASYNC240
    _check_machine(directory)
    with exclusive(directory):
        for specs in (CONTROL_PLANE, COREDNS):
            await fetch(*specs)  # there is no network inside
        await cgroups.remove_abandoned()
        _clear(directory)
        name, log = cgroups.new_name(), directory / "logs" / "node.log"
        launcher = [sys.executable, "-m", "localkube.node.launcher"]

        async def ready() -> bool:
            return (directory / "kubeconfig").exists()

        try:
            argv = [*launcher, str(directory), name, str(free_port())]
            async with running(argv, log=log, grace=0) as process:
                await until_ready("the node", process, log, ready, timeout=300)
                yield Node(directory, process.pid)
        finally:
            # The kernel kills all that is inside, and the mounts and rules go with the last.
            await cgroups.remove(name)
            await asyncio.to_thread(_clear, directory)


def _check_machine(directory: Path) -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise LocalKubeError("a real node needs Linux and root")
    missing = [package for program, package in DEBIAN_PACKAGES.items() if not shutil.which(program)]
    if missing:
        raise LocalKubeError(f"a real node needs: apt-get install {' '.join(missing)}")
    if len(bytes(socket_in(directory))) > _LONGEST_SOCKET_PATH:
        raise LocalKubeError(f"{directory} is too long a path to hold containerd's socket")
    for needed in (directory, cache_folder(), Path(sys.prefix), Path(__file__)):
        for hidden in HIDDEN:
            if needed.resolve().is_relative_to(hidden):
                raise LocalKubeError(f"the node has its own {hidden}, so it cannot see {needed}")


def _clear(directory: Path) -> None:
    shutil.rmtree(directory / "node-state", ignore_errors=True)
    for file in (directory / "kubeconfig", *directory.glob(f"{socket_in(directory).name}*")):
        file.unlink(missing_ok=True)
