import asyncio
import os
import sys

import pytest

from localkube import LocalKubeError, programs
from localkube.processes import free_port, output_of
from localkube.programs import KUBECTL, fetch

FETCH = """
import asyncio, sys
from localkube import LocalKubeError, programs
try:
    print(asyncio.run(programs.fetch(*programs.KUBECTL)), "rattler" in sys.modules)
except LocalKubeError as error:
    print(error)
"""


def offline(**variables):
    nowhere = f"http://127.0.0.1:{free_port()}"
    proxies = {"https_proxy": nowhere, "HTTPS_PROXY": nowhere, "no_proxy": "", "NO_PROXY": ""}
    return os.environ | proxies | variables


async def test_a_fetched_program_runs_and_needs_no_network_again():
    folder = await fetch(*KUBECTL)
    assert "v1.34.3" in await output_of([folder / "kubectl", "version", "--client"])
    assert await output_of([sys.executable, "-c", FETCH], env=offline()) == f"{folder} False\n"


async def test_a_failed_download_is_one_line(tmp_path):
    env = offline(XDG_CACHE_HOME=str(tmp_path))
    [line] = (await output_of([sys.executable, "-c", FETCH], env=env)).splitlines()
    assert line.startswith("cannot fetch kubernetes-client=1.34.3 from conda-forge: ")


async def test_an_interrupted_install_is_done_again_once(tmp_path, monkeypatch):
    attempts = []

    async def install(specs, prefix):
        attempts.append(prefix.exists())
        (prefix / "bin").mkdir(parents=True)
        await asyncio.sleep(0)
        if len(attempts) == 1:
            raise LocalKubeError("the network went away")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(programs, "_install", install)
    with pytest.raises(LocalKubeError):
        await fetch("a=1", "b=2")
    first, second = await asyncio.gather(fetch("a=1", "b=2"), fetch("b=2", "a=1"))
    assert first == second
    assert attempts == [False, False]


async def test_an_unusable_cache_folder_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(LocalKubeError, match=r"cannot install a=1: .*Not a directory.*/file"):
        await fetch("a=1")
