"""The little that we keep of a Node. Heartbeat times are left out, so a heartbeat is no change."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache

from msgspec import field
from msgspec.structs import force_setattr, replace

from k8score import Model, Object, builtin
from watchbill_nodes.api.node_template import MEMBER_LABEL, SPARE_TAINT, Taint


@lru_cache(maxsize=2048)
def _shared(text: str) -> str:
    """One copy of a text that thousands of Nodes have. Unlike sys.intern, this is bounded."""
    return text


class NodeSpec(Model):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class NodeCondition(Model, gc=False):
    type: str = ""
    status: str = ""
    last_transition_time: datetime | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "type", _shared(self.type))
        force_setattr(self, "status", _shared(self.status))


class NodeInfo(Model, gc=False):
    system_uuid: str = field(default="", name="systemUUID")


class NodeStatus(Model):
    conditions: tuple[NodeCondition, ...] = ()
    node_info: NodeInfo = NodeInfo()


class Node(Object):
    resource = builtin.NODE
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    def __post_init__(self) -> None:
        metadata = replace(
            self.metadata,
            labels={_shared(k): _shared(v) for k, v in self.metadata.labels.items()},
            annotations={_shared(k): v for k, v in self.metadata.annotations.items()},
        )
        force_setattr(self, "metadata", metadata)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def member_of(self) -> str | None:
        return self.metadata.labels.get(MEMBER_LABEL)

    @property
    def tainted_spare(self) -> bool:
        for taint in self.spec.taints:  # noqa: SIM110 (any() takes twice as long, for every Node)
            if taint.key == SPARE_TAINT:
                return True
        return False

    @property
    def unfit(self) -> str:
        """Why no role should take this Node, if so. One that reports no conditions is fit."""
        if self.deleting:
            return "terminating"
        if self.spec.unschedulable:
            return "cordoned"
        return "not ready" if self.reports_not_ready else ""

    @property
    def is_ready(self) -> bool:
        return self._readiness() == "True"

    @property
    def reports_not_ready(self) -> bool:
        return self._readiness() not in (None, "True")

    def _readiness(self) -> str | None:
        for condition in self.status.conditions:
            if condition.type == "Ready":
                return condition.status
        return None

    def edited(
        self,
        *,
        labels: Mapping[str, str | None] | None = None,
        annotations: Mapping[str, str | None] | None = None,
        taints: Sequence[Taint] | None = None,
        cordoned: bool | None = None,
    ) -> "Node":
        """A copy. Labels and annotations are merged in, and None removes one."""
        metadata = replace(
            self.metadata,
            labels=_merged(self.metadata.labels, labels),
            annotations=_merged(self.metadata.annotations, annotations),
        )
        spec = replace(
            self.spec,
            taints=self.spec.taints if taints is None else tuple(taints),
            unschedulable=self.spec.unschedulable if cordoned is None else cordoned,
        )
        return replace(self, metadata=metadata, spec=spec)


def _merged(old: dict[str, str], new: Mapping[str, str | None] | None) -> dict[str, str]:
    return {k: v for k, v in {**old, **new}.items() if v is not None} if new else old


def node_changed(old: Node, new: Node) -> bool:
    """False for a heartbeat, and for taints or conditions that only changed places."""
    return _essence(old) != _essence(new)


def _essence(node: Node) -> tuple[object, ...]:
    return (
        node.metadata.labels,
        node.metadata.annotations,
        node.deleting,
        node.spec.unschedulable,
        set(node.spec.taints),
        set(node.status.conditions),
    )
