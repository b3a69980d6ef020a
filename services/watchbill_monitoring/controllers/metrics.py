"""The service's own metrics."""

from typing import TYPE_CHECKING

from k8score import Gauges
from watchbill_monitoring.cli.status import row_of
from watchbill_monitoring.controllers.cluster_monitor import Monitors
from watchbill_monitoring.controllers.rollouts import Rollouts

if TYPE_CHECKING:
    from watchbill_monitoring.controllers.cluster import Clusters

_PREFIX = "watchbill_monitoring_"
_GAUGES = {
    _PREFIX + "stack": "1 for each stack, with its state",
    _PREFIX + "rollouts": "Clusters that count towards the limit on rollouts",
    _PREFIX + "rollouts_waiting": "Clusters that wait for their turn to roll",
    _PREFIX + "rollouts_limit": "--max-parallel-reconcile",
    _PREFIX
    + "certificate_renewal_timestamp_seconds": "When a client certificate is due for renewal",
}


def collect(monitors: Monitors, clusters: "Clusters | None", rollouts: Rollouts) -> Gauges:
    gauges = Gauges(_GAUGES)
    for row in map(row_of, [*monitors.cache, *(clusters.ours() if clusters else ())]):
        labels = {"kind": row.kind, "namespace": row.namespace, "cluster": row.cluster}
        gauges.set(_PREFIX + "stack", 1, **labels, state=row.state)
    gauges.set(_PREFIX + "rollouts", len(rollouts.busy()))
    gauges.set(_PREFIX + "rollouts_waiting", len(rollouts.waiting))
    gauges.set(_PREFIX + "rollouts_limit", rollouts.limit)
    for key, due in clusters.renewals.items() if clusters else ():
        gauges.set(
            _PREFIX + "certificate_renewal_timestamp_seconds", due.timestamp(), cluster=key.name
        )
    return gauges
