"""Puts the monitoring service together."""

from k8score import Manager
from watchbill_monitoring import metrics
from watchbill_monitoring.monitors import Monitors
from watchbill_monitoring.rollouts import Rollouts
from watchbill_monitoring.secrets import Secrets
from watchbill_monitoring.stack import Options
from watchbill_monitoring.zones import Zones


def setup(manager: Manager, options: Options) -> None:
    rollouts = Rollouts(manager, options.max_parallel_reconcile)
    shared = (manager, options, Secrets(manager), rollouts, Zones(manager))
    monitors = Monitors(*shared)
    clusters = None
    if options.seed_name:
        from watchbill_monitoring.clusters import Clusters  # only these need cryptography

        clusters = Clusters(*shared)
    manager.export(lambda: metrics.collect(monitors, clusters, rollouts))
