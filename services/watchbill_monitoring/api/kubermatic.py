"""Kubermatic's resources, as far as we read them."""

from datetime import datetime
from typing import Any

import msgspec

from k8score import Model, Object, Resource
from watchbill_monitoring.api.cluster_monitor import Customization, Overrides

_API_VERSION = "kubermatic.k8c.io/v1"
CONDITION = "MonitoringControllerReconciledSuccessfully"
LAST_RESTART = "kubermatic.k8c.io/last-restart"


class _Etcd(Model):
    cluster_size: int = 3


class _Components(Model):
    prometheus: Overrides = Overrides()
    kube_state_metrics: Overrides = Overrides()
    etcd: _Etcd = _Etcd()


class _Network(Model):
    konnectivity_enabled: bool = True
    dns_domain: str = ""


class _Cloud(Model):
    dc: str = ""
    provider_name: str = ""


class _ClusterSpec(Model):
    pause: bool = False
    human_readable_name: str = ""
    version: str = ""
    expose_strategy: str = ""
    features: dict[str, bool] = {}
    cloud: _Cloud = _Cloud()
    cluster_network: _Network = _Network()
    components_override: _Components = _Components()


class _Address(Model):
    host: str = msgspec.field(default="", name="internalURL")
    url: str = ""
    external_name: str = ""
    ip: str = ""
    port: int = 0


class ClusterCondition(Model):
    status: str = ""
    kubermatic_version: str = ""
    reason: str = ""
    message: str = ""


class _Conditions(Model):
    ours: ClusterCondition | None = msgspec.field(default=None, name=CONDITION)
    up_to_date: ClusterCondition = msgspec.field(
        default=ClusterCondition(), name="SeedResourcesUpToDate"
    )
    main: ClusterCondition = msgspec.field(
        default=ClusterCondition(), name="ClusterControllerReconciledSuccessfully"
    )


class _Health(Model):
    user_cluster_controller_manager: str = ""


class _ClusterStatus(Model):
    namespace_name: str = ""
    user_email: str = ""
    address: _Address = _Address()
    extended_health: _Health = _Health()
    conditions: _Conditions = _Conditions()


class Cluster(Object):
    resource = Resource(_API_VERSION, "Cluster", "clusters", namespaced=False)
    spec: _ClusterSpec = _ClusterSpec()
    status: _ClusterStatus = _ClusterStatus()

    def is_for(self, worker_name: str) -> bool:
        ours = self.metadata.labels.get("worker-name", "") == worker_name
        return ours and not (self.deleting or self.spec.pause)

    @property
    def is_eligible(self) -> bool:
        # That controller installs the RBAC that Prometheus needs inside the cluster.
        health = self.status.extended_health.user_cluster_controller_manager
        return bool(self.status.namespace_name) and health == "HealthStatusUp"

    @property
    def is_up_to_date(self) -> bool:
        return self.status.conditions.up_to_date.status == "True"

    def condition_patch(
        self, version: str, reason: str, message: str, at: datetime
    ) -> dict[str, Any] | None:
        """Sets our condition, which is true unless there is a reason; None if it stands so."""
        old = self.status.conditions.ours
        new = ClusterCondition(
            status="False" if reason else "True",
            # Kubermatic counts a cluster as initialized only if this is its own version.
            kubermatic_version=version or self.status.conditions.main.kubermatic_version,
            reason=reason,
            message=message,
        )
        if new == old:
            return None
        fields = {
            "status": new.status,
            "kubermaticVersion": new.kubermatic_version,
            "reason": reason or None,
            "message": message or None,
            "lastHeartbeatTime": at,
        }
        if old and old.status != new.status:
            fields["lastTransitionTime"] = at
        return {"status": {"conditions": {CONDITION: fields}}}


class Seed(Object):
    resource = Resource(_API_VERSION, "Seed", "seeds")


class _UserCluster(Model):
    monitoring: Customization = Customization()


class _ConfigurationSpec(Model):
    user_cluster: _UserCluster = _UserCluster()


class Configuration(Object):
    resource = Resource(_API_VERSION, "KubermaticConfiguration", "kubermaticconfigurations")
    spec: _ConfigurationSpec = _ConfigurationSpec()
