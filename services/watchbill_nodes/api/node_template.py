"""NodeTemplates, as nyallocator defined them, and our additions."""

from typing import Annotated

from msgspec import field

from k8score import Column, Conditions, Model, Object, Resource, Scale, Selector, rule, schema

FINALIZER = "nyallocator.cybozu.io/finalizer"

SPARE_TAINT = "node.cybozu.io/spare"
ROLE_PREFIX = "node-role.kubernetes.io/"
SPARE_LABEL = ROLE_PREFIX + "spare"
MEMBER_LABEL = "nyallocator.cybozu.io/node-template"
OUT_LABEL = "nyallocator.cybozu.io/out-of-management"
OUT_ROLE_LABEL = ROLE_PREFIX + "out-of-management"
ZONE_LABEL = "topology.kubernetes.io/zone"

# Our annotations on Nodes.
APPLIED = "watchbill.dev/applied"
EPOCH = "watchbill.dev/epoch"
RELEASING = "watchbill.dev/releasing"
REPLACES = "watchbill.dev/replaces"
REPLACED = "watchbill.dev/replaced"
BOOKKEEPING = frozenset({APPLIED, EPOCH, RELEASING, REPLACES, REPLACED})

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


class NodeTemplateSpec(Model):
    nodes: Annotated[int, schema(minimum=1)]
    """How many members the role needs. Without scaleDown it may have more."""
    selector: Annotated[Selector, schema(map_type="atomic")]
    """The Nodes that may be members."""
    priority: Annotated[int, schema(default=1)] = 1
    """Higher is served first."""
    dry_run: bool = False
    """Write to no Node, and show the changes in status.plan."""
    template: Template = Template()
    """What every member is given."""
    topology_key: str = ZONE_LABEL
    """The label over whose values members are spread. The default is the zone label."""
    scale_down: bool = False
    """Drain surplus members and return them to the spares."""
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
            Column("health", _condition("MembersHealthy", "reason")),
            Column("scale-down", _condition("ScaledDown", "reason")),
            Column("priority", ".spec.priority", "integer", wide=True),
        ],
        scale=Scale(".spec.nodes", ".status.currentNodes"),
    )
    spec: NodeTemplateSpec
    status: NodeTemplateStatus | None = None
