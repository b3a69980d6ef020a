"""`watchbill monitoring status`: the stacks, and what is wrong with any of them."""

from contextlib import suppress
from typing import Any, NamedTuple

import click

import k8score
from k8score import Client, NotFound, find_condition
from watchbill_monitoring.api.cluster_monitor import READY, RECONCILED, ClusterMonitor
from watchbill_monitoring.api.kubermatic import Cluster


class Row(NamedTuple):
    kind: str
    namespace: str
    cluster: str
    state: str
    """Ready, Paused, Pending, or the reason of the condition that is false."""
    message: str = ""


def row_of(obj: ClusterMonitor | Cluster) -> Row:
    kind, name = obj.resource.kind, obj.metadata.name
    if isinstance(obj, Cluster):
        ours = obj.status.conditions.ours
        state = "Paused" if obj.spec.pause else (ours.reason or READY) if ours else "Pending"
        return Row(kind, obj.status.namespace_name, name, state, ours.message if ours else "")
    if obj.spec.paused:
        return Row(kind, *obj.key, "Paused")
    for type in (RECONCILED, READY):
        if not (condition := find_condition(obj.status.conditions, type)):
            return Row(kind, *obj.key, "Pending")
        if condition.status != "True":
            return Row(kind, *obj.key, condition.reason, condition.message)
    return Row(kind, *obj.key, READY)


async def report(client: Client, namespace: str) -> dict[str, Any]:
    rows = [row_of(monitor) for monitor in await client.list(ClusterMonitor, namespace)]
    with suppress(NotFound):
        rows += map(row_of, await client.list(Cluster))
    return {"stacks": [row._asdict() for row in rows if namespace in ("", row.namespace)]}


def show(report: dict[str, Any]) -> None:
    troubled = [row.values() for row in report["stacks"] if row["state"] != READY]
    click.echo(
        f"{len(report['stacks']) - len(troubled)} of {len(report['stacks'])} stacks are ready"
    )
    if troubled:
        k8score.print_table(Row._fields, map(list, troubled))


status = k8score.status_command(
    report,
    show,
    "Show the stacks that are not ready.\n\nIt covers all namespaces unless -n names one.",
)
