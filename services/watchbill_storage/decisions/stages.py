"""Whether a probe Pod started on time, and if not, the stage at which it is stuck."""

from collections.abc import Sequence
from typing import NamedTuple

from k8score import builtin
from watchbill_storage.api.kinds import Event, Pod

_MOUNTING = ("FailedAttachVolume", "FailedMount", "FailedMapVolume")
_STARTING = ("FailedCreatePodSandBox", "Pulling", "Pulled", "Failed")
# The scheduler's words before Kubernetes 1.33, and since.
_OUT_OF_REACH = ("volume node affinity conflict", "didn't match PersistentVolume's node affinity")


class Start(NamedTuple):
    on_time: bool | None
    """None while it is too early to say."""
    seconds: float
    """The delay, or the age of a Pod that has not started."""


def judge(pod: Pod, threshold: float, now: float) -> Start:
    created = pod.metadata.creation_timestamp
    since = created.timestamp() if created else now
    if pod.started_at:
        delay = max(pod.started_at.timestamp() - since, 0)
        return Start(delay < threshold, delay)
    if deleted := pod.metadata.deletion_timestamp:
        now = min(now, deleted.timestamp())  # waiting for our finalizer does not make it late
    return Start(False if now - since >= threshold else None, now - since)


def stage_of(
    pod: Pod, placed: builtin.Pod, bound: bool, of_pod: Sequence[Event], of_claim: Sequence[Event]
) -> tuple[str, str]:
    if not placed.spec.node_name:
        refusal = next(
            (c.message for c in placed.status.conditions if c.type == "PodScheduled"), ""
        )
        # While the scheduler waits for a volume that it has asked for, it says nothing.
        about_volume = any(it in refusal.lower() for it in ("volumeclaim", "volumebinding"))
        if not bound and (about_volume or not refusal):
            return "provision", latest(of_claim) or refusal or "the claim is not bound"
        if bound and any(it in refusal for it in _OUT_OF_REACH):
            return "placement", "the volume is bound where this probe's Node cannot reach it"
        return "schedule", refusal or latest(of_pod) or "the Pod is not scheduled"
    if pod.status.phase == "Failed" and pod.status.message:
        return "start", pod.status.message
    state = pod.state.waiting or pod.state.terminated
    if state and state.reason != "ContainerCreating" and not pod.started_at:
        return "start", f"{state.reason}: {state.message}"
    mounting = latest([it for it in of_pod if it.reason in _MOUNTING])
    starting = latest([it for it in of_pod if it.reason in _STARTING])
    if pod.started_at:
        return ("mount", mounting) if mounting else ("start", "the Pod started, but too late")
    if starting:
        return "start", starting
    return "mount", mounting or "the Pod is scheduled, and its volume is not mounted"


def latest(events: Sequence[Event]) -> str:
    """The last warning, or else the last Event."""

    def rank(event: Event) -> tuple[bool, float, str]:
        at = event.last_timestamp or event.metadata.creation_timestamp
        return event.type == "Warning", at.timestamp() if at else 0, event.metadata.name

    return max(events, key=rank).message if events else ""
