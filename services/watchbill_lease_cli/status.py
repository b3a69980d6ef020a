"""`watchbill lease status`: what is free, and what waits."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from k8score import Client, now
from k8score.commands import Cluster, output_option, print_json, print_table
from k8score.units import format_duration
from watchbill_lease.api import NETWORK_TYPES
from watchbill_lease.api.resource import FREE
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.scheduler.capacity import availability_of, used_share
from watchbill_lease.scheduler.queue import FRONT
from watchbill_lease.scheduler.reasons import why_waiting
from watchbill_lease.scheduler.state import NamespaceState, dirty_networks, quarantined_networks
from watchbill_lease.scheduler.status import slices_by_state
from watchbill_lease.scheduler.withheld import spoken
from watchbill_lease.vsphere.decisions.evidence import record_of
from watchbill_lease_cli import listings
from watchbill_lease_cli.listings import Rows, account_cells, account_rows, format_option
from watchbill_lease_cli.snapshot import (
    LEADER,
    cluster_verb,
    list_if_there,
    namespace_of,
    snapshots,
)

Overview = dict[str, Rows]

_ORDERS = {"name": "pool", "capacity": "vcpusFreePercent", "leases": "leases"}


async def report(client: Client, namespace: str) -> Overview:
    """Covers every namespace that has Pools or Resources, if `namespace` is empty."""
    whole: Overview = {"pools": [], "types": [], "waiting": []}
    for name, state in (await snapshots(client, namespace)).items():
        if not (namespace or state.inventory.offers or state.inventory.resources):
            continue
        vcenters = await list_if_there(client, VCenter, name)
        parts = {
            "pools": _pools(state),
            "types": _types(state),
            "resources": _resources(state),
            "waiting": _waiting(state),
            "accounts": account_rows(state),
            "maintenance": _maintenance(state),
            "realUse": _real_use(state, vcenters),
            "strays": _strays(state, vcenters),
            "quarantined": _quarantined(state),
            "toBeDestroyed": _to_be_destroyed(state),
        }
        for title, rows in parts.items():
            if rows:
                whole.setdefault(title, []).extend({"namespace": name, **row} for row in rows)
    return whole


def _pools(state: NamespaceState) -> Rows:
    def percent(available: int, total: int) -> int:
        return round(100 - 100 * used_share(available, total)) if total else 0

    free = state.free()
    usages = {offer: availability_of(offer, free) for offer in state.inventory.offers.values()}
    return [
        {
            "pool": offer.name,
            "vcpusFreePercent": percent(usage.vcpus, offer.vcpus),
            "memoryFreePercent": percent(usage.memory, offer.memory),
            "networksFreePercent": percent(usage.networks, usage.networks_total),
            "leases": usage.leases,
            "cordoned": offer.pool.spec.no_schedule,
            "excluded": offer.pool.spec.exclude,
            "closed": free.closed(offer),
        }
        for offer, usage in usages.items()
    ]


def _types(state: NamespaceState) -> Rows:
    dirty = set(dirty_networks(state))
    holdings, rows = state.holdings, []
    for type in NETWORK_TYPES:
        names = {name for name, lease in state.leases.items() if lease.network_type == type}
        nets = [net for net in state.inventory.nets.values() if net.type == type]
        if names or nets:
            rows.append(
                {
                    "type": type,
                    "networks": len(nets),
                    "networksHeld": sum(net.port_group in holdings.holders for net in nets),
                    "networksDirty": len(dirty & {net.name for net in nets}),
                    "leases": len(names & holdings.grants.keys()),
                    "pending": len(names & state.queue.by_name.keys()),
                }
            )
    return rows


def _resources(state: NamespaceState) -> Rows:
    by_type: dict[str, dict[str, int]] = {}
    for (type, shown), count in sorted(slices_by_state(state).items()):
        by_type.setdefault(type, {})[shown] = count
    return [
        {"type": type, "free": counts.pop(FREE), "held": counts.pop("held"), "others": counts}
        for type, counts in by_type.items()
    ]


def _waiting(state: NamespaceState) -> Rows:
    return [
        {"position": position, "lease": it.name, "why": why_waiting(state, it.name).message}
        for position, it in enumerate(state.queue.in_order(0, FRONT), 1)
    ]


def _maintenance(state: NamespaceState) -> Rows:
    return [
        {"pool": pool.metadata.name, "start": it.start, "end": it.end, "reason": it.reason}
        for pool in state.inventory.with_windows
        for it in pool.spec.maintenance
        if it.end > state.clock.at
    ]


def _real_use(state: NamespaceState, vcenters: list[VCenter]) -> Rows:
    return [
        {
            "pool": pool,
            "vcpusLeased": state.holdings.vcpus[pool],
            "vcpusRunning": use.vcpus,
            "memoryLeased": state.holdings.memory[pool],
            "memoryRunning": use.memory,
            "machines": use.machines,
            "readAt": vcenter.status.last_read_time,
        }
        for vcenter in vcenters
        for pool, use in vcenter.status.use.items()
    ]


def _strays(state: NamespaceState, vcenters: list[VCenter]) -> Rows:
    return [
        {"network": it.network, "count": it.count, "machines": it.machines}
        for vcenter in vcenters
        for it in vcenter.status.strays
        if it.network not in state.holdings.holders
    ]


def _quarantined(state: NamespaceState) -> Rows:
    uses = {name: state.used[name] for name in quarantined_networks(state)}
    return [{"network": name, "job": it.job, "why": it.quarantine} for name, it in uses.items()]


def _to_be_destroyed(state: NamespaceState) -> Rows:
    uses = {name: record_of(state.inventory.networks[name]) for name in dirty_networks(state)}
    return [
        {"network": name, "job": it.job, "at": it.due, "names": it.planned}
        for name, it in uses.items()
        if it and it.due
    ]


def _age(time: datetime | None) -> str:
    return f"{format_duration((now() - time).total_seconds())} ago" if time else ""


def _held(row: dict[str, Any]) -> str:
    dirty = f", {row['networksDirty']} dirty" if row["networksDirty"] else ""
    return f"{row['networksHeld']} of {row['networks']}{dirty}"


# Each has its part of the report, the key that names a row, its headers and its other cells.
_FURTHER_TABLES: list[tuple[str, str, list[str], Callable[[dict[str, Any]], list[object]]]] = [
    (
        "resources",
        "type",
        ["Resource type", "Free", "Held", "Others"],
        lambda row: [
            row["free"],
            row["held"],
            ", ".join(f"{n} {state}" for state, n in row["others"].items() if n),
        ],
    ),
    ("accounts", "account", listings.ACCOUNT_HEADERS, account_cells),
    (
        "maintenance",
        "pool",
        ["Maintenance of", "From", "Until", "Reason"],
        lambda row: [spoken(row["start"]), spoken(row["end"]), row["reason"]],
    ),
    (
        "realUse",
        "pool",
        ["Pool", "vCPUs leased", "Running", "GB leased", "Running", "Machines", "Read"],
        lambda row: [
            *(row[it + how] for it in ("vcpus", "memory") for how in ("Leased", "Running")),
            row["machines"],
            _age(row["readAt"]),
        ],
    ),
    (
        "strays",
        "network",
        ["Unheld network", "Machines", "Names"],
        lambda row: [row["count"], ", ".join(row["machines"])],
    ),
    (
        "quarantined",
        "network",
        ["Quarantined", "Last job", "Why"],
        lambda row: [row["job"], row["why"]],
    ),
    (
        "toBeDestroyed",
        "network",
        ["To be cleaned", "Last job", "At", "What will be destroyed"],
        lambda row: [row["job"], spoken(row["at"]), ", ".join(row["names"])],
    ),
]


def show(report: Overview) -> None:
    several = len({row["namespace"] for rows in report.values() for row in rows}) > 1

    def name(row: dict[str, Any], key: str) -> str:
        return f"{row['namespace']}/{row[key]}" if several else str(row[key])

    if not any(report.values()):
        click.echo("No Pools or Leases here.")
        return
    if report["pools"] or report["types"] or not report.get("resources"):
        print_table(
            ["Pool", "vCPUs free", "Memory free", "Networks free", "Leases", "State"],
            [
                [
                    name(row, "pool"),
                    *(f"{row[f'{it}FreePercent']}%" for it in ("vcpus", "memory", "networks")),
                    row["leases"],
                    ", ".join(filter(None, [row["closed"], row["excluded"] and "excluded"]))
                    or "open",
                ]
                for row in report["pools"]
            ],
        )
        click.echo()
        print_table(
            ["Network type", "Networks held", "Leases held", "Pending"],
            [[name(r, "type"), _held(r), r["leases"], r["pending"]] for r in report["types"]],
        )
    for title, key, headers, cells in _FURTHER_TABLES:
        if report.get(title):
            click.echo()
            print_table(headers, [[name(row, key), *cells(row)] for row in report[title]])
    if report.get("toBeDestroyed"):
        click.echo("To keep them: watchbill lease clean NETWORK --stop")
    if report["waiting"]:
        click.echo()
        print_table(
            ["Queue", "Lease", "Why it waits"],
            [[row["position"], name(row, "lease"), row["why"]] for row in report["waiting"]],
        )


@click.command()
@click.option("--include-excluded", is_flag=True, help="Show excluded pools too.")
@click.option(
    "--sort",
    type=click.Choice(list(_ORDERS)),
    default="name",
    show_default=True,
    help="The order of the pools.",
)
@format_option
@output_option
@cluster_verb
async def status(
    cluster: Cluster, include_excluded: bool, sort: str, output: str, format: str | None
) -> None:
    """Show what is free in each pool, and what waits."""
    async with cluster.connect() as client:
        leadership = await LEADER.find(client, cluster.namespace or "")
        whole = await report(client, namespace_of(cluster, client))
    shown = [row for row in whole["pools"] if include_excluded or not row["excluded"]]
    whole["pools"] = sorted(shown, key=lambda row: row[_ORDERS[sort]], reverse=sort != "name")
    if "json" in (output, format):
        print_json({"leader": leadership, **whole})
    else:
        leadership.announce()
        show(whole)
