"""The Share controller: shows what each account holds and waits for."""

from k8score import Controller, Manager, generation_changed
from watchbill_lease.api.share import Share
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions.status import accounts_in, share_status


def share_controller(manager: Manager, cluster: ClusterState) -> Controller:
    async def reconcile(share: Share) -> None:
        accounts = accounts_in(cluster.of(share.metadata.namespace))
        await manager.client.patch_status(share, share_status(share, accounts))

    return manager.controller("share", cluster.shares, reconcile, changed=generation_changed)
