"""Asks restic how old a repository's latest snapshot is, and whether the repository is sound."""

import asyncio
import os
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from probing import units
from probing.clients import gateway, network, scripts
from probing.clients.stores import sockets
from probing.clients.stores.servers import Timed
from probing.clients.web import aws
from probing.clients.web.visit import parse_url
from probing.networks import LOOPBACK
from probing.probe import Context, Failure, Invalid, Result, deadline
from probing.probe.fields import Aws, EnvVar
from probing.probe.redaction import without_credentials

SECONDS, INTEGRITY_SECONDS = 120, 3600
_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class _Snapshot(msgspec.Struct):
    time: datetime


class _Complaint(msgspec.Struct):
    message: str


class Restic(Timed):
    repository: str = ""
    password: EnvVar | None = None
    connection: str = ""
    """connection://NAME: a Secret with the keys url and password."""
    max_age: str = ""
    """Of the latest snapshot."""
    check_integrity: bool = False
    """Also reads and verifies all data."""
    access_key: EnvVar | None = None
    secret_key: EnvVar | None = None
    aws_connection_name: str = ""
    ca_cert: str = ""
    """PEM, or the path of a file."""

    @property
    def target(self) -> str:
        return without_credentials(self.repository) or self.connection

    def validate(self) -> None:
        super().validate()
        self.require(repository=self.repository or self.connection, maxAge=self.max_age)
        units.seconds(self.max_age)


async def probe(spec: Restic, context: Context, result: Result) -> None:
    stored = await context.stored_connection(spec.connection)
    repository = (spec.repository or stored.get("url", "")).strip()
    password = await context.value(spec.password, secret=True) or stored.get("password", "")
    if not (repository and password):
        raise Invalid("a repository and its password are needed")
    seconds = spec.timeout or (INTEGRITY_SECONDS if spec.check_integrity else SECONDS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": scratch, "TMPDIR": scratch}
        env["RESTIC_PASSWORD"] = password.rstrip("\r\n")
        # Without a lock, a check that is killed cannot stand in the way of the next backup.
        command = ["restic", "--no-lock", "--no-cache", "--quiet"]
        if pem := spec.ca_cert:
            pem = pem if "-----BEGIN" in pem else await sockets.local_text(pem, "caCert", context)
            command += ["--cacert", scripts.write(folder / "ca.pem", pem)]
        async with gateway.serving(context.policy) as proxy, deadline(seconds):
            env |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}  # restic follows redirects
            env |= await _backend(repository, spec, context)
            listed = await scripts.run([*command, "snapshots", "--json", "--latest=1"], env, folder)
            if listed.code:
                raise Failure(f"cannot list the snapshots: {_complaint(listed)}")
            _judge(listed.stdout, spec.max_age, result)
            if spec.check_integrity:
                checked = await scripts.run([*command, "check", "--read-data"], env, folder)
                if checked.code:
                    result.fail(f"the integrity check failed: {_complaint(checked)}")


async def _backend(repository: str, spec: Restic, context: Context) -> dict[str, str]:
    """The variables that lead restic there, once the policy allows it."""
    kind, colon, place = repository.partition(":")
    if not colon or kind == "local" or "/" in kind:
        context.policy.require("local-files", "a local repository")
        return {"RESTIC_REPOSITORY": str(Path.cwd() / repository.removeprefix("local:"))}
    env = {"RESTIC_REPOSITORY": repository}
    if kind not in ("s3", "rest"):
        raise Invalid("the repository must be a local path, or start with s3: or rest:")
    url = parse_url(place if "://" in place else f"https://{place.lstrip('/')}")
    context.redactor.add(url.password or "")
    if any(it.overlaps(own) for it in context.policy.denied_networks for own in LOOPBACK):
        # Go's programs never use a proxy for loopback.
        raise Invalid("restic cannot be kept from loopback, which --deny-targets lists")
    if kind == "s3":
        account = Aws(
            connection=spec.aws_connection_name,
            access_key=spec.access_key,
            secret_key=spec.secret_key,
        )
        env |= dict(zip(_KEY_VARIABLES, await aws.credentials(account, context), strict=False))
    # restic would try a server that is down for a quarter of an hour before it named the cause.
    link, _ = await network.connect(asyncio.Protocol, url.host or "", url.port or 0, context.policy)
    link.close()
    return env


def _judge(output: str, max_age: str, result: Result) -> None:
    try:  # there is a latest one for each host and set of paths
        snapshots = msgspec.json.decode(output, type=list[_Snapshot] | None)
        times = [each.time.astimezone(UTC) for each in snapshots or ()]
    except (ValueError, OverflowError, RecursionError):
        raise Failure(f"restic did not list snapshots: {output[:200]}") from None
    if not times:
        return result.fail("the repository has no snapshot")
    result.data["results"] = {"latest": max(times)}
    if (age := time.time() - max(times).timestamp()) > units.seconds(max_age):
        shown = units.human_duration(timedelta(seconds=int(age)))
        result.fail(f"the latest snapshot is {shown} old, more than {max_age}")
    return None


def _complaint(ended: scripts.Ended) -> str:
    text = ended.stderr or ended.stdout or f"exit status {ended.code}"
    try:
        text = msgspec.json.decode(text.splitlines()[-1], type=_Complaint).message
    except (ValueError, RecursionError):
        return " ".join(text.split())[-1000:]
    return " ".join(text.split())
