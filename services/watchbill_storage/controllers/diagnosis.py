"""Finds the stage at which a Pod is stuck, and what Kubernetes says of it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from k8score import Client, Key, Model, NotFound, Object, builtin
from watchbill_storage.api.kinds import Claim, Pod, Remark

_MOUNTING = ("FailedAttachVolume", "FailedMount", "FailedMapVolume")
_STARTING = ("FailedCreatePodSandBox", "Pulling", "Pulled", "Failed")


class Event(Object):
    resource = builtin.EVENT
    type: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None


class _Progress(Model):
    phase: str = ""
    conditions: tuple[Remark, ...] = ()


class _Placement(Model):
    node_name: str = ""


class PlacedPod(Object):
    """What the cache of Pods leaves out, since only a late Pod needs it."""

    resource = Pod.resource
    spec: _Placement = _Placement()
    status: _Progress = _Progress()


class BoundClaim(Object):
    resource = Claim.resource
    status: _Progress = _Progress()


async def is_bound(client: Client, claim: Key) -> tuple[bool, str]:
    """Also gives the claim's UID, which is empty if there is no such claim."""
    with suppress(NotFound):
        found = await client.get(BoundClaim, claim)
        return found.status.phase == "Bound", found.metadata.uid
    return False, ""


async def diagnose(client: Client, pod: Pod, claim: str) -> tuple[str, str]:
    namespace = pod.metadata.namespace

    async def events(uid: str) -> list[Event]:
        fields = f"involvedObject.uid={uid}"
        return await client.list(Event, namespace, fields=fields) if uid else []

    placed = await client.get(PlacedPod, pod.key)
    bound, claim_uid = await is_bound(client, Key(namespace, claim))
    of_pod, of_claim = await asyncio.gather(
        events(pod.metadata.uid), events("" if bound else claim_uid)
    )
    return stage_of(pod, placed, bound, of_pod, of_claim)


def stage_of(
    pod: Pod, placed: PlacedPod, bound: bool, of_pod: Sequence[Event], of_claim: Sequence[Event]
) -> tuple[str, str]:
    if not placed.spec.node_name:
        refusal = next(
            (c.message for c in placed.status.conditions if c.type == "PodScheduled"), ""
        )
        # While the scheduler waits for a volume that it has asked for, it says nothing.
        about_volume = any(it in refusal.lower() for it in ("volumeclaim", "volumebinding"))
        if not bound and (about_volume or not refusal):
            return "provision", _latest(of_claim) or refusal or "the claim is not bound"
        return "schedule", refusal or _latest(of_pod) or "the Pod is not scheduled"
    if pod.status.phase == "Failed" and pod.status.message:
        return "start", pod.status.message
    state = pod.state.waiting or pod.state.terminated
    if state and state.reason != "ContainerCreating" and not pod.started_at:
        return "start", f"{state.reason}: {state.message}"
    mounting = _latest([it for it in of_pod if it.reason in _MOUNTING])
    starting = _latest([it for it in of_pod if it.reason in _STARTING])
    if pod.started_at:
        return ("mount", mounting) if mounting else ("start", "the Pod started, but too late")
    if starting:
        return "start", starting
    return "mount", mounting or "the Pod is scheduled, and its volume is not mounted"


def _latest(events: Sequence[Event]) -> str:
    """The last warning, or else the last remark."""

    def rank(event: Event) -> tuple[bool, float, str]:
        at = event.last_timestamp or event.metadata.creation_timestamp
        return event.type == "Warning", at.timestamp() if at else 0, event.metadata.name

    return max(events, key=rank).message if events else ""
