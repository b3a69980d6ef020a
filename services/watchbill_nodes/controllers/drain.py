"""Empties the Nodes that leave a role, through the Eviction API so that budgets hold."""

import asyncio
from collections.abc import Callable, Iterable

from k8score import ApiError, Conflict, Key, Manager, NotFound, now
from k8score.builtin import Pod
from watchbill_nodes.api.node import Node

_POLL_SECONDS = 2
_EVICTION_SECONDS = 5  # the client would sit out every Retry-After, and nobody would learn why


def must_leave(pod: Pod) -> bool:
    """As for `kubectl drain`, static Pods and those of DaemonSets belong to the Node."""
    return not (
        pod.status.phase in ("Succeeded", "Failed")
        or "kubernetes.io/config.mirror" in pod.metadata.annotations
        or any(it.controller and it.kind == "DaemonSet" for it in pod.metadata.owner_references)
    )


def _is_overdue(pod: Pod) -> bool:
    """A deletion's time already includes the Pod's grace period."""
    deleted = pod.metadata.deletion_timestamp
    return bool(deleted and now() > deleted)


class Drains:
    """Nothing here needs to outlive the process: a new leader looks at the Pods again."""

    def __init__(self, manager: Manager, changed: Callable[[], None]) -> None:
        self.drained: set[str] = set()
        self.blocked: dict[str, str] = {}
        self._client = manager.client
        self._nodes = manager.cache(Node)
        self._changed = changed
        self._drains: dict[str, object] = {}  # tells a drain from an earlier one of the same Node
        self._controller = manager.keyed_controller("drain", self._drain, workers=4)

    def follow(self, names: Iterable[str]) -> None:
        """Drains exactly these Nodes from now on. They are cordoned already."""
        wanted = set(names)
        for name in self._drains.keys() - wanted:
            del self._drains[name]
            self.drained.discard(name)
            self.blocked.pop(name, None)
        for name in wanted - self._drains.keys():
            self._drains[name] = object()
            self._controller.enqueue(Key("", name))

    async def _drain(self, key: Key) -> float | None:
        name = key.name
        if (drain := self._drains.get(name)) is None:
            return None
        try:
            pods = await self._client.list(Pod, fields=f"spec.nodeName={name}")
        except ApiError as error:
            self._record(name, drain, f"cannot list its Pods: {error}")
            raise
        pods = list(filter(must_leave, pods))
        if (node := self._nodes.get(key)) and node.reports_not_ready:
            # With no kubelet to confirm it, a Pod never finishes terminating.
            pods = [pod for pod in pods if not _is_overdue(pod)]
        refusals = await asyncio.gather(
            *(self._evict(pod) for pod in pods if not pod.deleting and self._is_on(name, drain))
        )
        self._record(name, drain, next(filter(None, refusals), ""), empty=not pods)
        return _POLL_SECONDS if pods else None

    def _is_on(self, name: str, drain: object) -> bool:
        return self._drains.get(name) is drain

    def _record(self, name: str, drain: object, blocked: str, *, empty: bool = False) -> None:
        if self._is_on(name, drain) and (empty or blocked != self.blocked.get(name, "")):
            self.blocked.pop(name, None)
            if blocked:
                self.blocked[name] = blocked
            if empty:
                self.drained.add(name)
            self._changed()

    async def _evict(self, pod: Pod) -> str:
        """Why the Pod cannot go; empty if it is going."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": pod.key._asdict(),
            # A StatefulSet's next Pod has the same name, on another Node.
            "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
        }
        path = pod.resource.path(*pod.key, "eviction")
        try:
            async with asyncio.timeout(_EVICTION_SECONDS):
                await self._client.request("POST", path, body=eviction)
        except (NotFound, Conflict):
            pass
        except (ApiError, TimeoutError) as error:
            return f"the Pod {pod.key} stays: {str(error) or 'its eviction is being put off'}"
        return ""
