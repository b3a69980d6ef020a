"""Finds a running vsphere-capacity-manager. It has no election to keep it out of our way."""

from k8score import Client, Key, Object
from k8score.builtin import Deployment, Pod, PodSpec

_ORIGINAL = "vsphere-capacity-manager"


def _is_original(obj: Object, spec: PodSpec) -> bool:
    # The chart's templates/takeover.yaml makes the same test.
    if obj.metadata.labels.get("app.kubernetes.io/part-of") == "watchbill":
        return False
    return any(
        _ORIGINAL in text for text in (obj.metadata.name, *(c.image for c in spec.containers))
    )


async def original_running(client: Client, release: Key | None = None) -> str | None:
    """What to do first, if it runs. Only with `release` does it list all the cluster's Pods."""
    danger = "and beside it this service would double-book networks"
    found = [it for it in await client.list(Deployment) if _is_original(it, it.spec.template.spec)]
    for deployment in found:
        if deployment.spec.replicas != 0:
            namespace, name = deployment.key
            return (
                f"the original controller still runs as {deployment.key}, {danger}. "
                f"Stop it first: kubectl -n {namespace} scale deployment {name} --replicas=0"
            )
    running = "status.phase!=Succeeded,status.phase!=Failed"
    for namespace in {""} if release else {it.metadata.namespace for it in found}:
        for pod in await client.list(Pod, namespace, fields=running):
            if _is_original(pod, pod.spec):
                return f"the original's Pod {pod.key} still runs, {danger}. Wait until it is gone"
    return None
