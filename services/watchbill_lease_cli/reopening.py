"""The verbs that end a cleaning or a restore, so that what was withheld is lent again."""

from functools import partial

import click

from k8score import Client, Error, Key
from k8score.commands import Cluster
from k8score.logs import printable
from watchbill_lease.api import (
    AWAITS,
    RESTORE_WITH,
    UID,
    Network,
)
from watchbill_lease.scheduler.state import NamespaceState, dirty_networks
from watchbill_lease.scheduler.withheld import awaited_by, has_foreign_uid, use_patch
from watchbill_lease.vsphere.decisions.evidence import record_of
from watchbill_lease_cli.listings import print_rows, state_of
from watchbill_lease_cli.resources import end_a_cleaning
from watchbill_lease_cli.snapshot import LEADER, cluster_verb, namespace_of, snapshot


@click.command()
@click.argument("network", required=False, metavar="[NAME]")
@click.option("--done", is_flag=True, help="Say that NAME is clean, so that it is lent again.")
@click.option("--retry", is_flag=True, help="End NAME's quarantine, and clean it again.")
@click.option("--stop", is_flag=True, help="Destroy nothing more on NAME, and quarantine it.")
@cluster_verb
async def clean(cluster: Cluster, network: str | None, done: bool, retry: bool, stop: bool) -> None:
    """List what is dirty, or end or stop a cleaning.

    NAME is a Network's or a Resource's. If both have it, write resource/NAME for the Resource.
    """
    if done + retry + stop != bool(network):
        raise click.UsageError("NAME goes with one of --done, --retry and --stop")
    async with cluster.connect() as client:
        await LEADER.warn(client, cluster.namespace or "")
        namespace = namespace_of(cluster, client)
        networks = (await snapshot(client, namespace)).inventory.networks
        # The Leases are read after the Networks. So a Network that has been lent again since has
        # either a holder here, or another version than the one that we would write to.
        state = await snapshot(client, namespace)
        nets = state.inventory.nets
        if not network:
            for name in dirty_networks(state):
                # A janitor reads this list, and must keep away from what we clean ourselves.
                if state.inventory.cleanup_mode(nets[name].port_group) != "Destroy":
                    click.echo(f"{name}\t{state.inventory.networks[name].spec.port_group_name}")
                else:
                    click.echo(printable(f"{name} is {state_of(state, name)}"), err=True)
            for name, resource in sorted(state.inventory.resources.items()):
                if name in state.resource_states and name not in state.holdings.on_resource:
                    # Standard output is for the janitors of Networks.
                    click.echo(printable(f"resource/{name} is {resource.state}"), err=True)
            return
        if network not in networks and (
            (name := network.removeprefix("resource/")) in state.inventory.resources
        ):
            did = await end_a_cleaning(client, Key(namespace, name), retry=retry, stop=stop)
            click.echo(f"resource {name}: {did}")
            return
        if network not in networks or network not in nets:
            raise Error(f"there is no Network {network} in this namespace, nor such a Resource")
        if stop:
            await client.retry_on_conflict(networks[network], partial(_stop, client, state))
            click.echo(f"network {network}: quarantined, and nothing more on it is destroyed")
            return
        if holders := state.holders_of(network):
            raise Error(f"the lease {min(holders)} holds {network}")
        use = record_of(networks[network])
        if retry and not (use and use.quarantine):
            raise Error(f"{network} is not quarantined")
        if use:
            patch = use_patch(use.afresh() if retry else None)

            async def write(current: Network) -> None:
                """Another record may be that of the next job."""
                if record_of(current) != use:
                    raise Error(f"{network} has changed meanwhile")
                await client.patch(current, patch)

            await client.retry_on_conflict(networks[network], write)
        click.echo(f"network {network}: {'to be cleaned again' if retry else 'clean'}")


async def _stop(client: Client, state: NamespaceState, network: Network) -> None:
    name, use = network.metadata.name, record_of(network)
    if not use or state.holdings.holders.get(name):
        raise Error(f"{name} is not being cleaned")
    await client.patch(
        network, use_patch(use.stopped(use.quarantine or "a person has stopped its cleaning"))
    )


@click.command()
@click.option("--done", is_flag=True, help="Say that nothing more will come, so that all is lent.")
@cluster_verb
async def restore(cluster: Cluster, done: bool) -> None:
    """List what a restore still waits for, or end it."""
    async with cluster.connect() as client:
        await LEADER.warn(client, cluster.namespace or "")
        state = await snapshot(client, namespace_of(cluster, client))
        rows = []
        for obj in (*state.inventory.objects, *state.leases.values()):
            if missing := state.missing(awaited_by(obj)):
                rows.append({"kind": obj.resource.kind, "name": obj.key.name, "waits for": missing})
            if done and (missing or has_foreign_uid(obj)):
                notes = {AWAITS: None, RESTORE_WITH: None, UID: obj.metadata.uid}
                await client.patch_blindly(type(obj), obj.key, {"metadata": {"annotations": notes}})
    if rows:
        print_rows(rows)
    click.echo(
        "The restore is over." if done else "End it with --done." if rows else "Nothing waits."
    )
