"""Puts the monitoring service together."""

from k8score import Manager
from watchbill_monitoring.controllers import metrics
from watchbill_monitoring.controllers.cluster_monitor import Monitors
from watchbill_monitoring.controllers.rollouts import Rollouts
from watchbill_monitoring.controllers.secrets import Secrets
from watchbill_monitoring.controllers.zones import Zones
from watchbill_monitoring.decisions.stack import Options


def setup(manager: Manager, options: Options) -> None:
    rollouts = Rollouts(manager, options.max_parallel_reconcile)
    shared = (manager, options, Secrets(manager), rollouts, Zones(manager))
    monitors = Monitors(*shared)
    clusters = None
    if options.seed_name:
        from watchbill_monitoring.controllers.cluster import (
            Clusters,  # only these need cryptography
        )

        clusters = Clusters(*shared)
    manager.export(lambda: metrics.collect(monitors, clusters, rollouts))
