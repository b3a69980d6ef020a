"""Reads one namespace into the same books that the service keeps."""

import asyncio
from datetime import UTC, datetime

import click

from k8score import Client, Cluster
from watchbill_lease.api import GATED, Lease, Network, Pool
from watchbill_lease.decisions.inventory import Inventory, cooldown_until
from watchbill_lease.decisions.state import Scheduler

PLUGIN_NAMESPACE = "vsphere-infra-helpers"


def namespace_of(cluster: Cluster, client: Client) -> str:
    """As a plugin we default to the namespace that the original plugin was fixed to."""
    return cluster.namespace or click.get_current_context().obj or client.namespace


async def snapshot(client: Client, namespace: str) -> Scheduler:
    pools, networks, leases = await asyncio.gather(
        client.list(Pool, namespace), client.list(Network, namespace), client.list(Lease, namespace)
    )
    gated = {
        pool.metadata.name: f"closed by a health gate ({condition.message})"
        for pool in pools
        for condition in (pool.status.conditions if pool.status else ())
        if (condition.type, condition.status) == (GATED, "True")
    }
    scheduler = Scheduler(Inventory(pools, networks, gated))
    for network in networks:
        if (until := cooldown_until(network)) and until > datetime.now(UTC):
            scheduler.cool(network.metadata.name, until)
    scheduler.load(leases)
    return scheduler


async def read(cluster: Cluster) -> Scheduler:
    async with cluster.connect() as client:
        return await snapshot(client, namespace_of(cluster, client))
