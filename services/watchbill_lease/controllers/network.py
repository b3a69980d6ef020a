"""The Network controller: keeps a Network while it is held, and records its cooldown."""

from datetime import timedelta

from k8score import Controller, Manager, add_finalizer, remove_finalizer
from watchbill_lease.api import NETWORK_FINALIZER, Network
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions import manifests
from watchbill_lease.decisions.inventory import cooldown_until


def network_controller(manager: Manager, cluster: ClusterState) -> Controller:
    client, events = manager.client, manager.events

    async def reconcile(network: Network) -> None:
        namespace, name = network.key
        if not network.deleting:
            until = cluster.last_known(namespace).cooling.get(name)
            recorded = cooldown_until(network)
            network = await add_finalizer(client, network, NETWORK_FINALIZER)
            # A lease that was removed by force, or outlived our finalizer, left no record.
            if until and (not recorded or until - recorded > timedelta(seconds=1)):
                await client.patch(network, manifests.cooldown_patch(until))
            return
        state = cluster.last_known(namespace)
        # The holder may be a reservation, which the new inventory cancels.
        if name in state.holdings.holders and (
            holders := cluster.of(namespace).holdings.holders.get(name)
        ):
            events.normal(network, "InUse", f"stays until the lease {min(holders)} is gone")
        else:
            await remove_finalizer(client, network, NETWORK_FINALIZER)

    return manager.controller("network", cluster.networks, reconcile)
