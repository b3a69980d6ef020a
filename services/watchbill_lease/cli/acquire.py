"""`watchbill lease acquire`: holds a lease for as long as a command runs."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import click

import k8score
from k8score import ApiError, Client, Cluster, Error, Key, NotFound, ObjectMeta, format_duration
from watchbill_lease import api
from watchbill_lease.api import Lease, LeaseSpec, Toleration
from watchbill_lease.cli.guarded import GuardedCommand
from watchbill_lease.cli.snapshot import cluster_verb, namespace_of
from watchbill_lease.decisions.exports import variables_of

_POLL_SECONDS = 0.5
_RELEASE_SECONDS = 30


def _pairs(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter("expected KEY=VALUE")
    return dict(pair.split("=", 1) for pair in given)


_labels = partial(click.option, multiple=True, callback=_pairs, metavar="KEY=VALUE")


def _count(flag: str, least: int, default: int, help: str) -> Callable[[Any], Any]:
    return click.option(flag, type=click.IntRange(least), default=default, help=help)


def _toleration(text: str) -> Toleration:
    key, equals, value = text.partition("=")
    return Toleration(key=key, value=value, operator="Equal" if equals else "Exists")


@click.command(context_settings={"allow_interspersed_args": False, "show_default": True})
@_count("--vcpus", 0, 24, "On each pool.")
@_count("--memory", 0, 96, "GB on each pool.")
@_count("--networks", 1, 1, "How many VLANs.")
@click.option(
    "--network-type",
    type=click.Choice(api.NETWORK_TYPES),
    default=api.SINGLE_TENANT,
    help="What sort of networks.",
)
@click.option("--required-pool", default="", help="The only acceptable pool.")
@_count("--pools", 1, 1, "How many pools, all with those VLANs.")
@_count("--vcenters", 0, 0, "The most that the pools may span; 0 is no limit.")
@_count("--min-vcenters", 0, 0, "The fewest that they may span.")
@_labels("--pool-selector", help="A label that the pools must have.")
@click.option(
    "--toleration", multiple=True, metavar="KEY[=VALUE]", help="A taint that the pools may have."
)
@click.option("--priority", type=int, default=0, help="Higher is served first.")
@_labels("--label", help="For the Lease.")
@click.option(
    "--ttl", type=k8score.DURATION, default="5m", help="Released this long after we are killed."
)
@click.option(
    "--timeout", type=k8score.DURATION, default="0", help="How long to wait; 0 is no limit."
)
@click.argument("command", nargs=-1, required=True)
@cluster_verb
async def acquire(
    cluster: Cluster,
    command: tuple[str, ...],
    label: dict[str, str],
    toleration: tuple[str, ...],
    ttl: float,
    timeout: float,
    **fields: Any,
) -> int:
    """Run a command under a lease.

    Waits for the lease, runs COMMAND with its variables, releases, and exits with COMMAND's status.
    If the lease cannot be kept, COMMAND and all that it started are stopped before it expires.
    """
    if not shutil.which(command[0]):
        _say(f"{command[0]}: no such command")
        return 127
    if ttl < 2:
        raise click.BadParameter("must be at least 2s", param_hint="--ttl")
    spec = LeaseSpec(
        **fields, tolerations=tuple(map(_toleration, toleration)), ttl=format_duration(ttl)
    )
    async with cluster.connect() as client:
        # Named by us, so that we can release it even if the reply to its creation is lost.
        key = Key(namespace_of(cluster, client), f"acquire-{secrets.token_hex(5)}")
        metadata = ObjectMeta(**key._asdict(), labels=label, annotations=_heartbeat())
        guarded = GuardedCommand(command, ttl)
        async with (
            _held(client, Lease(metadata=metadata, spec=spec)),
            asyncio.TaskGroup() as tasks,
        ):
            beating = tasks.create_task(_beat(client, key, ttl, guarded))
            lease = await _granted(client, key, timeout)
            status = await guarded.run({**os.environ, **variables_of(lease)})
            beating.cancel()
    return status


@asynccontextmanager
async def _held(client: Client, lease: Lease) -> AsyncIterator[None]:
    may_exist = True
    try:
        try:
            await client.create(Lease, lease)
        except ApiError as error:
            may_exist = not error.refused
            raise
        yield
    finally:
        if may_exist:
            await _release(client, lease.key)


async def _release(client: Client, key: Key) -> None:
    try:
        async with asyncio.timeout(_RELEASE_SECONDS):
            while True:
                with suppress(ApiError):
                    with suppress(NotFound):
                        await client.request("DELETE", Lease.resource.path(*key))
                        _say(f"released {key.name}")
                    return
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        _say(f"could not release {key.name}; it will expire")


async def _granted(client: Client, key: Key, timeout: float) -> Lease:
    said = ""
    try:
        async with asyncio.timeout(timeout or None):
            while True:
                with suppress(ApiError):  # the heartbeat notices if the lease is gone
                    lease = await client.get(Lease, key)
                    news = _news(lease)
                    if lease.phase == api.FAILED:
                        raise Error(news)
                    if news != said:
                        _say(said := news)
                    if lease.phase == api.FULFILLED:
                        return lease
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise Error(f"not granted within {format_duration(timeout)}: {said}") from None


def _news(lease: Lease) -> str:
    name, status = lease.metadata.name, lease.status
    if not status:
        return f"{name} is waiting for the lease service"
    if status.phase == api.FULFILLED:
        return f"{name} has {status.name} with {', '.join(status.topology.networks)}"
    place = (
        f"number {status.queue_position} in the queue" if status.queue_position else status.phase
    )
    return f"{name} is {place}: {lease.fulfillment.message}".removesuffix(": ")


async def _beat(client: Client, key: Key, ttl: float, command: GuardedCommand) -> None:
    """Ends with an Error if the lease is taken away, which stops the command."""
    pause = min(ttl / 6, 10)
    while True:
        await asyncio.sleep(pause)
        sent = command.heartbeat_sent()
        try:
            async with asyncio.timeout(2 * pause):
                # With no precondition, since the service writes to the lease as well.
                await client.patch_blindly(Lease, key, {"metadata": {"annotations": _heartbeat()}})
        except NotFound:
            raise Error(f"{key.name} was deleted, and its network may go to another job") from None
        except (ApiError, TimeoutError) as error:
            _say(f"a heartbeat failed: {str(error) or 'no answer'}")
        else:
            command.heartbeat_landed(sent)


def _heartbeat() -> dict[str, str]:
    return {api.HEARTBEAT: datetime.now(UTC).isoformat()}


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may have hung up
        click.echo(k8score.printable(text), err=True)
