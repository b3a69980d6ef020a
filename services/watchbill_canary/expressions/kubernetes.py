"""The `k8s` group of extension functions."""

from watchbill_canary.object_health import Object, health

_NOISE = ("managedFields", "resourceVersion", "uid", "generation", "creationTimestamp", "selfLink")
_GENERATED_LABELS = ("pod-template-hash", "controller-revision-hash", "pod-template-generation")


def _bare(resource: Object) -> Object:
    return dict(resource.get("Object", resource))


def get_health(resource: Object) -> Object:
    return health(resource).as_dict()


def get_status(resource: Object) -> str:
    found = health(resource)
    return ": ".join(filter(None, (found.status, found.message)))


def labels(resource: Object) -> Object:
    metadata = _bare(resource).get("metadata", {})
    kept = {k: v for k, v in metadata.get("labels", {}).items() if k not in _GENERATED_LABELS}
    return kept | ({"namespace": metadata["namespace"]} if "namespace" in metadata else {})


def neat(resource: Object) -> Object:
    kept = {k: v for k, v in _bare(resource).items() if k not in ("status", "healthStatus")}
    kept["metadata"] = {k: v for k, v in kept.get("metadata", {}).items() if k not in _NOISE}
    return kept


def _quantity(text: str | float) -> float:
    from k8score import parse_quantity

    return float(parse_quantity(str(text))) if text else 0


def millicores(quantity: str | float) -> int:
    return round(_quantity(quantity) * 1000)


def memory_bytes(quantity: str | float) -> int:
    return round(_quantity(quantity))


def _capacity(amounts: list[Object]) -> list[Object]:
    cpu = sum(millicores(amount.get("cpu", 0)) for amount in amounts)
    memory = sum(memory_bytes(amount.get("memory", 0)) for amount in amounts)
    return [
        {"name": "cpu", "max": cpu, "unit": "millicores", "headline": True},
        {"name": "memory", "max": memory, "unit": "bytes", "headline": True},
    ]


def pod_properties(resource: Object) -> list[Object]:
    pod = _bare(resource)
    containers, metadata = pod["spec"]["containers"], pod["metadata"]
    return [
        {"name": "image", "text": containers[0].get("image", "")},
        *_capacity([container.get("resources", {}).get("limits", {}) for container in containers]),
        {"name": "node", "text": pod["spec"].get("nodeName", "")},
        {"name": "created_at", "text": metadata.get("creationTimestamp", "")},
        {"name": "namespace", "text": metadata.get("namespace", "")},
    ]


def node_properties(resource: Object) -> list[Object]:
    node = _bare(resource)
    allocatable = node.get("status", {}).get("allocatable", {})
    storage = memory_bytes(allocatable.get("ephemeral-storage", 0))
    zone = node["metadata"].get("labels", {}).get("topology.kubernetes.io/zone", "")
    return [
        *_capacity([allocatable]),
        {"name": "ephemeral-storage", "max": storage, "unit": "bytes", "headline": True},
        {"name": "zone", "text": zone},
    ]
