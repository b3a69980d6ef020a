"""The typed resources. The CRDs are generated from `KINDS`."""

from watchbill_monitoring.api.cluster_monitor import ClusterMonitor

KINDS = (ClusterMonitor,)
