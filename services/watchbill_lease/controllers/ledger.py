"""Reads a namespace's record of use, and the releases that it does not include yet."""

from contextlib import suppress

import msgspec

from k8score import UNDECODABLE, ApiError, Client, Key, NotFound, now
from k8score.builtin import ConfigMap
from watchbill_lease.api import FULFILLED, Lease
from watchbill_lease.decisions.inventory import Inventory
from watchbill_lease.decisions.ledger import LEDGER
from watchbill_lease.decisions.records import recorded_grant
from watchbill_lease.decisions.stays import Stay, stay_of


class HistoryGone(Exception):
    """The API server no longer remembers that far back."""


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str = "0"


class _Versioned(msgspec.Struct):
    metadata: _Version = msgspec.field(default_factory=_Version)
    code: int = 0


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


async def stored_ledger(client: Client, namespace: str) -> ConfigMap | None:
    with suppress(NotFound):
        return await client.get(ConfigMap, Key(namespace, LEDGER))
    return None


async def current_version(client: Client, namespace: str) -> str:
    page = await client.request("GET", Lease.resource.path(namespace), params={"limit": "1"})
    return msgspec.json.decode(page, type=_Versioned).metadata.resource_version


async def released_since(
    client: Client, namespace: str, version: str, inventory: Inventory
) -> list[Stay]:
    """Has the API server tell again what has happened to the Leases. It takes a second or two."""
    stays, goal = list[Stay](), await current_version(client, namespace)
    while version.isdecimal() and int(version) < int(goal):
        params = {"watch": "true", "resourceVersion": version, "timeoutSeconds": "1"}
        lines = await client.request("GET", Lease.resource.path(namespace), params=params)
        if not (events := msgspec.json.Decoder(_Event).decode_lines(lines)):
            break
        last = msgspec.json.decode(events[-1].object, type=_Versioned)
        if last.code == 410:
            raise HistoryGone
        if events[-1].type == "ERROR":
            raise ApiError("the history of the Leases cannot be read", last.code)
        version = last.metadata.resource_version
        for event in (it for it in events if it.type == "DELETED"):
            with suppress(*UNDECODABLE):
                lease = msgspec.json.decode(event.object, type=Lease)
                if lease.phase == FULFILLED and (grant := recorded_grant(lease, inventory)):
                    stays.append(stay_of(lease, grant, now()))
    return stays
