"""The verbs that list networks, jobs and leases."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from k8score.commands import Cluster, output_option, print_json, print_table
from watchbill_lease.api import NETWORK_TYPES, PENDING, Lease
from watchbill_lease.scheduler.state import NamespaceState, dirty_networks
from watchbill_lease.scheduler.status import accounts_in, shown_state
from watchbill_lease.scheduler.withheld import spoken
from watchbill_lease.vsphere.decisions.evidence import record_of
from watchbill_lease_cli.snapshot import cluster_verb, read

Rows = list[dict[str, Any]]

format_option = click.option(
    "--format", type=click.Choice(["plain", "rich", "json"]), help="The original's spelling of -o."
)


def print_rows(rows: Rows) -> None:
    cells = [[", ".join(c) if isinstance(c, list) else c for c in row.values()] for row in rows]
    print_table(list(rows[0]), cells)


def account_rows(state: NamespaceState) -> Rows:
    """A limit of None is no limit."""
    return [
        {
            "account": it.name or "(none)",
            "used": state.accounts.held(it.name)._asdict(),
            "limits": {
                name: limit if limit < math.inf else None
                for name, limit in state.accounts.terms(it.name).limits._asdict().items()
            },
            "share": round(state.accounts.dominant_share(it.name, state.inventory.total), 4),
            "waiting": it.waiting,
        }
        for it in accounts_in(state)
    ]


ACCOUNT_HEADERS = ["Account", "vCPUs", "GB", "Networks", "Leases", "Resources", "Share", "Waiting"]


def account_cells(row: dict[str, Any]) -> list[object]:
    limits = row["limits"]
    used = (
        it if limits[key] is None else f"{it} of {limits[key]}" for key, it in row["used"].items()
    )
    return [*used, f"{row['share']:.0%}", row["waiting"]]


def state_of(state: NamespaceState, dirty_network: str) -> str:
    use, record = state.used[dirty_network], record_of(state.inventory.networks[dirty_network])
    if record and record.due:
        return f"dirty until its machines are destroyed at {spoken(record.due)}"
    return f"quarantined: {use.quarantine}" if use.quarantine else "dirty"


def _listing(empty: str, rows_of: Callable[..., Rows]) -> click.Command:
    """Makes a verb of a function from the namespace's state to a table's rows."""

    @wraps(rows_of, updated=())
    async def verb(cluster: Cluster, output: str, format: str | None, **filters: Any) -> None:
        rows = rows_of(await read(cluster, warn=True), **filters)
        if "json" in (output, format):
            print_json(rows)
        elif rows:
            print_rows(rows)
        else:
            click.echo(empty, err=True)

    return click.command(format_option(output_option(cluster_verb(verb))))


@click.option(
    "--networkType",
    "--network-type",
    "type",
    type=click.Choice(NETWORK_TYPES),
    help="Only those of this type.",
)
@partial(_listing, "No networks.")
def networks(state: NamespaceState, type: str | None) -> Rows:
    """List the networks and their holders."""
    dirty = set(dirty_networks(state))
    cleaning = dirty or state.inventory.cleaning
    return [
        {
            "name": name,
            "type": network.type,
            "cidr": network.spec.machine_network_cidr,
            "holders": sorted(state.holdings.holders.get(name, ())),
        }
        | ({"state": state_of(state, name) if name in dirty else ""} if cleaning else {})
        for name, network in sorted(state.inventory.networks.items())
        if type in (None, network.type)
    ]


@partial(_listing, "No leases.")
def jobs(state: NamespaceState) -> Rows:
    """Count the leases of each job name and type."""
    counts = Counter(
        (lease.job_name, lease.metadata.annotations.get("prow-job-type", ""))
        for lease in state.leases.values()
    )
    return [{"job": job, "type": type, "leases": n} for (job, type), n in counts.most_common()]


@partial(_listing, "No leases.")
def leases(state: NamespaceState) -> Rows:
    """List the leases, one row for each boskos id."""
    by_id: dict[tuple[str, str], list[Lease]] = {}
    for name, lease in sorted(state.leases.items()):
        by_id.setdefault((lease.job or name, lease.job_namespace), []).append(lease)
    rows = []
    for (id, _), group in sorted(by_id.items()):
        names = [lease.metadata.name for lease in group]
        grants = list(filter(None, map(state.holdings.grants.get, names)))
        held = sorted({resource for grant in grants for resource in grant.resources})
        rows.append(
            {
                "id": id,
                "job": group[0].job_name,
                "leases": names,
                "phases": sorted({lease.phase or PENDING for lease in group}),
                "vcpus": sum(grant.vcpus * len(grant.pools) for grant in grants),
                "memory": sum(grant.memory * len(grant.pools) for grant in grants),
                "pools": sorted({pool for grant in grants for pool in grant.pools}),
                "networks": sorted({network for grant in grants for network in grant.networks}),
            }
            | ({"resources": held} if state.inventory.resources else {})
        )
    return rows


@partial(_listing, "No Resources.")
def resources(state: NamespaceState) -> Rows:
    """List the Resources, their holders and their bookings."""
    holdings, free = state.holdings, state.free()
    return [
        {
            "name": name,
            "type": it.spec.type,
            "state": free.resource_closed(name) or shown_state(it, holdings.units[name]),
            "held": holdings.units[name],
            "capacity": it.spec.capacity,
            "holders": sorted(holdings.on_resource.get(name, ())),
            "booked": [spoken(booking.start) for booking in sorted(state.bookings.of(name))],
        }
        for name, it in sorted(state.inventory.resources.items())
    ]
