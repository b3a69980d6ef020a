"""ClusterMonitor, and the parts that it shares with Kubermatic's resources."""

from typing import Annotated, Any

from k8score import Column, Conditions, Model, Object, Resource, rule, schema

Quantities = dict[
    str, Annotated[int | str, schema(pattern=r"^[0-9.]+([KMGTPE]i?|[numk]|e[0-9]+)?$")]
]
_Name = Annotated[str, schema(minLength=1, maxLength=253)]
_Address = Annotated[str, schema(pattern=r"^[^/\s]+:[0-9]+$")]

RECONCILED, READY = "Reconciled", "Ready"
# Leaves room for the suffixes of the StatefulSet, its revisions and its Pods.
NAME_PATTERN = "^[a-z]([-a-z0-9]{0,39}[a-z0-9])?$"
NAME_RULE = "the name must be a DNS label of at most 41 characters that starts with a letter"


class Resources(Model):
    requests: Quantities = {}
    limits: Quantities = {}


class Toleration(Model):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class Overrides(Model):
    replicas: Annotated[int, schema(minimum=0)] = 1
    resources: Resources = Resources()
    """Requests and limits each replace the defaults whole."""
    tolerations: tuple[Toleration, ...] = ()
    host_anti_affinity: Annotated[str, schema(enum=["", "preferred", "required"])] = ""
    zone_anti_affinity: Annotated[str, schema(enum=["", "preferred", "required"])] = ""


class Customization(Model):
    disable_default_rules: bool = False
    disable_default_scraping_configs: bool = False
    scrape_annotation_prefix: str = ""
    """Pods annotated PREFIX/port are scraped. Empty means monitoring.kubermatic.io."""
    custom_rules: str = ""
    """A Prometheus rule file."""
    custom_scraping_configs: str = ""
    """A YAML list of Prometheus jobs."""


class KubeconfigSource(Model):
    secret_name: _Name
    """A Secret in this namespace. Its current context is used, and only inline credentials."""
    key: Annotated[str, schema(default="value")] = "value"
    server: str = ""
    """Replaces the kubeconfig's address."""
    tls_server_name: str = ""
    """Replaces the name that the server's certificate must have."""


class Etcd(Model):
    endpoints: Annotated[tuple[_Address, ...], schema(minItems=1)]
    """As host:port."""
    secret_name: _Name
    """A Secret with ca.crt, tls.crt and tls.key."""


class VolumeClaim(Model):
    size: Annotated[str, schema(pattern=r"^[0-9.]+[KMGTPE]i?$")]
    storage_class_name: str | None = None


class SecretKey(Model):
    secret_name: _Name
    key: _Name


class RemoteWrite(Model):
    url: str
    headers: dict[str, str] = {}
    bearer_token: SecretKey | None = None
    write_relabel_configs: tuple[dict[str, Any], ...] = ()
    """In Prometheus' own spelling, such as source_labels."""


class ClusterMonitorSpec(Model):
    kubeconfig: KubeconfigSource
    paused: bool = False
    """Leaves the stack as it is."""
    external_labels: dict[str, str] = {}
    """Added to cluster=NAME."""
    alertmanagers: tuple[_Address, ...] = ()
    """As host:port."""
    etcd: Etcd | None = None
    prometheus: Overrides = Overrides()
    kube_state_metrics: Overrides = Overrides()
    monitoring: Customization = Customization()
    """Taken literally, with no templating."""
    retention: Annotated[str, schema(pattern="^[1-9][0-9]{0,3}[hdw]$")] = "1h"
    """How long Prometheus keeps samples, such as 12h or 15d."""
    volume_claim: VolumeClaim | None = None
    """Keeps the samples on a volume, so that they outlive the Pod."""
    remote_write: tuple[RemoteWrite, ...] = ()


class ClusterMonitorStatus(Model):
    observed_generation: int = 0
    conditions: Conditions = ()


class ClusterMonitor(Object):
    """A Prometheus and a kube-state-metrics for any cluster that has a kubeconfig Secret."""

    resource = Resource(
        "monitoring.watchbill.dev/v1alpha1",
        "ClusterMonitor",
        "clustermonitors",
        columns=[
            Column(RECONCILED, f'.status.conditions[?(@.type=="{RECONCILED}")].status'),
            Column("Reason", f'.status.conditions[?(@.type=="{RECONCILED}")].reason'),
            Column(READY, f'.status.conditions[?(@.type=="{READY}")].status'),
            Column("Age", ".metadata.creationTimestamp", "date"),
        ],
    )
    spec: ClusterMonitorSpec
    status: ClusterMonitorStatus = ClusterMonitorStatus()

    rules = (rule(f"self.metadata.name.matches('{NAME_PATTERN}')", NAME_RULE),)
