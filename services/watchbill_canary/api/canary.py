"""The resources of `canaries.flanksource.com/v1`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import field

from k8score import Column, Model, Object, Resource, Scale, schema
from watchbill_canary.api.topology import TopologySpec, TopologyStatus
from watchbill_canary.checks import CHECK_TYPES
from watchbill_canary.probe.fields import KeyRef, Open, Retries

API_VERSION = "canaries.flanksource.com/v1"
FINALIZER = "canary.canaries.flanksource.com"
TOPOLOGY_FINALIZER = "topology.canaries.flanksource.com"
NEXT_RUNTIME = "next-runtime"


class OptionalKeyRef(KeyRef):
    optional: bool = False


class FieldRef(Model):
    api_version: str = ""
    field_path: str = ""


class Variable(Model):
    value: str = ""
    secret_key_ref: OptionalKeyRef | None = None
    config_map_key_ref: OptionalKeyRef | None = None
    field_ref: FieldRef | None = None


class _Settings(Model):
    schedule: str = ""
    """Five cron fields, @every DURATION, @hourly and the like, or @never."""
    interval: int = 0
    """Seconds between runs, if there is no schedule."""
    replicas: Annotated[int, schema(default=1)] = 1
    """0 pauses the Canary."""
    retries: Retries | None = None
    """Defaults for every check."""
    severity: str = ""
    owner: str = ""
    icon: str = ""
    result_mode: str = ""
    """junit folds all results into one."""
    env: dict[str, Variable] | None = None
    """Variables for templated fields and scripts."""
    agent_selector: tuple[str, ...] = ()
    """Needs Mission Control, so a Canary that sets it is Invalid."""


if TYPE_CHECKING:
    CanarySpec = _Settings
else:
    # One field for each row of the table of check types.
    _TYPES = {
        key: kind.spec | None if kind.single else tuple[kind.spec, ...]
        for key, kind in CHECK_TYPES.items()
    }
    _DEFAULTS = {key: None if kind.single else () for key, kind in CHECK_TYPES.items()}
    _BODY = {"__module__": __name__, "__annotations__": _TYPES, **_DEFAULTS}
    CanarySpec = type(Model)("CanarySpec", (_Settings,), _BODY)


class CheckStatus(Model):
    uptime1h: str = ""
    latency1h: str = ""
    last_check: datetime | None = None
    last_transitioned_time: datetime | None = None
    message: str = ""
    error_message: str = ""


class CanaryStatus(Model):
    status: str = ""
    """Passed, Failed or Invalid: the worst result of the last run."""
    message: str = ""
    error_message: str = ""
    last_check: datetime | None = None
    """Up to a minute old while nothing else changes."""
    last_transitioned_time: datetime | None = None
    uptime1h: str = ""
    latency1h: str = ""
    """The largest 95th percentile of any check."""
    checks: dict[str, str] = {}
    """Check ids by name."""
    check_status: dict[str, CheckStatus] = {}
    """By check id."""
    observed_generation: int = 0
    replicas: int | None = None
    selector: str = ""
    persisted_id: str = field(default="", name="persistedID")


class Canary(Object):
    """Checks that run on a schedule."""

    resource: ClassVar[Resource] = Resource(
        API_VERSION,
        "Canary",
        "canaries",
        scale=Scale(".spec.replicas", ".status.replicas"),
        columns=(
            Column("Replicas", ".spec.replicas", "integer", wide=True),
            Column("Schedule", ".spec.schedule"),
            Column("Status", ".status.status"),
            Column("Last Check", ".status.lastCheck", "date"),
            Column("Uptime 1H", ".status.uptime1h"),
            Column("Latency 1H", ".status.latency1h"),
            Column("Last Transitioned", ".status.lastTransitionedTime", "date"),
            Column("Message", ".status.message", wide=True),
            Column("Error", ".status.errorMessage", wide=True),
        ),
    )
    spec: CanarySpec = CanarySpec()
    status: CanaryStatus | None = None

    @property
    def paused(self) -> bool:
        return self.spec.replicas == 0 or self.annotated("suspend")

    def webhook_names(self) -> list[str]:
        hook = getattr(self.spec, "webhook", None)
        return [hook.name] if hook else []

    def annotated(self, name: str) -> bool:
        return self.metadata.annotations.get(name) == "true"


class Topology(Object):
    """A tree of components. It is built on a schedule, and served by /api/topology."""

    resource: ClassVar[Resource] = Resource(
        API_VERSION,
        "Topology",
        "topologies",
        columns=(
            Column("Status", ".status.status"),
            Column("Components", ".status.components", "integer"),
            Column("Error", ".status.errorMessage"),
        ),
    )
    spec: TopologySpec = TopologySpec()
    status: TopologyStatus | None = None


class Component(Object):
    """Stored for other tools. Nothing reconciles it."""

    resource: ClassVar[Resource] = Resource(API_VERSION, "Component", "components")
    spec: Open = {}
    status: Open = {}


KINDS = (Canary, Topology, Component)
