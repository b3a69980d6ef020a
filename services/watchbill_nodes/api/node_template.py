"""NodeTemplates, as nyallocator defined them, and our additions."""

from datetime import datetime
from typing import Annotated

from msgspec import field

from k8score import Column, Conditions, Model, Object, Resource, Selector, schema
from k8score.crds import rule
from k8score.objects import Scale

FINALIZER = "nyallocator.cybozu.io/finalizer"

SPARE_TAINT = "node.cybozu.io/spare"
ROLE_PREFIX = "node-role.kubernetes.io/"
SPARE_LABEL = ROLE_PREFIX + "spare"
MEMBER_LABEL = "nyallocator.cybozu.io/node-template"
OUT_LABEL = "nyallocator.cybozu.io/out-of-management"
OUT_ROLE_LABEL = ROLE_PREFIX + "out-of-management"
NEVER_ON_MEMBERS = (SPARE_LABEL, OUT_LABEL, OUT_ROLE_LABEL)
ZONE_LABEL = "topology.kubernetes.io/zone"
QUORUM_LABELS = ((ROLE_PREFIX + "control-plane", ROLE_PREFIX + "master"), (ROLE_PREFIX + "etcd",))
"""The Nodes with any label of one group hold a quorum together."""

# Our annotations on Nodes.
APPLIED = "watchbill.dev/applied"
EPOCH = "watchbill.dev/epoch"
RELEASING = "watchbill.dev/releasing"
REPLACES = "watchbill.dev/replaces"
REPLACED = "watchbill.dev/replaced"
REPAIR = "watchbill.dev/repair"
"""The annotation holds the repair, and the label of the same name its step."""
REPAIRS = "watchbill.dev/repairs"
MOVED = "watchbill.dev/moved"
RETIRE = "watchbill.dev/retire"
ALREADY_CORDONED = "watchbill.dev/already-cordoned"
"""Any cordon on this Node is somebody else's, so it stays when we are done."""
BOOKKEEPING = frozenset(
    {
        APPLIED,
        EPOCH,
        RELEASING,
        REPLACES,
        REPLACED,
        REPAIR,
        REPAIRS,
        MOVED,
        RETIRE,
        ALREADY_CORDONED,
    }
)
# Ours on a NodeTemplate.
MOVE = "watchbill.dev/move"

# What operators set on Nodes.
EXEMPT_UNTIL = "watchbill.dev/exempt-until"
BMC_ADDRESS = "watchbill.dev/redfish-address"
SERIAL_LABEL = "node-restriction.kubernetes.io/serial-number"
"""A kubelet cannot set a label with this prefix."""

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"

UNMANAGED_PODS, EMPTY_DIR = "UnmanagedPods", "EmptyDir"
HOST_PATH, LOCAL_VOLUMES = "HostPath", "LocalVolumes"
LOSSES = (UNMANAGED_PODS, EMPTY_DIR, HOST_PATH, LOCAL_VOLUMES)

_Duration = Annotated[str, schema(maxLength=64, pattern=r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$")]


class Taint(Model, gc=False):
    key: str
    effect: str
    value: str = ""
    time_added: Annotated[str, schema(format="date-time")] | None = None

    @property
    def id(self) -> str:
        """A Node may have a key once for each effect."""
        return f"{self.key}:{self.effect}"


class TemplateMetadata(Model):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class TemplateSpec(Model):
    taints: tuple[Taint, ...] = ()


class Template(Model):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: TemplateSpec = TemplateSpec()


class Symptom(Model):
    type: Annotated[str, schema(minLength=1)]
    """A Node condition, such as Ready or StorageProbeFailed."""
    status: Annotated[str, schema(enum=["True", "False", "Unknown"])]
    lasting: _Duration = field(default="5m", name="for")
    """How long the condition must have had this status. The default is 5m."""


class TemplateReference(Model):
    api_version: Annotated[str, schema(pattern=r"^[a-z0-9.-]+/[a-z0-9]+$")]
    kind: Annotated[str, schema(pattern=r"^[A-Za-z0-9]+Template$")]
    name: Annotated[str, schema(minLength=1)]
    namespace: str = ""


class Redfish(Model):
    """It has no fields: the address is on the Node, and the credentials are the service's."""


class Method(Model):
    redfish: Redfish | None = None
    """Switch the machine off and on again through its management controller."""
    template: TemplateReference | None = None
    """Create an object from this remediation template, for a remediator to act on."""
    timeout: _Duration = "15m"
    """How long the Node may take to become healthy by this method. The default is 15m."""

    rules = (rule("has(self.redfish) != has(self.template)", "needs one of redfish and template"),)


class RepairPolicy(Model):
    ways: Annotated[tuple[Method, ...], schema(minItems=1, maxItems=8)]
    """The methods of repair. They are tried in this order."""
    drain_timeout: _Duration = "10m"
    """How long its Pods get to leave. The default is 10m."""
    probation: _Duration = "10m"
    """How long it must be Ready and have none of the conditions. The default is 10m."""
    max_rounds: Annotated[int, schema(minimum=1)] = 3
    """A Node that falls ill again after this many repairs in 30 days is quarantined. Default 3."""
    in_place: bool = False
    """With no spare left, repair the member without replacing it."""
    dry_run: bool = False
    """Only say what would be done, and check each member's management controller."""


class Remediation(Model):
    conditions: Annotated[tuple[Symptom, ...], schema(minItems=1, maxItems=32)]
    """A member that matches any of these is unhealthy, and a spare that does is passed over."""
    max_unhealthy: Annotated[
        int | str,
        rule(
            "type(self) == int ? self >= 0 : self.matches('^(100|[0-9]{1,2})%$')",
            "must be a number, or a percentage such as 20%",
        ),
    ] = 1
    """With more unhealthy members than this number or percentage, none is replaced. Default 1."""
    min_interval: _Duration = "10m"
    """The least time between two replacements. The default is 10m."""
    paused: bool = False
    """Replace nobody, and begin no step of a repair."""
    repair: RepairPolicy | None = None
    """Drain and repair a replaced Node, and return it to the spares. Off unless set."""


class NodeTemplateSpec(Model):
    nodes: Annotated[int, schema(minimum=1)]
    """How many members the role needs. Without scaleDown it may have more."""
    selector: Annotated[Selector, schema(map_type="atomic")]
    """The Nodes that may be members."""
    priority: Annotated[int, schema(default=1)] = 1
    """Higher is served first."""
    dry_run: bool = False
    """Write to no Node, and show the changes in status.plan."""
    paused: bool = False
    """Change no Node of this role, not even when the template is deleted."""
    template: Template = Template()
    """What every member is given."""
    topology_key: str = ZONE_LABEL
    """The label over whose values members are spread. The default is the zone label."""
    scale_down: bool = False
    """Drain surplus members and return them to the spares."""
    allow_loss: tuple[Annotated[str, schema(enum=list(LOSSES))], ...] = ()
    """What a drain may lose: UnmanagedPods, EmptyDir, HostPath or LocalVolumes."""
    prune: bool = False
    """Remove the labels, annotations and taints that this template set and no longer names."""
    remediation: Remediation | None = None
    """Replace members that stay unhealthy."""


class ReconcileInfo(Model):
    observed_generation: int = 0


class PlannedChange(Model):
    node: str
    action: str
    why: str
    diff: tuple[str, ...] = ()


class NodeTemplateStatus(Model):
    current_nodes: int
    """Members that match the selector, whatever their health."""
    reconcile_info: ReconcileInfo
    ready_nodes: int | None = None
    """Those of them that are Ready."""
    last_replacement_time: datetime | None = None
    """When an unhealthy member was last replaced. minInterval counts from it."""
    outage_end_time: datetime | None = None
    """When the last outage ended. A member that is still unhealthy gets its time from then."""
    conditions: Conditions = ()
    plan: tuple[PlannedChange, ...] = ()
    """In a dry run, the first 100 changes that would be made."""


def _condition(type: str, part: str) -> str:
    return f'.status.conditions[?(@.type=="{type}")].{part}'


class NodeTemplate(Object):
    """A role, and how many spare Nodes are to be given it."""

    resource = Resource(
        "nyallocator.cybozu.io/v1",
        "NodeTemplate",
        "nodetemplates",
        namespaced=False,
        columns=[
            Column("current", ".status.currentNodes", "integer"),
            Column("desired", ".spec.nodes", "integer"),
            Column("sufficient", _condition("Sufficient", "status")),
            Column("reason", _condition("Sufficient", "reason")),
            Column("ready", ".status.readyNodes", "integer"),
            Column("health", _condition("MembersHealthy", "reason")),
            Column("scale-down", _condition("ScaledDown", "reason")),
            Column("priority", ".spec.priority", "integer", wide=True),
        ],
        scale=Scale(".spec.nodes", ".status.currentNodes"),
    )
    spec: NodeTemplateSpec
    status: NodeTemplateStatus | None = None
