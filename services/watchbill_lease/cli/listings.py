"""Verbs that show networks, jobs and leases, and why one waits."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from k8score import (
    Cluster,
    Error,
    async_command,
    cluster_options,
    find_condition,
    output_option,
    print_json,
    print_table,
    printable,
)
from watchbill_lease.api import NETWORK_TYPES, PENDING, Lease
from watchbill_lease.cli.snapshot import read
from watchbill_lease.decisions.reasons import obstacle, why_waiting

format_option = click.option(
    "--format", type=click.Choice(["plain", "rich", "json"]), help="The original's spelling of -o."
)


def print_rows(rows: Sequence[dict[str, Any]], *formats: str | None, empty: str) -> None:
    if "json" in formats:
        print_json(rows)
    elif not rows:
        click.echo(empty, err=True)
    else:
        cells = [[", ".join(c) if isinstance(c, list) else c for c in row.values()] for row in rows]
        print_table(list(rows[0]), cells)


@click.command()
@click.option(
    "--networkType",
    "--network-type",
    "type",
    type=click.Choice(NETWORK_TYPES),
    help="Only those of this type.",
)
@format_option
@output_option
@cluster_options
@async_command
async def networks(cluster: Cluster, type: str | None, output: str, format: str | None) -> None:
    """List the networks and their holders."""
    scheduler = await read(cluster)
    rows = [
        {
            "name": name,
            "type": network.type,
            "cidr": network.spec.machine_network_cidr,
            "holders": sorted(scheduler.ledger.holders.get(name, ())),
        }
        for name, network in sorted(scheduler.inventory.networks.items())
        if type in (None, network.type)
    ]
    print_rows(rows, output, format, empty="No networks.")


def _job_name(lease: Lease) -> str:
    metadata = lease.metadata
    return metadata.labels.get("job-name") or metadata.annotations.get("prow-job-name", "")


@click.command()
@format_option
@output_option
@cluster_options
@async_command
async def jobs(cluster: Cluster, output: str, format: str | None) -> None:
    """Count the leases of each job name and type."""
    counts = Counter(
        (_job_name(lease), lease.metadata.annotations.get("prow-job-type", ""))
        for lease in (await read(cluster)).leases.values()
    )
    rows = [{"job": job, "type": type, "leases": n} for (job, type), n in counts.most_common()]
    print_rows(rows, output, format, empty="No leases.")


@click.command()
@format_option
@output_option
@cluster_options
@async_command
async def leases(cluster: Cluster, output: str, format: str | None) -> None:
    """List the leases, one row for each boskos id."""
    scheduler = await read(cluster)
    by_id: dict[str, list[Lease]] = {}
    for name, lease in sorted(scheduler.leases.items()):
        by_id.setdefault(lease.job or name, []).append(lease)
    rows = []
    for id, group in sorted(by_id.items()):
        names = [lease.metadata.name for lease in group]
        grants = list(filter(None, map(scheduler.ledger.grants.get, names)))
        rows.append(
            {
                "id": id,
                "job": _job_name(group[0]),
                "leases": names,
                "phases": sorted({lease.phase or PENDING for lease in group}),
                "vcpus": sum(grant.vcpus * len(grant.pools) for grant in grants),
                "memory": sum(grant.memory * len(grant.pools) for grant in grants),
                "pools": sorted({pool for grant in grants for pool in grant.pools}),
                "networks": sorted({network for grant in grants for network in grant.networks}),
            }
        )
    print_rows(rows, output, format, empty="No leases.")


@click.command()
@click.argument("name")
@output_option
@cluster_options
@async_command
async def explain(cluster: Cluster, name: str, output: str) -> None:
    """Say, pool by pool, why a lease does not fit."""
    scheduler = await read(cluster)
    if not (lease := scheduler.leases.get(name)):
        raise Error(f"there is no lease {name} in this namespace")
    demand, room = scheduler.demand(lease), scheduler.room()
    grant = scheduler.ledger.grants.get(name)
    position = None
    if grant:
        summary = f"holds {', '.join(grant.pools)} with {', '.join(grant.networks)}"
    elif name in scheduler.queue.by_name:
        position = scheduler.queue.position(name)
        summary = f"number {position} in the queue; {why_waiting(scheduler, name).message}"
    else:
        shown = find_condition(lease.status.conditions, "Fulfilled") if lease.status else None
        summary = shown.message if shown else "it is not in the queue"
    rows = [
        {
            "pool": offer.name,
            "free vcpus": room.vcpus(offer),
            "free memory": room.memory(offer),
            "free networks": len(room.usable(demand, offer, room.shared(demand, lease.job))),
            "verdict": obstacle(room, demand, lease.job, offer) or "has room",
        }
        for offer in scheduler.inventory.offers.values()
        if not grant
    ]
    phase = lease.phase or PENDING
    if output == "json":
        print_json({"phase": phase, "position": position, "summary": summary, "pools": rows})
        return
    click.echo(printable(f"{name} is {phase}: {summary}"))
    if rows:
        click.echo()
        print_rows(rows, empty="")
