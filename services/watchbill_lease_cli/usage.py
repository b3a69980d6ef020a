"""`watchbill lease usage`: who has used how much in a month."""

import csv
import sys
from contextlib import suppress

import click

from k8score import now
from k8score.commands import Cluster, print_json, print_table
from k8score.units import format_duration
from watchbill_lease.api import FULFILLED
from watchbill_lease.controllers.accounting import HistoryGone, released_since, stored_history
from watchbill_lease.planning.usage import MONTH, Totals, UsageHistory, usage_record_of
from watchbill_lease_cli.listings import Rows
from watchbill_lease_cli.snapshot import cluster_verb, namespace_of, snapshot

_QUIET = 0.1
_COLUMNS = {
    "vcpuHours": "vCPU-hours",
    "memoryHours": "GB-hours",
    "networkHours": "Network-hours",
    "jobs": "Jobs",
    "medianWaitSeconds": "Median wait",
    "p95WaitSeconds": "95% wait",
    "resourceHours": "Resource-hours",
}


@click.command()
@click.option("--month", metavar="YYYY-MM", help="In UTC. [default: this one]")
@click.option(
    "--by", default="pool", show_default=True, help="pool, resource, account, or a Leases' label."
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="The format.",
)
@cluster_verb
async def usage(cluster: Cluster, month: str | None, by: str, output: str) -> None:
    """Show who has used how much in a month, up to now."""
    if not MONTH.fullmatch(month := month or f"{now():%Y-%m}"):
        raise click.BadParameter("expected a month such as 2027-01", param_hint="--month")
    totals = (await _up_to_now(cluster)).month(month).by(by)
    ranked = sorted(totals, key=lambda name: ([-it for it in totals[name].size], name))
    rows: Rows = [{"name": name, **_figures(totals[name])} for name in ranked]
    if output == "json":
        print_json(rows)
    elif output == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([[by, *_COLUMNS], *(row.values() for row in rows)])
    elif rows:
        cells = [[_shown(*cell) for cell in row.items()] for row in rows]
        print_table([by, *_COLUMNS.values()], cells)
    else:
        click.echo(f"No use is recorded for {month}.", err=True)


async def _up_to_now(cluster: Cluster) -> UsageHistory:
    """In this order, a lease that is released meanwhile is in at least one of the three."""
    async with cluster.connect() as client:
        namespace = namespace_of(cluster, client)
        _, history = await stored_history(client, namespace)
        state = await snapshot(client, namespace)
        with suppress(HistoryGone):  # then the service has long recorded them
            since = history.version
            for record in await released_since(client, namespace, since, state.inventory, _QUIET):
                history.add(record)
    for name, grant in state.holdings.grants.items():
        if state.leases[name].phase == FULFILLED:
            history.add(usage_record_of(state.leases[name], grant, now()))
    return history


def _figures(totals: Totals) -> dict[str, float | None]:
    seconds = totals.vcpu_seconds, totals.memory_seconds, totals.network_seconds
    hours = (round(it / 3600, 4) for it in seconds)
    figures = (
        *hours,
        totals.jobs,
        totals.wait(0.5),
        totals.wait(0.95),
        round(totals.resource_seconds / 3600, 4),
    )
    return dict(zip(_COLUMNS, figures, strict=True))


def _shown(column: str, value: float | None) -> object:
    if value is None:
        return ""
    if column.endswith("Seconds"):
        return format_duration(value)
    return f"{value:.1f}" if column.endswith("Hours") else value
