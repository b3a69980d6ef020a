"""`watchbill lease clean`: how a site's own janitor learns of dirty Networks, and frees them."""

import click

from k8score import Cluster, Error
from watchbill_lease.cli.snapshot import cluster_verb, namespace_of, snapshot
from watchbill_lease.decisions.manifests import used_patch


@click.command()
@click.argument("network", required=False)
@click.option("--done", is_flag=True, help="Say that NETWORK is clean, so that it is lent again.")
@cluster_verb
async def clean(cluster: Cluster, network: str | None, done: bool) -> None:
    """List the dirty Networks, or say that one is clean."""
    if done != bool(network):
        raise click.UsageError("NETWORK and --done go together")
    async with cluster.connect() as client:
        namespace = namespace_of(cluster, client)
        networks = (await snapshot(client, namespace)).inventory.networks
        # The Leases are read after the Networks. So a Network that has been lent again since has
        # either a holder here, or another version than the one that we would write to.
        state = await snapshot(client, namespace)
        nets = state.inventory.nets
        if not network:
            for name in state.dirty():
                click.echo(f"{name}\t{state.inventory.networks[name].spec.port_group_name}")
            return
        if network not in networks or network not in nets:
            raise Error(f"there is no Network {network} in this namespace")
        if holders := state.holdings.holders.get(nets[network].port_group):
            raise Error(f"the lease {min(holders)} holds {network}")
        if network in state.used:
            await client.patch(networks[network], used_patch(None))
        click.echo(f"network {network}: clean")
