"""The verbs that change Pools, Networks and Resources."""

import asyncio
import ipaddress
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any, TypeVar

import click
import msgspec
from msgspec.structs import replace

from k8score import ApiError, Client, Conflict, Error, Key, ObjectMeta, now
from k8score.commands import Cluster
from k8score.logs import printable
from k8score.models import merge_patch
from k8score.units import parse_duration
from watchbill_lease.api import (
    CORDON_REASON,
    MULTI_TENANT,
    NETWORK_TYPE_LABEL,
    Network,
    Pool,
    PoolSpec,
)
from watchbill_lease.api.closing import Window
from watchbill_lease.api.resource import Resource
from watchbill_lease.scheduler.identity import last_part
from watchbill_lease.scheduler.inventory import port_group_id, port_group_path
from watchbill_lease.scheduler.state import NamespaceState
from watchbill_lease.scheduler.withheld import spoken
from watchbill_lease_cli.listings import print_rows
from watchbill_lease_cli.snapshot import cluster_verb, namespace_of, snapshot

T = TypeVar("T", bound=Pool | Resource)

_LOOK_SECONDS, _LONGEST_PAUSE = 1.0, 10


_pool_option = click.option("--pool", required=True, help="The Pool's name.")
_any_pool_option = click.option("--pool", help="The Pool's name.")
_server_option = click.option("--server", help="Every Pool of this vCenter.")
_resource_option = click.option("--resource", help="The Resource's name.")
_vlan_option = click.option(
    "--vlan", required=True, help="The number V of ci-vlan-V, or any port group's whole name."
)


async def _chosen(
    client: Client, namespace: str, pool: str | None, server: str | None = None
) -> list[Pool]:
    """One Pool, or those of one server, or all."""
    if pool:
        return [await client.get(Pool, Key(namespace, pool))]
    pools = [it for it in await client.list(Pool, namespace) if server in (None, it.spec.server)]
    if not pools and server:
        raise Error(f"no pool in the namespace {namespace} has the server {server}")
    if not pools:
        raise Error(f"there is no pool in the namespace {namespace}")
    return pools


async def _patch_pools(
    client: Client, pools: list[T], patch_for: Callable[[T], dict[str, Any]], done: str
) -> list[T]:
    """Returns those that it has changed. Every patch is worked out before the first is written."""

    async def write(current: T) -> T | None:
        if not (patch := patch_for(current)):
            return None
        written = await client.patch(current, patch)
        if patch["spec"].get("maintenance") and not written.spec.maintenance:
            raise Error("the installed CRD has no spec.maintenance, so --until cannot work")
        return written

    changed = []
    for pool, differs in [(it, bool(patch_for(it))) for it in pools]:
        if written := await client.retry_on_conflict(pool, write) if differs else None:
            changed.append(written)
        click.echo(
            f"{pool.resource.kind.lower()} {pool.metadata.name}: {done if written else 'unchanged'}"
        )
    return changed


async def _edit(
    cluster: Cluster, name: str | None, change: Callable[[PoolSpec], PoolSpec], done: str
) -> list[str]:
    """Changes the spec of one Pool or of all, and returns the names of those that changed."""

    def patch_for(pool: Pool) -> dict[str, Any]:
        old, new = msgspec.to_builtins(pool.spec), msgspec.to_builtins(change(pool.spec))
        # The original's CRD requires `exclude`, so a cleared flag is written and not removed.
        spec = {key: False if it is None else it for key, it in merge_patch(old, new).items()}
        return {"spec": spec} if spec else {}

    async with cluster.connect() as client:
        pools = await _chosen(client, namespace_of(cluster, client), name)
        return [it.metadata.name for it in await _patch_pools(client, pools, patch_for, done)]


def _switch(name: str, done: str, help: str, **fields: bool) -> click.Command:
    @click.command(name, help=help)
    @_pool_option
    @cluster_verb
    async def command(cluster: Cluster, pool: str) -> None:
        await _edit(cluster, pool, lambda spec: replace(spec, **fields), done)

    return command


@click.command()
@_pool_option
@click.option("--cpu", type=click.IntRange(0), help="vCPUs, before overcommit.")
@click.option("--memory", type=click.IntRange(0), help="GB.")
@cluster_verb
async def set_capacity(cluster: Cluster, pool: str, cpu: int | None, memory: int | None) -> None:
    """Set a pool's vCPUs or memory."""
    given = {
        name: value for name, value in (("vcpus", cpu), ("memory", memory)) if value is not None
    }
    if not given:
        raise click.UsageError("give --cpu, --memory or both")
    await _edit(cluster, pool, lambda spec: replace(spec, **given), "capacity set")


def _port_group(vlan: str) -> str:
    """`split-network` names its parts V-1, V-2 and so on."""
    return f"ci-vlan-{vlan}" if re.fullmatch("[0-9]+(-[0-9]+)?", vlan) else vlan


def _without(spec: PoolSpec, vlan: str) -> tuple[str, ...]:
    names = (vlan, f"ci-vlan-{vlan}")
    return tuple(path for path in spec.topology.networks if last_part(path) not in names)


@click.command()
@_vlan_option
@click.option(
    "--pool", help="Only this Pool. [default: all that are neither cordoned nor excluded]"
)
@cluster_verb
async def add_vlan(cluster: Cluster, vlan: str, pool: str | None) -> None:
    """List a port group in pools."""

    def add(spec: PoolSpec) -> PoolSpec:
        topology = spec.topology
        listed = _without(spec, vlan) != topology.networks
        if listed or (not pool and (spec.no_schedule or spec.exclude)):
            return spec
        path = port_group_path(topology.datacenter, _port_group(vlan))
        return replace(spec, topology=replace(topology, networks=(*topology.networks, path)))

    changed = await _edit(cluster, pool, add, f"added {_port_group(vlan)}")
    async with cluster.connect() as client:
        state = await snapshot(client, namespace_of(cluster, client))
    for warning in sorted(set(_warnings(state, changed, _port_group(vlan)))):
        click.echo(printable(f"warning: {warning}"), err=True)


def _warnings(state: NamespaceState, pools: list[str], port_group: str) -> Iterator[str]:
    """What `lint` now finds about this port group."""
    for offer in filter(None, map(state.inventory.offers.get, pools)):
        pod = offer.pool.spec.ibm_pool_spec.pod
        if not (nets := state.inventory.by_port_group.get(port_group_id(pod, port_group), [])):
            yield f"no Network of the pod {pod!r} has {port_group}, so it cannot be lent yet"
        for net in nets:
            yield from (f"{net.name}: {it.message}" for it in state.problems.of_network(net))


@click.command()
@_vlan_option
@click.option("--pool", help="Only this Pool. [default: all]")
@cluster_verb
async def drop_vlan(cluster: Cluster, vlan: str, pool: str | None) -> None:
    """Take a port group out of pools. Its current holder keeps it."""

    def drop(spec: PoolSpec) -> PoolSpec:
        if not (rest := _without(spec, vlan)):
            raise Error(f"{_port_group(vlan)} is the last port group of the pool {spec.name}")
        return replace(spec, topology=replace(spec.topology, networks=rest))

    await _edit(cluster, pool, drop, f"dropped {_port_group(vlan)}")


def split(parent: Network, subnets: int) -> list[Network]:
    """Part i gets the four addresses from offset 2i, of which jobs use the last two."""
    namespace, name = parent.key
    try:
        subnet = ipaddress.ip_network(parent.spec.machine_network_cidr, strict=False)
    except ValueError as error:
        raise Error(f"{name} has no usable machineNetworkCidr: {error}") from error
    most = max((subnet.num_addresses - 5) // 2, 0)  # the last address is for broadcasts
    if subnets > most:
        raise Error(f"{subnet} has addresses for at most {most} subnets")
    return [
        Network(
            metadata=ObjectMeta(
                name=f"{name}-multi-{i}",
                namespace=namespace,
                labels=parent.metadata.labels | {NETWORK_TYPE_LABEL: MULTI_TENANT},
            ),
            spec=replace(
                parent.spec,
                port_group_name=f"{parent.spec.port_group_name}-{i}",
                ip_addresses=tuple(str(subnet[2 * i + n]) for n in range(4)),
                ip_address_count=4,
            ),
        )
        for i in range(1, subnets + 1)
    ]


@click.command()
@click.option("--network", required=True, help="The Network's name.")
@click.option("--subnets", required=True, type=click.IntRange(1, 1000), help="How many to create.")
@cluster_verb
async def split_network(cluster: Cluster, network: str, subnets: int) -> None:
    """Carve multi-tenant Networks out of one that no lease holds."""
    async with cluster.connect() as client:
        parent = await client.get(Network, Key(namespace_of(cluster, client), network))
        parts = split(parent, subnets)
        if parent.type != MULTI_TENANT:
            if holders := (await snapshot(client, parent.metadata.namespace)).holders_of(network):
                raise Error(f"the lease {min(holders)} has {network} to itself; wait until it goes")
            retyped: dict[str, Any] = {"labels": {NETWORK_TYPE_LABEL: MULTI_TENANT}}
            await client.patch(parent, {"metadata": retyped})
        for part in parts:
            try:
                await client.create(Network, part)
                click.echo(f"network {part.metadata.name}: created")
            except Conflict:
                click.echo(f"network {part.metadata.name}: exists, left as it is")


def future_time(
    context: click.Context, option: click.Parameter, text: str | None
) -> datetime | None:
    if text is None:
        return None
    try:
        time = now() + timedelta(seconds=round(parse_duration(text, days=True)))
    except ValueError:
        try:
            time = datetime.fromisoformat(text).astimezone().replace(microsecond=0)
        except (ValueError, OverflowError):
            raise click.BadParameter(
                "expected a duration or a time, as in 4h or 2027-01-09T18:00Z"
            ) from None
    if time <= now():
        raise click.BadParameter(f"{spoken(time)} is over")
    return time


@click.command()
@_any_pool_option
@_server_option
@_resource_option
@click.option("--reason", default="", help="What waiters are told.")
@click.option(
    "--until",
    callback=future_time,
    help="Open it again then, or after this long, by a maintenance window.",
)
@click.option(
    "--wait", is_flag=True, help="Return when the holders are gone, and show who is left."
)
@cluster_verb
async def cordon(
    cluster: Cluster,
    pool: str | None,
    server: str | None,
    resource: str | None,
    reason: str,
    until: datetime | None,
    wait: bool,
) -> None:
    """Let a pool or a Resource take no new leases."""
    if len(reason) > 200:
        raise click.BadParameter("may have at most 200 characters", param_hint="--reason")

    def close(it: Pool | Resource) -> dict[str, Any]:
        if until:
            ahead = [window for window in it.spec.maintenance if window.end > now()]
            # It begins a minute ago, so that it holds at once although clocks differ.
            window = Window(start=now() - timedelta(minutes=1), end=until, reason=reason)
            return {"spec": {"maintenance": [*ahead, window]}}
        if it.spec.no_schedule and reason in ("", it.metadata.annotations.get(CORDON_REASON)):
            return {}
        notes = {"annotations": {CORDON_REASON: reason or None}}
        return {"metadata": notes, "spec": {"noSchedule": True}}

    async with cluster.connect() as client:
        pools = await _one_of(client, namespace_of(cluster, client), pool, server, resource)
        done = f"cordoned until {spoken(until)}" if until else "cordoned"
        await _patch_pools(client, pools, close, done)
        if wait:
            await _drained(client, pools)


@click.command()
@_any_pool_option
@_server_option
@_resource_option
@cluster_verb
async def uncordon(
    cluster: Cluster, pool: str | None, server: str | None, resource: str | None
) -> None:
    """Let a pool or a Resource take leases again. It ends a window that has begun."""

    def reopen(it: Pool | Resource) -> dict[str, Any]:
        windows = it.spec.maintenance
        if not (it.spec.no_schedule or any(w.start <= now() < w.end for w in windows)):
            return {}
        ahead = [window for window in windows if window.start > now()]
        spec = {"noSchedule": False, "maintenance": ahead or None}
        return {"metadata": {"annotations": {CORDON_REASON: None}}, "spec": spec}

    async with cluster.connect() as client:
        pools = await _one_of(client, namespace_of(cluster, client), pool, server, resource)
        await _patch_pools(client, pools, reopen, "uncordoned")


async def _one_of(
    client: Client, namespace: str, pool: str | None, server: str | None, resource: str | None
) -> list[Pool | Resource]:
    if bool(pool) + bool(server) + bool(resource) != 1:
        raise click.UsageError("give either --pool or --server, or else --resource")
    if resource:
        return [await client.get(Resource, Key(namespace, resource))]
    return [*await _chosen(client, namespace, pool, server)]


async def _drained(client: Client, pools: list[Pool | Resource]) -> None:
    """It pauses before its first look, since a grant may have been on its way."""
    names, shown, pause = {it.metadata.name for it in pools}, None, _LOOK_SECONDS
    while shown != []:
        await asyncio.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)
        try:
            state = await snapshot(client, pools[0].metadata.namespace)
        except ApiError as error:
            if error.refused:
                raise
            click.echo(printable(f"cannot read the holders: {error}"), err=True)
            continue
        rows = [
            {
                "holder": lease,
                "job": grant.job or state.leases[lease].job_name,
                "pools": list(grant.pools),
                "ends": spoken(grant.ends_at) if grant.ends_at else "",
            }
            for lease, grant in sorted(state.holdings.grants.items())
            if not names.isdisjoint(grant.pools if isinstance(pools[0], Pool) else grant.resources)
        ]
        if rows and rows != shown:
            click.echo()
            print_rows(rows)
        shown = rows
    click.echo("No holder is left.")


exclude = _switch("exclude", "excluded", "Keep a pool for the leases that name it.", exclude=True)
include = _switch("include", "included", "Open a pool to all leases.", exclude=False)
