"""The PieProbe resource: pie's fields, and our optional ones."""

from datetime import datetime
from typing import Annotated

from k8score import Column, Conditions, Model, Object, Resource, rule, schema

HEALTHY, READY = "Healthy", "Ready"
NODE_CONDITION = "StorageProbeFailed"

POD_FINALIZER = "pie.topolvm.io/pod"
NODE_FINALIZER = "pie.topolvm.io/node"
CLASS_FINALIZER = "pie.topolvm.io/storage-class"

PROBE_LABEL, NODE_LABEL, CLASS_LABEL = "pie-probe", "node", "storage-class"
PREFIX = "storage.watchbill.dev/"

_NUMBER = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
_DURATION = rf"^\+?(0|({_NUMBER}(ns|us|µs|μs|ms|s|m|h))+)$"
_QUANTITY = rf"^[-+]?{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][-+]?{_NUMBER})?$"
_IMMUTABLE = rule("self == oldSelf", "is immutable")

Quantity = Annotated[int | str, schema(pattern=_QUANTITY)]


class NodeRequirement(Model):
    key: str
    operator: str
    """In, NotIn, Exists, DoesNotExist, Gt or Lt."""
    values: tuple[str, ...] = ()


class NodeSelectorTerm(Model):
    """Every requirement must match. A term without any matches nothing."""

    match_expressions: tuple[NodeRequirement, ...] = ()
    match_fields: tuple[NodeRequirement, ...] = ()


class NodeSelector(Model):
    node_selector_terms: tuple[NodeSelectorTerm, ...]
    """A Node is selected if any term matches."""


class ResourceClaim(Model):
    name: str
    request: str = ""


class Resources(Model):
    limits: dict[str, Quantity] = {}
    requests: dict[str, Quantity] = {}
    claims: tuple[ResourceClaim, ...] = ()


class Toleration(Model):
    key: str = ""
    operator: Annotated[str, schema(enum=["", "Equal", "Exists"])] = ""
    value: str = ""
    effect: Annotated[str, schema(enum=["", "NoSchedule", "PreferNoSchedule", "NoExecute"])] = ""
    toleration_seconds: int | None = None


class SecretName(Model):
    name: str


class NodeConditionPolicy(Model):
    failure_threshold: Annotated[int, schema(minimum=1, default=3)] = 3
    """How many mount probes in a row must fail."""


class PieProbeSpec(Model):
    monitoring_storage_class: Annotated[str, _IMMUTABLE]
    """The StorageClass to probe."""
    node_selector: NodeSelector
    """The Nodes to probe it from."""
    probe_period: Annotated[int, schema(minimum=1, maximum=59, default=1)] = 1
    """Minutes between probes."""
    probe_threshold: Annotated[str, schema(default="1m", pattern=_DURATION, maxLength=64)] = "1m"
    """A probe Pod that takes this long to start is late. At most the period; zero means 1m."""
    pvc_capacity: Annotated[Quantity, schema(default="100Mi"), _IMMUTABLE] = "100Mi"
    """The size of each volume."""
    disable_provision_probe: Annotated[bool, schema(default=False), _IMMUTABLE] = False
    """Do not provision a new volume each period."""
    disable_mount_probes: Annotated[bool, schema(default=False), _IMMUTABLE] = False
    """Do not keep, mount and test a volume on each Node."""
    resources: Resources = Resources()
    """For the probe containers."""
    tolerations: tuple[Toleration, ...] = ()
    """For the probe Pods. A Node with a taint that they do not tolerate is not probed."""
    image_pull_secrets: tuple[SecretName, ...] = ()
    """For the probe Pods."""
    suspend: bool = False
    """Start no probes, and keep the volumes."""
    node_condition: NodeConditionPolicy | None = None
    """Publish the condition StorageProbeFailed on Nodes whose mount probe keeps failing."""

    rules = (
        rule(
            "duration(self.probeThreshold).getSeconds() <= self.probePeriod * 60",
            "must not be longer than probePeriod",
            fieldPath=".probeThreshold",
        ),
    )


class Failure(Model):
    node: str = ""
    """Empty for the provision probe."""
    stage: str = ""
    """schedule, provision, mount (which includes attaching), start, io or integrity."""
    message: str = ""
    since: datetime | None = None


class Skip(Model):
    node: str = ""
    reason: str = ""


class PieProbeStatus(Model):
    """The counts are of probes: one for each Node, and the provision probe."""

    observed_generation: int | None = None
    conditions: Conditions = ()
    """Ready says that the probes are set up, and Healthy that none fails."""
    last_probe_time: datetime | None = None
    """When a result last arrived, to within 20 seconds."""
    passing: int | None = None
    failing: int | None = None
    pending: int | None = None
    """Those without a recent result."""
    not_probed: int | None = None
    failures: tuple[Failure, ...] = ()
    """The first 20 that fail, by name."""
    skipped: tuple[Skip, ...] = ()
    """The first 20 that are not probed, by name."""


def _condition(type: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{type}")].{field}'


class PieProbe(Object):
    """Probes one StorageClass from a set of Nodes."""

    resource = Resource(
        "pie.topolvm.io/v1alpha1",
        "PieProbe",
        "pieprobes",
        columns=(
            Column("Class", ".spec.monitoringStorageClass"),
            Column("Ready", _condition(READY, "status")),
            Column("Healthy", _condition(HEALTHY, "status")),
            Column("Reason", _condition(HEALTHY, "reason")),
            Column("Passing", ".status.passing", "integer"),
            Column("Failing", ".status.failing", "integer"),
            Column("Last probe", ".status.lastProbeTime", "date"),
            Column("Age", ".metadata.creationTimestamp", "date"),
            Column("Message", _condition(HEALTHY, "message"), wide=True),
        ),
    )
    spec: PieProbeSpec | None = None
    status: PieProbeStatus = PieProbeStatus()
