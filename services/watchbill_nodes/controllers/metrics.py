"""The original's metrics under their names, and ours under `watchbill_nodes_`."""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import Counter, Metric

from k8score import Cache, Gauges
from watchbill_nodes.api.node_template import NodeTemplate
from watchbill_nodes.decisions import status
from watchbill_nodes.decisions.changes import Action
from watchbill_nodes.decisions.status import RoleStatus

CHANGES = Counter("watchbill_nodes_changes", "Writes to Nodes", ["action"], registry=None)
for _action in Action:
    CHANGES.labels(_action)

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_GAUGES = {
    "nyallocator_current_nodes": "Members that match the selector",
    "nyallocator_desired_nodes": "spec.nodes",
    "nyallocator_spare_nodes": "Spares that the template could take",
    "nyallocator_sufficient_nodes": "1 if the template has enough members",
    "nyallocator_reconcile_success": "1 unless the template is faulty or a write fails",
    "nyallocator_annotations": "1 for each annotation of the template",
    "watchbill_nodes_members": "Members by the value of the template's topology key",
    "watchbill_nodes_missing": "Members that the template lacks, and why",
    "watchbill_nodes_releasing": "Surplus members that are being drained",
    "watchbill_nodes_eviction_blocked": "1 while an eviction is refused",
    "watchbill_nodes_unhealthy": "Members that match spec.remediation, and what becomes of them",
    "watchbill_nodes_last_replacement_timestamp_seconds": "When a member was last replaced",
    "watchbill_nodes_spares": "Spares by state",
}


def collect(
    templates: Cache[NodeTemplate], statuses: Iterable[RoleStatus], spares: Mapping[str, int]
) -> Iterator[Metric]:
    """`spares` are counted by why they are unfit."""
    gauges = Gauges(_GAUGES)
    for found in statuses:
        template = templates.get(found.part.role.template.key)
        if template and not template.deleting:
            _add_template(gauges, template, found)
    for unfit in ("", "cordoned", "not ready", "terminating"):
        gauges.set("watchbill_nodes_spares", spares.get(unfit, 0), state=unfit or "available")
    yield from gauges
    yield from CHANGES.collect()


def _add_template(gauges: Gauges, template: NodeTemplate, found: RoleStatus) -> None:
    def add(name: str, number: float, /, **labels: str) -> None:
        gauges.set(name, number, nodetemplate=template.metadata.name, **labels)

    part, conditions = found
    desired, sufficient = part.role.spec.nodes, conditions[status.SUFFICIENT]
    add("nyallocator_current_nodes", part.current)
    add("nyallocator_desired_nodes", desired)
    add("nyallocator_spare_nodes", part.spares)
    add("nyallocator_sufficient_nodes", sufficient.status == "True")
    add("nyallocator_reconcile_success", conditions[status.SUCCESS].status == "True")
    for key, value in template.metadata.annotations.items():
        if key != _LAST_APPLIED:
            add("nyallocator_annotations", 1, key=key, value=value)
    for zone, count in part.zones.items():
        add("watchbill_nodes_members", count, zone=zone)
    if part.current < desired:
        add("watchbill_nodes_missing", desired - part.current, reason=sufficient.reason)
    if scaled := conditions.get(status.SCALED_DOWN):
        add("watchbill_nodes_releasing", len(part.releasing) if part.acts else 0)
        add("watchbill_nodes_eviction_blocked", scaled.reason == status.BLOCKED)
    if healthy := conditions.get(status.MEMBERS_HEALTHY):
        add("watchbill_nodes_unhealthy", len(part.unhealthy), reason=healthy.reason)
    if last := part.last_replacement:
        add("watchbill_nodes_last_replacement_timestamp_seconds", last.timestamp())
