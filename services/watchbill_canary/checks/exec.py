"""Runs a script inside the service's own container."""

import os
import shlex
import tempfile
from pathlib import Path

from k8score import Model
from watchbill_canary import units
from watchbill_canary.clients import scripts
from watchbill_canary.probe import Context, Result, deadline
from watchbill_canary.probe.fields import Check, EnvVar

_INHERITED = {"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "SHELL", "TERM", "TMPDIR"}
_INHERITED |= {"JAVA_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"}


class Artifact(Model):
    path: str = ""


class Exec(Check):
    script: str = ""
    """Runs under bash, unless it starts with #!."""
    env: tuple[EnvVar, ...] = ()
    timeout: str | int = "5m"
    """A duration, or seconds."""
    checkout: scripts.Checkout | None = None
    connections: scripts.Connections | None = None
    artifacts: tuple[Artifact, ...] = ()
    """Accepted. There is no store to keep them in."""

    @property
    def seconds(self) -> float:
        return units.seconds(self.timeout) if isinstance(self.timeout, str) else self.timeout

    def validate(self) -> None:
        self.require(script=self.script.strip())
        if self.seconds <= 0:
            raise ValueError("timeout must be positive")


async def probe(spec: Exec, context: Context, result: Result) -> None:
    context.policy.require("exec", "an exec check")
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with tempfile.TemporaryDirectory(prefix="canary-", ignore_cleanup_errors=True) as name:
        folder, script = Path(name), spec.script.lstrip().replace("\r\n", "\n")
        path = scripts.write(folder / "script", script)
        command = shlex.split(script[2:].partition("\n")[0]) if script.startswith("#!") else []
        command = [*(command or ["bash"]), path]
        async with deadline(spec.seconds, "the script"):
            where = await scripts.check_out(spec.checkout, folder, env, context)
            env |= await scripts.environment(spec.connections, folder, context)
            env |= await context.canary_env() | await context.values(spec.env)
            ended = await scripts.run(command, env, where)
    result.data["results"] = {
        "stdout": ended.stdout,
        "stderr": ended.stderr,
        "exitCode": ended.code,
        "path": command[0],
        "args": command,
        "extra": {},
    }
    if ended.code:
        result.fail(ended.stderr or f"exit status {ended.code}")
