"""Boskos' calls, as writes to Leases and Resources. Only the scheduler ever grants anything."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from aiohttp import web

from k8score import ApiError, Conflict, Key, Manager, NotFound, ObjectMeta
from watchbill_lease.api import FAILED, FULFILLED, HEARTBEAT, Lease, LeaseSpec
from watchbill_lease.api.resource import Resource, ResourceRequest, state_notes
from watchbill_lease_boskos import records
from watchbill_lease_boskos.records import (
    CALLER_LABEL,
    HOLD_STATE,
    OWNER,
    REQUEST,
    RESET,
    USER_DATA,
    Caller,
)

_REQUEST_TTL = "30s"  # how long a request keeps its place, or a grant waits to be fetched
_RENEW_AFTER = timedelta(seconds=5)
_DECISION_SECONDS, _RELEASE_SECONDS = 10, 5
_MOST_USER_DATA = 65536


class Holds:
    def __init__(self, manager: Manager) -> None:
        self._client = manager.client
        self._leases = manager.cache(Lease)
        self._resources = manager.cache(Resource, optional=True)
        self._of_type = self._resources.index(lambda it: [(it.metadata.namespace, it.spec.type)])
        self._holding = self._leases.index(records.holds)
        self._named = self._leases.index(records.names_of)
        self._requested = self._leases.index(_request)
        self._news: dict[Key, set[asyncio.Event]] = {}
        self._leases.subscribe(self._on_lease)

    async def acquire(
        self, caller: Caller, owner: str, want: ResourceRequest, dest: str, request_id: str
    ) -> dict[str, Any]:
        """With a `request_id`, a request that is not granted at once stays in the queue."""
        candidates = self._resources_of(caller, want.type)
        asked = msgspec.json.encode([caller, owner, want, request_id or secrets.token_hex()])
        request = hashlib.sha256(asked).hexdigest()[:32]
        if waiting := self._requested[caller.namespace, request]:
            lease = await self._renewed(min(waiting, key=lambda it: it.metadata.name))
        elif request_id or any(self._may_be_had(it, want.state) for it in candidates):
            lease = await self._create(caller, owner, want, request)
        else:
            raise web.HTTPNotFound(text=f"no resource of the type {want.type} is {want.state}\n")
        try:
            return await self._delivered(await self._granted(lease), dest)
        except (web.HTTPException, ApiError):
            if not request_id:
                await self._client.delete(lease)
            raise

    async def acquire_by_names(
        self, caller: Caller, owner: str, names: Sequence[str], state: str, dest: str
    ) -> list[dict[str, Any]]:
        """All or none. Each gets a Lease of its own, since each is released by itself."""
        wants, leases = [], list[Lease]()
        for name in names:
            resource = self._resources.get(Key(caller.namespace, name))
            if not (resource and self._may_be_had(resource, state)):
                raise web.HTTPNotFound(text=f"there is no {state} resource {name}\n")
            wants.append(ResourceRequest(type=resource.spec.type, name=name, state=state))
        try:
            for want in wants:
                lease = await self._create(caller, owner, want, secrets.token_hex(16))
                leases.append(lease)
            granted = [await self._granted(it) for it in leases]
            return [await self._delivered(it, dest) for it in granted]
        except (web.HTTPException, ApiError):
            for lease in leases:
                await self._client.delete(lease)
            raise

    async def update(
        self, caller: Caller, owner: str, name: str, state: str, data: dict[str, str]
    ) -> None:
        """An empty value removes its key."""

        async def beat(lease: Lease) -> Lease:
            if not records.is_owned(lease, caller, owner):
                raise _not_theirs(name, owner)
            if (actual := records.state_of(lease)) != state:
                raise web.HTTPConflict(text=f"{name} is {actual}, and not {state}\n")
            return await self._client.patch(lease, _notes(_heartbeat()))

        def with_the_data(resource: Resource) -> dict[str, str | None]:
            old = records.user_data(resource)
            new = {key: value for key, value in (old | data).items() if value}
            if len(text := msgspec.json.encode(new)) > _MOST_USER_DATA:
                raise web.HTTPBadRequest(text=f"user data may have {_MOST_USER_DATA} bytes\n")
            return {} if new == old else {USER_DATA: text.decode() if new else None}

        lease = await self._client.retry_on_conflict(self._hold(caller, owner, name), beat)
        await self._note_on_its_resource(lease, with_the_data)

    async def release(self, caller: Caller, owner: str, name: str, dest: str) -> None:
        await self._end(self._hold(caller, owner, name), dest)

    async def reset(
        self, caller: Caller, type: str, state: str, dest: str, seconds: float
    ) -> dict[str, str]:
        """Ends the holds of Boskos' clients that have not been updated. Returns their owners."""
        asked_at = datetime.now(UTC)

        async def mark_if_stale(lease: Lease) -> Lease | None:
            """The mark is for the version that was judged, so an update that lands first wins."""
            age = (asked_at - records.last_update(lease)).total_seconds()
            is_in_the_state = lease.metadata.annotations.get(HOLD_STATE) == state
            if is_in_the_state and age > seconds and not lease.deleting:
                return await self._client.patch(lease, _notes({RESET: dest}))
            return None

        ended = {}
        for resource in self._resources_of(caller, type, may_be_empty=True):
            for lease in self._holding[resource.key]:
                with suppress(NotFound, web.HTTPUnauthorized):  # it has ended meanwhile
                    if marked := await self._client.retry_on_conflict(lease, mark_if_stale):
                        await self._end(marked, dest)
                        ended[records.name_of(resource, lease)] = records.owner_of(lease)
        return ended

    def metric(self, caller: Caller, type: str) -> dict[str, Any]:
        resources = self._resources_of(caller, type)
        return records.metric(type, ((it, self._holding[it.key]) for it in resources))

    def _resources_of(
        self, caller: Caller, type: str, may_be_empty: bool = False
    ) -> list[Resource]:
        if not ((resources := self._of_type[caller.namespace, type]) or may_be_empty):
            raise web.HTTPNotFound(text=f'resource type "{type}" does not exist\n')
        return resources

    def _may_be_had(self, resource: Resource, state: str) -> bool:
        """It only spares the writes for a request that is sure to fail."""
        if resource.state != state:
            return False
        return records.slices_held(resource, self._holding[resource.key]) < resource.spec.capacity

    async def _create(self, caller: Caller, owner: str, want: ResourceRequest, id: str) -> Lease:
        metadata = ObjectMeta(
            namespace=caller.namespace,
            name=f"boskos-{secrets.token_hex(8)}",
            labels={CALLER_LABEL: caller.label},
            annotations={OWNER: owner, REQUEST: id, **_heartbeat()},
        )
        spec = LeaseSpec(resources=(want,), ttl=_REQUEST_TTL)
        return await self._client.create(Lease, Lease(metadata=metadata, spec=spec))

    async def _renewed(self, lease: Lease) -> Lease:
        if datetime.now(UTC) - records.last_update(lease) > _RENEW_AFTER:
            with suppress(Conflict, NotFound):  # the next call renews it, or asks anew
                return await self._client.patch(lease, _notes(_heartbeat()))
        return lease

    async def _granted(self, asked: Lease) -> Lease:
        lease = await self._until(asked, lambda it: bool(it.phase), _DECISION_SECONDS)
        if lease and lease.phase == FULFILLED:
            return lease
        if lease and lease.phase == FAILED:
            await self._client.delete(lease)
        cause = lease.fulfillment.message if lease else "the request has expired"
        raise web.HTTPNotFound(text=f"{cause or 'the request is not decided yet'}\n")

    async def _delivered(self, granted: Lease, dest: str) -> dict[str, Any]:
        """One conditional write gives the grant to one call, and ends its expiry."""

        async def deliver(lease: Lease) -> Lease:
            if lease.deleting or REQUEST not in lease.metadata.annotations:
                raise web.HTTPNotFound(text="the grant has expired, or another call has it\n")
            notes = _notes({REQUEST: None, HOLD_STATE: dest, **_heartbeat()})
            return await self._client.patch(lease, notes | {"spec": {"ttl": None}})

        if not (resource := self._resources.get(Key(*records.holds(granted)[0]))):
            raise web.HTTPNotFound(text="the resource has been removed\n")
        return records.described(resource, await self._client.retry_on_conflict(granted, deliver))

    def _hold(self, caller: Caller, owner: str, name: str) -> Lease:
        holders = self._named[caller.namespace, name]
        if lease := next((it for it in holders if records.is_owned(it, caller, owner)), None):
            return lease
        if holders or self._resources.get(Key(caller.namespace, name)):
            raise _not_theirs(name, owner)
        raise web.HTTPNotFound(text=f"there is no resource {name}\n")

    async def _end(self, lease: Lease, dest: str) -> None:
        """The state comes first, so that nobody is granted the Resource in its old one."""

        def in_its_next_state(resource: Resource) -> dict[str, str | None]:
            state = records.state_after(resource, lease, dest)
            return {} if state == resource.state else state_notes(state)

        await self._note_on_its_resource(lease, in_its_next_state)
        await self._client.delete(lease)
        await self._until(lease, lambda _: False, _RELEASE_SECONDS)  # the next call may want it

    async def _note_on_its_resource(
        self, lease: Lease, notes_for: Callable[[Resource], dict[str, str | None]]
    ) -> None:
        async def write(resource: Resource) -> None:
            # A slow or repeated call must not touch what the next holder has.
            if not (current := self._current(lease)) or current.deleting:
                raise _not_theirs(resource.metadata.name, records.owner_of(lease))
            if notes := notes_for(resource):
                await self._client.patch(resource, _notes(notes))

        for key in records.holds(lease):
            if resource := self._resources.get(Key(*key)):
                await self._client.retry_on_conflict(resource, write)

    def _current(self, lease: Lease) -> Lease | None:
        found = self._leases.get(lease.key)
        return found if found and found.metadata.uid == lease.metadata.uid else None

    async def _until(
        self, lease: Lease, is_done: Callable[[Lease], bool], seconds: float
    ) -> Lease | None:
        """The Lease as it is once it is done or gone, or the time is over."""
        self._news.setdefault(lease.key, set()).add(news := asyncio.Event())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while (current := self._current(lease)) and not is_done(current):
                        news.clear()
                        await news.wait()
        finally:
            self._news[lease.key].remove(news)
            if not self._news[lease.key]:
                del self._news[lease.key]
        return self._current(lease)

    def _on_lease(self, old: Lease | None, new: Lease | None) -> None:
        if lease := new or old:
            for news in self._news.get(lease.key, ()):
                news.set()


def _request(lease: Lease) -> list[tuple[str, str]]:
    request = lease.metadata.annotations.get(REQUEST)
    return [(lease.metadata.namespace, request)] if request and not lease.deleting else []


def _heartbeat() -> dict[str, str]:
    return {HEARTBEAT: datetime.now(UTC).isoformat()}


def _notes(annotations: Mapping[str, str | None]) -> dict[str, Any]:
    return {"metadata": {"annotations": annotations}}


def _not_theirs(name: str, owner: str) -> web.HTTPException:
    return web.HTTPUnauthorized(text=f"{name} is not held by the owner {owner} of your account\n")
