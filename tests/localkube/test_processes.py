import os
import signal
import sys
from pathlib import Path

import pytest

from localkube import LocalKubeError
from localkube.processes import free_port, output_of, running, until_ready
from tests.harness import until


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


async def test_a_child_has_its_own_session_and_is_asked_to_stop(tmp_path):
    async with running(["sleep", "600"], log=tmp_path / "log") as process:
        assert os.getsid(process.pid) == process.pid
    assert process.returncode == -signal.SIGTERM


async def test_a_frozen_child_is_thawed_to_stop(tmp_path):
    async with running(["sleep", "600"], log=tmp_path / "log") as process:
        process.send_signal(signal.SIGSTOP)
    assert process.returncode == -signal.SIGTERM


async def test_a_stubborn_child_is_killed_with_its_own_children(tmp_path):
    log = tmp_path / "log"
    script = "trap '' TERM; sleep 600 & echo $!; wait"
    async with running(["sh", "-c", script], log=log, grace=0.1) as process:
        grandchild = int(await until(log.read_text))
    assert process.returncode == -signal.SIGKILL
    await until(lambda: not alive(grandchild))


async def test_a_child_dies_when_its_owner_is_killed(tmp_path):
    owner = f"""
import asyncio, pathlib
from localkube.processes import running
async def main():
    async with running(["sleep", "600"], log=pathlib.Path({str(tmp_path / "inner")!r})) as child:
        print(child.pid, flush=True)
        await child.wait()
asyncio.run(main())
"""
    log = tmp_path / "log"
    async with running([sys.executable, "-c", owner], log=log) as process:
        child = int(await until(log.read_text))
        assert alive(child)
        process.kill()
        await until(lambda: not alive(child))


async def test_a_death_is_reported_with_its_cause(tmp_path):
    async def never():
        return False

    log = tmp_path / "log"
    script = "echo starting; echo 'Error: disk is full'; echo bye; exit 3"
    async with running(["sh", "-c", script], log=log) as process:
        with pytest.raises(
            LocalKubeError, match="server exited with status 3: Error: disk is full"
        ):
            await until_ready("server", process, log, never)


async def test_a_missing_program_is_named():
    with pytest.raises(LocalKubeError, match="cannot run /no/such/program: No such file"):
        await output_of(["/no/such/program"])


async def test_a_port_is_handed_out_once_even_among_processes():
    ours = [free_port() for _ in range(1000)]
    script = "from localkube.processes import free_port; print(*(free_port() for _ in range(1000)))"
    theirs = await output_of([sys.executable, "-c", script], env=os.environ)
    assert len({*ours, *map(int, theirs.split())}) == 2000
