"""Puts the lease service together."""

from k8score import Manager, wait_for_takeover
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.accounting import Accounting
from watchbill_lease.controllers.adopt import original_running
from watchbill_lease.controllers.changes import Changes
from watchbill_lease.controllers.cleaning import Cleaning
from watchbill_lease.controllers.expiry import Expiry
from watchbill_lease.controllers.gates import Gates
from watchbill_lease.controllers.lease import LeaseController
from watchbill_lease.controllers.namespace import namespace_controller
from watchbill_lease.controllers.network import network_controller
from watchbill_lease.controllers.pacing import Pacing
from watchbill_lease.controllers.pool import pool_controller
from watchbill_lease.controllers.sessions import Sessions
from watchbill_lease.controllers.share import share_controller
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.controllers.statuses import Statuses
from watchbill_lease.controllers.vcenter import VCenterController
from watchbill_lease.decisions.options import Options


def setup(manager: Manager, options: Options) -> None:
    wait_for_takeover(manager, original_running)
    cluster = ClusterState(manager, Gates(manager), options)
    pacing, sessions = Pacing(), Sessions(manager)
    statuses = Statuses(manager, Expiry(manager), pacing)
    accounting, shares = Accounting(manager, cluster), share_controller(manager, cluster)
    leases = LeaseController(manager, cluster, statuses, pacing, sessions, accounting)
    pools, networks = pool_controller(manager, cluster), network_controller(manager, cluster)
    cleaning = Cleaning(manager, cluster, sessions)
    Changes(
        manager, cluster, statuses, pacing, leases, pools, networks, shares, cleaning, accounting
    )
    VCenterController(manager, cluster, sessions)
    namespace_controller(manager, cluster)
    manager.export(lambda: metrics.collect(cluster))
