"""The control groups that hold everything a node starts."""

import asyncio
import contextlib
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from localkube.errors import LocalKubeError

ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Hierarchy:
    mount: Path
    controllers: str  # as in /proc/self/cgroup; empty for cgroup v2
    parent: Path  # where our groups go


def hierarchies() -> list[Hierarchy]:
    """The one hierarchy of cgroup v2, or each of cgroup v1."""
    if (ROOT / "cgroup.controllers").exists():
        # Our own group holds processes, so v2 would give its children no controllers.
        return [Hierarchy(ROOT, "", ROOT)]
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        mount = ROOT / controllers.removeprefix("name=")
        if controllers and mount.is_dir():
            found.append(Hierarchy(mount, controllers, mount / own.lstrip("/")))
    return found


def new_name() -> str:
    return f"localkube-{os.getpid()}-{secrets.token_hex(3)}"


def create(group: Path) -> None:
    group.mkdir()
    for setting in ("cpuset.cpus", "cpuset.mems"):  # v1 starts them empty, and admits no process
        if (group / setting).exists() and (group.parent / setting).exists():
            (group / setting).write_text((group.parent / setting).read_text())


def join(group: Path) -> None:
    (group / "cgroup.procs").write_text("0")


async def remove(name: str) -> None:
    """Remove the groups called `name`, as soon as their processes have finished dying."""
    for _ in range(600):
        if not (left := [group for group in _groups(name) if not _remove_tree(group)]):
            return
        await asyncio.sleep(0.1)
    raise LocalKubeError(f"{left[0]} still holds processes a minute after they were killed")


async def remove_abandoned() -> None:
    """Remove the groups of owners that were killed before they could."""
    for name in {group.name for group in _groups("localkube-*-*")}:
        if not Path("/proc", name.split("-")[1]).exists():  # noqa: ASYNC240
            with contextlib.suppress(LocalKubeError):  # one that is stuck is not in our way
                await remove(name)


def _groups(pattern: str) -> list[Path]:
    return [group for hierarchy in hierarchies() for group in hierarchy.parent.glob(pattern)]


def _remove_tree(group: Path) -> bool:
    for folder, _, _ in os.walk(group, topdown=False):
        with contextlib.suppress(OSError):
            Path(folder).rmdir()
    return not group.exists()
