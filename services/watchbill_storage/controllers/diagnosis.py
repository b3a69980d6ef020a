"""Reads what Kubernetes says of a Pod that is late."""

import asyncio
from contextlib import suppress

from k8score import Client, Key, NotFound, builtin
from watchbill_storage.api.kinds import ClaimDetails, Event, Pod
from watchbill_storage.decisions.stages import stage_of


async def is_bound(client: Client, claim: Key) -> tuple[bool, str]:
    """Also gives the claim's UID, which is empty if there is no such claim."""
    with suppress(NotFound):
        found = await client.get(ClaimDetails, claim)
        return found.status.phase == "Bound", found.metadata.uid
    return False, ""


async def diagnose(client: Client, pod: Pod, claim: str) -> tuple[str, str]:
    namespace = pod.metadata.namespace

    async def events(uid: str) -> list[Event]:
        fields = f"involvedObject.uid={uid}"
        return await client.list(Event, namespace, fields=fields) if uid else []

    placed = await client.get(builtin.Pod, pod.key)  # the cache of Pods leaves most of it out
    bound, claim_uid = await is_bound(client, Key(namespace, claim))
    of_pod, of_claim = await asyncio.gather(
        events(pod.metadata.uid), events("" if bound else claim_uid)
    )
    return stage_of(pod, placed, bound, of_pod, of_claim)
