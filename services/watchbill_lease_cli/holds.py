"""The verbs that change a Lease."""

import click

from k8score import Error, Key
from k8score.commands import Cluster
from k8score.flags import DURATION
from k8score.units import format_duration, parse_duration
from watchbill_lease.api import Lease
from watchbill_lease_cli.snapshot import cluster_verb, namespace_of


@click.command()
@click.argument("name")
@click.option("--by", type=DURATION, default="1h", show_default=True, help="How much longer.")
@cluster_verb
async def extend(cluster: Cluster, name: str, by: float) -> None:
    """Raise a lease's duration. A Share or a maintenance window may still end it sooner."""
    if by < 1:
        raise click.BadParameter("must be at least 1s", param_hint="--by")

    async def attempt(lease: Lease) -> int:
        if not lease.spec.duration:
            raise Error(f"the lease {name} states no duration, so there is none to raise")
        try:
            seconds = round(parse_duration(lease.spec.duration) + by)
        except ValueError as error:
            raise Error(f"the lease {name} has a duration that cannot be read: {error}") from None
        await client.patch(lease, {"spec": {"duration": f"{seconds}s"}})
        return seconds

    async with cluster.connect() as client:
        lease = await client.get(Lease, Key(namespace_of(cluster, client), name))
        seconds = await client.retry_on_conflict(lease, attempt)
    click.echo(f"lease {name}: its duration is now {format_duration(seconds)}")


@click.command()
@click.argument("name")
@cluster_verb
async def release(cluster: Cluster, name: str) -> None:
    """Delete a lease. What it holds is lent again, even if its job still runs."""
    async with cluster.connect() as client:
        await client.delete(await client.get(Lease, Key(namespace_of(cluster, client), name)))
    click.echo(f"lease {name}: deleted")
