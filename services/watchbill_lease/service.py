"""Puts the lease service together."""

from k8score import Manager
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.changes import Changes
from watchbill_lease.controllers.expiry import Expiry
from watchbill_lease.controllers.gates import Gates
from watchbill_lease.controllers.lease import LeaseController
from watchbill_lease.controllers.namespace import namespace_controller
from watchbill_lease.controllers.network import network_controller
from watchbill_lease.controllers.pool import pool_controller
from watchbill_lease.controllers.state import ClusterState, Options


def setup(manager: Manager, options: Options) -> None:
    cluster = ClusterState(manager, Gates(manager), options)
    leases = LeaseController(manager, cluster, Expiry(manager))
    pools, networks = pool_controller(manager, cluster), network_controller(manager, cluster)
    Changes(manager, cluster, leases, pools, networks)
    namespace_controller(manager)
    manager.export(lambda: metrics.collect(cluster))
