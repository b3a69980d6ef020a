"""Puts the monitoring service together."""

from k8score import Gauges, Key, Manager
from watchbill_monitoring.controllers import metrics
from watchbill_monitoring.controllers.cluster_monitor import ClusterMonitorController
from watchbill_monitoring.controllers.rollouts import Rollouts
from watchbill_monitoring.controllers.secrets import Secrets
from watchbill_monitoring.controllers.zones import Zones
from watchbill_monitoring.decisions.stack import Options


def setup(manager: Manager, options: Options) -> None:
    def rolling() -> list[Key]:
        return [*monitors.rolling(), *(clusters.rolling() if clusters else ())]

    def collect() -> Gauges:
        ours, renewals = (clusters.ours(), clusters.renewals) if clusters else ([], {})
        return metrics.collect([*monitors.cache, *ours], renewals, rollouts)

    rollouts = Rollouts(manager, options.max_parallel_reconcile, rolling)
    shared = (manager, options, Secrets(manager), rollouts, Zones(manager))
    monitors = ClusterMonitorController(*shared)
    clusters = None
    if options.seed_name:  # only this controller needs the package cryptography
        from watchbill_monitoring.controllers.cluster import ClusterController

        clusters = ClusterController(*shared)
    manager.export(collect)
