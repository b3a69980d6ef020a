"""The Namespace controller: deletes the leases of jobs whose namespace is gone."""

import logging

from k8score import Key, Manager, NotFound, Object, Watch, builtin
from watchbill_lease.api import NAMESPACE_LABEL, Lease
from watchbill_lease.controllers.state import ClusterState

log = logging.getLogger(__name__)


class Namespace(Object):
    resource = builtin.NAMESPACE


def _job_namespace(lease: Lease) -> list[Key]:
    name = lease.metadata.labels.get(NAMESPACE_LABEL)
    return [Key("", name)] if name else []


def namespace_controller(manager: Manager, cluster: ClusterState) -> None:
    leases = manager.cache(Lease)
    leases_of = leases.index(_job_namespace)
    # Optional, so that leases are still served if we may not list namespaces.
    namespaces = manager.cache(Namespace, optional=True)

    async def prune(key: Key) -> float | None:
        if namespaces.get(key) or not leases_of[key]:
            return None
        if not namespaces.available:
            log.warning("not pruning, because namespaces cannot be listed")
            return 60
        if any(cluster.last_known(lease.key.namespace).restored for lease in leases_of[key]):
            return 5  # the namespace may be in the same backup
        orphans = [lease for lease in leases_of[key] if not lease.deleting]
        try:
            # Our cache may simply not have heard of a new namespace yet.
            await manager.client.get(Namespace, key)
        except NotFound:
            for lease in orphans:
                await manager.client.delete(lease, if_unchanged=True)
                log.info("pruned the lease %s", lease.key)
            return None
        return 60  # in case it comes and goes while our watch is down

    manager.keyed_controller(
        "namespace",
        prune,
        watches=[
            Watch(namespaces, lambda namespace: [namespace.key], lambda old, new: False),
            Watch(leases, _job_namespace, lambda a, b: _job_namespace(a) != _job_namespace(b)),
        ],
        workers=4,
    )
