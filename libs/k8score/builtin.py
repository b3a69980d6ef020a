"""Kubernetes' own common kinds: where they are served, and ready-made types for some.

The types have the fields that controllers commonly read and write. What they leave out is kept
on the server, because the client has no PUT. Subclass one to add a field. To cache many thousands
of objects, declare a smaller type of your own: `resource = builtin.POD`.
"""

from datetime import datetime
from typing import Any

from msgspec import field

from k8score.models import Model
from k8score.objects import Object, ObjectMeta, Resource
from k8score.selectors import Selector

CONFIG_MAP = Resource("v1", "ConfigMap", "configmaps")
CRON_JOB = Resource("batch/v1", "CronJob", "cronjobs")
CUSTOM_RESOURCE_DEFINITION = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False
)
DEPLOYMENT = Resource("apps/v1", "Deployment", "deployments")
EVENT = Resource("v1", "Event", "events")
JOB = Resource("batch/v1", "Job", "jobs")
LEASE = Resource("coordination.k8s.io/v1", "Lease", "leases")
NAMESPACE = Resource("v1", "Namespace", "namespaces", namespaced=False)
NODE = Resource("v1", "Node", "nodes", namespaced=False)
PERSISTENT_VOLUME_CLAIM = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
POD = Resource("v1", "Pod", "pods")
SECRET = Resource("v1", "Secret", "secrets")
SERVICE = Resource("v1", "Service", "services")
SERVICE_ACCOUNT = Resource("v1", "ServiceAccount", "serviceaccounts")
STATEFUL_SET = Resource("apps/v1", "StatefulSet", "statefulsets")


class BuiltinCondition(Model):
    """A condition of a built-in kind. It has no times, so a heartbeat does not change it."""

    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class ConfigMap(Object):
    """A ConfigMap. The values of `binary_data` are the decoded bytes."""

    resource = CONFIG_MAP
    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}


class Secret(Object):
    """A Secret. The values of `data` are the decoded bytes, and `repr` leaves them out."""

    resource = SECRET
    type: str = ""
    data: dict[str, bytes] = {}

    def __repr__(self) -> str:
        return f"<Secret {self.key}>"


class ServicePort(Model):
    """One port of a Service."""

    port: int
    name: str = ""
    protocol: str = ""
    target_port: int | str | None = None


class ServiceSpec(Model):
    """The spec of a Service."""

    type: str = ""
    cluster_ip: str = field(default="", name="clusterIP")
    selector: dict[str, str] = {}
    ports: tuple[ServicePort, ...] = ()


class Service(Object):
    """A Service."""

    resource = SERVICE
    spec: ServiceSpec = ServiceSpec()


class Container(Model):
    """One container. The fields that are dicts keep Kubernetes' own spelling."""

    name: str
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[dict[str, Any], ...] = ()
    ports: tuple[dict[str, Any], ...] = ()
    resources: dict[str, Any] = {}
    volume_mounts: tuple[dict[str, Any], ...] = ()
    readiness_probe: dict[str, Any] | None = None
    liveness_probe: dict[str, Any] | None = None
    security_context: dict[str, Any] | None = None


class PodSpec(Model):
    """The spec of a Pod, or of a Pod template."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    volumes: tuple[dict[str, Any], ...] = ()
    node_name: str = ""
    node_selector: dict[str, str] = {}
    tolerations: tuple[dict[str, Any], ...] = ()
    restart_policy: str = ""
    service_account_name: str = ""
    security_context: dict[str, Any] | None = None


class PodStatus(Model):
    """The status of a Pod."""

    phase: str = ""
    message: str = ""
    pod_ip: str = field(default="", name="podIP")
    conditions: tuple[BuiltinCondition, ...] = ()


class Pod(Object):
    """A Pod."""

    resource = POD
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class PodTemplate(Model):
    """What a workload makes its Pods from."""

    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()


class Taint(Model):
    """A taint of a Node."""

    key: str
    effect: str = ""
    value: str = ""
    time_added: datetime | None = None


class NodeSpec(Model):
    """The spec of a Node."""

    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Model):
    """The status of a Node."""

    conditions: tuple[BuiltinCondition, ...] = ()


class Node(Object):
    """A Node."""

    resource = NODE
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class DeploymentSpec(Model):
    """The spec of a Deployment. Leave `replicas` out if an autoscaler sets it."""

    replicas: int | None = None
    selector: Selector = Selector()
    template: PodTemplate = PodTemplate()


class DeploymentStatus(Model):
    """The status of a Deployment."""

    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    conditions: tuple[BuiltinCondition, ...] = ()


class Deployment(Object):
    """A Deployment."""

    resource = DEPLOYMENT
    spec: DeploymentSpec = DeploymentSpec()
    status: DeploymentStatus = DeploymentStatus()


class JobSpec(Model):
    """The spec of a Job."""

    template: PodTemplate = PodTemplate()
    backoff_limit: int | None = None
    active_deadline_seconds: int | None = None
    ttl_seconds_after_finished: int | None = None
    suspend: bool | None = None


class JobStatus(Model):
    """The status of a Job."""

    active: int = 0
    succeeded: int = 0
    failed: int = 0
    conditions: tuple[BuiltinCondition, ...] = ()


class Job(Object):
    """A Job."""

    resource = JOB
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()


class LeaseSpec(Model):
    """The spec of a Lease. `renew_time` stays text, because only its changes matter."""

    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: str | None = None
    lease_transitions: int = 0


class Lease(Object):
    """A Lease of coordination.k8s.io."""

    resource = LEASE
    spec: LeaseSpec = LeaseSpec()
