"""Pinned programs from conda-forge, fetched on first use into the user's cache folder."""

import asyncio
import fcntl
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import IO

from localkube.errors import LocalKubeError

_KUBERNETES = os.environ.get("LOCALKUBE_VERSION") or "1.34.3"
CONTROL_PLANE = ("etcd=3.4.16", f"kubernetes-server={_KUBERNETES}", "openssl=3")
KUBECTL = ("kubernetes-client=1.34.3",)
HELM = ("kubernetes-helm=4.2.0",)

_DOWNLOAD_SECONDS = 1800


def cache_folder() -> Path:
    """Where everything that can be fetched or built again is kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "watchbill"


async def fetch(*specs: str) -> Path:
    """Install conda-forge `specs`, such as "prometheus=2.34.0", and return their bin folder.

    Specs that are already there need no network. Any number of processes may call this at once.
    """
    ordered = sorted(set(specs))
    digest = hashlib.sha256("\n".join(ordered).encode()).hexdigest()[:10]
    name = re.split(r"[^\w-]", ordered[0])[0]
    prefix = cache_folder() / "programs" / f"{name}-{digest}"
    try:
        await fill_once(prefix, partial(_install, ordered, prefix))
    except OSError as error:
        raise LocalKubeError(f"cannot install {', '.join(ordered)}: {error}") from error
    return prefix / "bin"


async def fill_once(folder: Path, fill: Callable[[], Awaitable[None]]) -> None:
    """Call `fill` to make `folder`, unless some process has finished that. Others wait for it."""
    # Programs have their prefix compiled in, so a finished install cannot be renamed into place.
    complete = folder / ".complete"
    if complete.exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        while not try_lock(lock):  # noqa: ASYNC110 (another process holds it)
            await asyncio.sleep(0.1)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            await fill()
            complete.touch()


def try_lock(file: IO[str]) -> bool:
    """Lock `file` until it is closed or this process dies, unless someone else has."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _install(specs: list[str], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    what = ", ".join(specs)
    print(f"Fetching {what} from conda-forge (first use only)", file=sys.stderr)
    try:
        async with asyncio.timeout(_DOWNLOAD_SECONDS):
            records = await solve(
                ["conda-forge"],
                specs,
                gateway=Gateway(cache_dir=cache_folder() / "repodata"),
                virtual_packages=VirtualPackage.detect(),
            )
            await install(
                records,
                target_prefix=prefix,
                cache_dir=cache_folder() / "packages",
                show_progress=sys.stderr.isatty(),
            )
    except Exception as error:  # rattler's errors share no base class
        cause = " ".join(str(error).split()) or type(error).__name__
        raise LocalKubeError(f"cannot fetch {what} from conda-forge: {cause}") from error
