"""Child processes that never outlive their owner."""

import asyncio
import contextlib
import ctypes
import os
import random
import re
import signal
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from localkube.errors import LocalKubeError

Argv = Sequence[str | Path]

_PR_SET_PDEATHSIG = 1
# Below the range from which the kernel numbers outgoing connections, one of which could
# otherwise take the port before its server binds it, or while that server restarts.
_BLOCKS = range(10300, 30000, 100)
_claims: list[socket.socket] = []  # on the first port of each block that is ours
_unused_ports: list[int] = []
_COMPLAINT = re.compile(r"^[EF]\d{4} |\| [CE] \||error|fatal|panic|fail", re.IGNORECASE)


def free_port() -> int:
    """A loopback port that nothing listens on, and that no running process has been given."""
    while True:
        if not _unused_ports:
            _claim_ports()
        port = _unused_ports.pop()
        with contextlib.suppress(LocalKubeError):
            require_free(port)
            return port


def _claim_ports() -> None:
    """A port is free until its server has started, so each process takes from blocks of its own."""
    for first in random.SystemRandom().sample(_BLOCKS, len(_BLOCKS)):  # tests seed the shared one
        with contextlib.suppress(OSError):
            _claims.append(socket.create_server(("127.0.0.1", first)))
            _unused_ports.extend(range(first + 1, first + _BLOCKS.step))
            return
    raise LocalKubeError(f"no port from {_BLOCKS.start} to {_BLOCKS.stop} is left")


def require_free(port: int) -> None:
    """Raise unless a server could listen on this loopback port."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OverflowError:
        raise LocalKubeError(f"port {port} is not between 1 and 65535") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise LocalKubeError(f"cannot listen on port {port}: {cause}") from None


@contextlib.asynccontextmanager
async def running(
    argv: Argv, *, log: Path, env: Mapping[str, str] | None = None, grace: float = 10
) -> AsyncIterator[Process]:
    """Run `argv` for the length of the block, with its output appended to `log`.

    `env` replaces the environment, as in `subprocess`. The child has its own session, so Ctrl-C
    reaches only us. Leaving the block sends it SIGTERM, and SIGKILL to its whole process group
    when it has ended or `grace` seconds have passed. On Linux it also dies with the calling thread.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = await _spawn(argv, output.fileno(), STDOUT, env)
    try:
        yield process
    finally:
        await _end(process, grace)


async def output_of(
    argv: Argv, *, env: Mapping[str, str] | None = None, timeout: float = 120
) -> str:
    """Run `argv` to its end and return what it printed, or raise with its complaint."""
    name = Path(argv[0]).name
    process = await _spawn(argv, PIPE, PIPE, env)
    try:
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout)
    except TimeoutError:
        raise LocalKubeError(f"{name} did not finish within {timeout:g} s") from None
    finally:
        await _end(process, 0)
    if process.returncode:
        raise LocalKubeError(f"{name} failed: {_cause(stderr or stdout)}")
    return stdout.decode(errors="replace")


async def until_ready(
    name: str,
    process: Process,
    log: Path,
    ready: Callable[[], Awaitable[bool]],
    timeout: float = 180,
) -> None:
    """Wait for `ready()`. If the process dies or time runs out, raise with the cause in its log."""
    try:
        async with asyncio.timeout(timeout):
            while process.returncode is None:
                if await ready():
                    return
                await asyncio.sleep(0.1)
        what = f"exited with status {process.returncode}"
    except TimeoutError:
        what = f"was not ready within {timeout:g} s"
    raise LocalKubeError(f"{name} {what}: {cause_in(log)} (see {log})")


def cause_in(log: Path) -> str:
    """The line near the end of `log` that most likely says what went wrong."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 65536))
        return _cause(file.read())


def _cause(output: bytes) -> str:
    lines = [line.strip() for line in output.decode(errors="replace").splitlines() if line.strip()]
    complaints = [line for line in lines if _COMPLAINT.search(line)]
    return (complaints or lines or ["it printed nothing"])[-1][:400]


async def _spawn(argv: Argv, stdout: int, stderr: int, env: Mapping[str, str] | None) -> Process:
    try:
        return await asyncio.create_subprocess_exec(
            *map(str, argv),
            stdin=DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=None if env is None else dict(env),
            start_new_session=True,
            preexec_fn=_die_with_us(),
        )
    except OSError as error:
        raise LocalKubeError(f"cannot run {argv[0]}: {error.strerror}") from error


def _die_with_us() -> Callable[[], None] | None:
    if sys.platform != "linux":
        return None
    # Looked up before the fork: after it, another thread's hold on the loader would never end.
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)

    return in_child


async def _end(process: Process, grace: float) -> None:
    if process.returncode is not None and _exists(process.pid):
        return  # it ended earlier, and its id has since gone to a stranger
    try:
        with contextlib.suppress(ProcessLookupError, TimeoutError):
            if process.returncode is None:
                os.kill(process.pid, signal.SIGTERM)
                os.kill(process.pid, signal.SIGCONT)  # a frozen process handles no signal
                await asyncio.wait_for(process.wait(), grace)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def _exists(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return False
    return True
