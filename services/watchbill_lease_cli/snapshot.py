"""Reads namespaces into the same state that the service keeps."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import click

import k8score
from k8score import ApiError, Client, Error, Object
from k8score.cache import Unreadable
from k8score.commands import Cluster, async_command, cluster_options
from k8score.leaders import LeaderCheck
from k8score.units import format_duration
from watchbill_lease.api import GATED, Lease, Network, Pool
from watchbill_lease.api.resource import Resource
from watchbill_lease.api.share import Share
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.controllers.accounting import stored_history
from watchbill_lease.controllers.neighbours import Neighbours
from watchbill_lease.controllers.state import read_clock
from watchbill_lease.planning.estimates import estimated_start
from watchbill_lease.planning.usage import UsageHistory
from watchbill_lease.scheduler.annotations import Options, stand_in
from watchbill_lease.scheduler.inventory import Inventory, resource_key
from watchbill_lease.scheduler.state import NamespaceState
from watchbill_lease.scheduler.withheld import spoken
from watchbill_lease.vsphere.decisions.hardware import findings_of

T = TypeVar("T", bound=Object)

LEADER = LeaderCheck("lease", "watchbill-lease")


def cluster_verb(run: Callable[..., Any]) -> Callable[..., Any]:
    return cluster_options(async_command(run))


def namespace_of(cluster: Cluster, client: Client) -> str:
    """As a plugin we default to the namespace that the original plugin was fixed to."""
    return cluster.namespace or click.get_current_context().obj or client.namespace


async def list_if_there(
    client: Client,
    kind: type[T],
    namespace: str,
    unreadable: Callable[[Unreadable], None] = lambda _: None,
) -> list[T]:
    """For what the caller's role may not allow, or the original's CRDs do not have."""
    try:
        return await client.list(kind, namespace, unreadable=unreadable)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return []


async def hardware_elsewhere(client: Client, namespace: str) -> dict[str, frozenset[str]]:
    """What the other namespaces describe, if the caller may list their Pools."""
    pools: dict[str, list[Pool]] = {}
    for pool in await list_if_there(client, Pool, ""):
        pools.setdefault(pool.metadata.namespace, []).append(pool)
    return {name: Inventory(its).hardware for name, its in pools.items() if name != namespace}


async def snapshot(client: Client, namespace: str) -> NamespaceState:
    states = {namespace: await _alone(client, namespace)}
    for other, hardware in (await hardware_elsewhere(client, namespace)).items():
        if not hardware.isdisjoint(states[namespace].inventory.hardware):
            with suppress(ApiError):  # the caller may not be allowed to read its Leases
                states[other] = await _alone(client, other)
    _introduce(states, [namespace])
    return states[namespace]


async def snapshots(client: Client, namespace: str) -> dict[str, NamespaceState]:
    """Of that namespace, or if it is empty, of each that has Pools, Resources or Leases."""
    if namespace:
        return {namespace: await snapshot(client, namespace)}
    states = {
        name: await _state_of(client, name, its)
        for name, its in sorted((await _contents(client, "")).items())
        if its.pools or its.resources or its.leases
    }
    describers = Counter(it for state in states.values() for it in state.inventory.hardware)
    sharing = {
        name: state
        for name, state in states.items()
        if any(describers[it] > 1 for it in state.inventory.hardware)
    }
    _introduce(sharing, sharing)
    return states


def _introduce(states: Mapping[str, NamespaceState], namespaces: Iterable[str]) -> None:
    """Tells each of the namespaces what the others have taken of its hardware."""
    neighbours = Neighbours(states)
    for namespace in namespaces:
        neighbours.link(namespace)
    neighbours.exchange()


@dataclass
class _Contents:
    """The objects of one namespace."""

    pools: list[Pool] = field(default_factory=list)
    networks: list[Network] = field(default_factory=list)
    leases: list[Lease] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    vcenters: list[VCenter] = field(default_factory=list)
    shares: list[Share | Unreadable] = field(default_factory=list)


async def _contents(client: Client, namespace: str) -> defaultdict[str, _Contents]:
    """By namespace, from one list of each kind."""
    bad_leases, bad_shares = list[Unreadable](), list[Unreadable]()
    pools, networks, leases = await asyncio.gather(
        client.list(Pool, namespace),
        client.list(Network, namespace),
        client.list(Lease, namespace, unreadable=bad_leases.append),
    )
    by_field: dict[str, Iterable[Object | Unreadable]] = {
        "pools": pools,
        "networks": networks,
        "leases": [*leases, *(stand_in(it.metadata) for it in bad_leases)],
        "resources": await list_if_there(client, Resource, namespace),
        "vcenters": await list_if_there(client, VCenter, namespace),
        "shares": [*await list_if_there(client, Share, namespace, bad_shares.append), *bad_shares],
    }
    found = defaultdict[str, _Contents](_Contents)
    for name, objects in by_field.items():
        for it in objects:
            getattr(found[it.metadata.namespace], name).append(it)
    return found


async def _alone(client: Client, namespace: str) -> NamespaceState:
    return await _state_of(client, namespace, (await _contents(client, namespace))[namespace])


async def _state_of(client: Client, namespace: str, its: _Contents) -> NamespaceState:
    pools, resources = its.pools, its.resources
    with_gates: dict[str, Pool | Resource] = {it.metadata.name: it for it in pools}
    with_gates |= {resource_key(it.metadata.name): it for it in resources}
    gated = {
        name: f"closed by a health gate ({condition.message})"
        for name, it in with_gates.items()
        for condition in (it.status.conditions if it.status else ())
        if (condition.type, condition.status) == (GATED, "True")
    }
    findings = findings_of(its.vcenters, pools)
    state = NamespaceState(
        Inventory(pools, its.networks, gated, (), findings, its.shares, resources),
        Options.noted_on(pools),
    )
    state.clock = read_clock()
    with suppress(Error):  # the caller may not be allowed to read it
        state.jobs.learn((await stored_history(client, namespace))[1].sizes)
    state.load(its.leases)
    for _ in state.find_deadlocks():
        pass
    return state


async def read(cluster: Cluster, *, warn: bool = False) -> NamespaceState:
    """With `warn`, it says first if no replica leads."""
    async with cluster.connect() as client:
        if warn:
            await LEADER.warn(client, cluster.namespace or "")
        return await snapshot(client, namespace_of(cluster, client))


async def estimate(client: Client, state: NamespaceState, name: str) -> datetime | None:
    """It uses `state` up. Whoever may not read the record of use gets it from the durations."""
    if name not in state.queue.by_name:
        return None
    history = UsageHistory({})
    with suppress(ApiError):
        _, history = await stored_history(client, state.leases[name].metadata.namespace)
    return await asyncio.to_thread(estimated_start, state, history, name)


def in_words(start: datetime) -> str:
    wait = format_duration((start - k8score.now()).total_seconds())
    return f"estimated start: in {wait}, at {spoken(start)}"
