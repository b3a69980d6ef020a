"""The API client. It has no PUT: with partial types, that would erase what they leave out."""

import asyncio
import builtins
import importlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import aiohttp
import msgspec
from cachetools import LRUCache

from k8score.cache import Unreadable
from k8score.credentials import Credentials, find_credentials
from k8score.errors import UNDECODABLE, ApiError, Conflict, NotFound, api_error
from k8score.logs import printable
from k8score.models import Model, as_written, encode, status_patch
from k8score.objects import Key, Object, Resource, T, api_root, metadata_of
from k8score.transport import REQUEST_SECONDS, Transport

__all__ = ["connect"]

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

log = logging.getLogger(__name__)

MERGE_PATCH = "application/merge-patch+json"
_STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_PAGE_SIZE = 500
_REMEMBERED_STATUSES = 16384

R = TypeVar("R")


class _ListMeta(Model):
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class _Event(Model):
    type: str
    object: Object


class Page(Model):
    metadata: _ListMeta = _ListMeta()
    # Decoded one by one, so that an ill-typed item cannot fail the whole list.
    items: list[msgspec.Raw] | None = None


class Client:
    """Typed calls to one cluster. Every failure is an ApiError.

    Get one from `Manager.client` or `connect`. An object that `get` or a write returns shows at
    once in the caches of the same type, unless they select on a field other than the name.
    """

    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self._name = name
        self._observers: defaultdict[type, list[Callable[[Any], None]]] = defaultdict(list)
        self._api_client: ApiClient | None = None
        self._pruned = LRUCache[str, tuple[str, dict[str, Any]]](_REMEMBERED_STATUSES)

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context, or of our Pod."""
        return self._transport.access.namespace if self._transport.access else "default"

    @property
    def context(self) -> str:
        """The name of the kubeconfig's context. Empty in a Pod."""
        return self._transport.access.context if self._transport.access else ""

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
    ) -> bytes:
        """Any call that has no method of its own, such as an eviction."""
        encoded = None if body is None else encode(body)
        return await self._transport.request(
            method, path, params, encoded, {"Content-Type": content_type}
        )

    async def api_client(self) -> "ApiClient":
        """kubernetes-asyncio's client, for its typed APIs such as `CoreV1Api`. It needs no closing.

        It has this client's credentials, and a manager's sends no write once the lead is lost. A
        refusal raises that library's ApiException, and no answer our ApiError. No cache hears of
        its replies. The first call loads the library in a thread, which takes 40 MiB.
        """
        if not self._api_client:
            module = await asyncio.to_thread(importlib.import_module, "k8score.typed_api")
            self._api_client = await module.api_client(self._transport, self._name)
        return cast("ApiClient", self._api_client)

    async def pod_log(self, key: Key, **options: Any) -> str:
        """Takes the options of `CoreV1Api.read_namespaced_pod_log`, such as `tail_lines`."""
        api = await self.api_client()
        from kubernetes_asyncio.client import CoreV1Api

        read: Any = CoreV1Api(api).read_namespaced_pod_log
        try:  # the library's own reading would fail on a log that is not UTF-8
            async with await read(
                key.name, key.namespace, _preload_content=False, **options
            ) as reply:
                text: bytes = await reply.read()
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(f"the log of {key} broke off: {str(error) or 'timed out'}") from error
        if reply.status != 200:
            raise api_error(text, reply.status)
        return text.decode(errors="replace")

    async def resources(self, api_version: str) -> builtins.list[Resource]:
        """What the server offers in one group and version; empty if that is not installed."""
        try:
            found = msgspec.json.decode(await self.request("GET", api_root(api_version)))
        except NotFound:
            return []
        return [
            Resource(api_version, entry["kind"], entry["name"], entry["namespaced"])
            for entry in found["resources"]
            if "/" not in entry["name"]
        ]

    async def get(self, kind: type[T], key: Key) -> T:
        """Reads from the server, and not from a cache. Raises NotFound."""
        return self._decode(kind, await self.request("GET", kind.resource.path(*key)))

    async def wait_for_change(self, obj: Object, seconds: int) -> None:
        """Returns as soon as the object has another version or is deleted, or after `seconds`.

        It is for commands, and needs the right to watch.
        """
        params = {"watch": "true", "timeoutSeconds": str(seconds)}
        params |= selector_params("", f"metadata.name={obj.metadata.name}")
        path = obj.resource.path(obj.metadata.namespace)
        async with aclosing(self._transport.lines(path, params, {}, seconds + 3)) as batches:
            async for lines in batches:
                for line in filter(None, lines):
                    try:
                        event = msgspec.json.decode(line, type=_Event)
                    except UNDECODABLE as error:
                        raise ApiError(f"unreadable watch event: {error}") from error
                    if event.type == "ERROR":
                        raise ApiError(f"the watch of {obj.key} has failed")
                    if event.object.metadata.resource_version != obj.metadata.resource_version:
                        return

    async def replay(
        self, resource: Resource, namespace: str, version: str, *, quiet: float
    ) -> AsyncGenerator[bytes, None]:
        """The undecoded events of a watch from `version`, until the server has no more to tell.

        No event marks that end. It is taken to have come after `quiet` seconds with no news, and
        for a slow server twice as long again as it took to answer.
        """
        params = {"watch": "true", "resourceVersion": version}
        stream = self._transport.lines(resource.path(namespace), params, {}, REQUEST_SECONDS)
        async with aclosing(stream):
            asked = time.monotonic()
            await anext(stream)
            patience = quiet + 2 * (time.monotonic() - asked)
            with suppress(TimeoutError, StopAsyncIteration):
                while True:
                    for line in filter(None, await asyncio.wait_for(anext(stream), patience)):
                        yield line

    async def list(
        self,
        kind: type[T],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        unreadable: Callable[[Unreadable], None] | None = None,
    ) -> builtins.list[T]:
        """Every match, read in pages. With no namespace, those of all namespaces.

        An object that does not fit `kind` is left out. It is given to `unreadable`, or else logged.
        """
        found = []
        async for page in self.pages(kind.resource, namespace, labels=labels, fields=fields):
            for item in page.items or ():
                try:
                    found.append(_decode(kind, item))
                except ApiError as error:
                    bare = _decode(metadata_of(kind), item)
                    if unreadable:
                        unreadable(Unreadable(bare.metadata, str(error.__cause__), bytes(item)))
                    else:
                        log.warning("leaving out %s: %s", bare.key, printable(str(error)))
        return found

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> AsyncIterator[Page]:
        """A consistent list of undecoded items. A 410 means that it must be started again."""
        params = {"limit": str(_PAGE_SIZE), **selector_params(labels, fields)}
        path = resource.path(namespace)
        headers = accepting("PartialObjectMetadataList") if metadata_only else {}
        while True:
            try:
                payload = await self._transport.request("GET", path, params, None, headers)
            except NotFound as error:
                raise NotFound(f"the CRD {resource.name} is not installed", 404) from error
            try:
                page = msgspec.json.decode(payload, type=Page)
            except UNDECODABLE as error:
                raise ApiError(f"the list of {resource.name} is unreadable: {error}") from error
            yield page
            if not page.metadata.token:
                return
            params["continue"] = page.metadata.token

    async def create(self, kind: type[T], body: Mapping[str, Any] | Model) -> T:
        """Raises Conflict if the name is taken. After no answer, the object may exist."""
        manifest = _manifest(kind, body)
        path = kind.resource.path(manifest["metadata"].get("namespace", ""))
        return self._decode(kind, await self.request("POST", path, body=manifest))

    async def apply(self, kind: type[T], body: Mapping[str, Any] | Model) -> T:
        """Server-side apply: the fields in `body` become ours by force, and others' fields stay.

        It writes to whatever has that name. For an object that you own, use `keep_child`.
        """
        manifest = _manifest(kind, body)
        metadata = manifest["metadata"]
        payload = await self.request(
            "PATCH",
            kind.resource.path(metadata.get("namespace", ""), metadata["name"]),
            params={"fieldManager": self._name, "force": "true"},
            body=manifest,
            content_type="application/apply-patch+yaml",
        )
        return self._decode(kind, payload)

    async def patch(self, obj: T, changes: Mapping[str, Any], subresource: str = "") -> T:
        """Merges `changes` into exactly this version of the object, or raises Conflict.

        None removes a key, and a list is replaced whole.
        """
        precondition = {"resourceVersion": obj.metadata.resource_version}
        body = {**changes, "metadata": {**changes.get("metadata", {}), **precondition}}
        path = obj.resource.path(*obj.key, subresource)
        try:
            payload = await self.request("PATCH", path, body=body, content_type=MERGE_PATCH)
        except ApiError as error:
            if error.status == 500 and error.reason == "InternalError" and not error._repeated:
                error.refused = await self._fails_in_admission(obj, path, body)
            raise
        return self._decode(type(obj), payload)

    async def _fails_in_admission(self, obj: Object, path: str, body: object) -> bool:
        """A webhook that is down gives a 500, and so does etcd for a write that may yet land.

        It was the webhook if a dry run, which writes nothing, fails too while etcd answers reads.
        """
        try:
            trial = {"dryRun": "All"}
            await self.request("PATCH", path, params=trial, body=body, content_type=MERGE_PATCH)
        except ApiError as error:
            with suppress(ApiError):
                stored = await self.get(metadata_of(type(obj)), obj.key)
                unchanged = stored.metadata.resource_version == obj.metadata.resource_version
                return unchanged and (error.status, error.reason) == (500, "InternalError")
        return False

    async def patch_blindly(
        self,
        kind: type[Object],
        key: Key,
        changes: Mapping[str, Any],
        subresource: str = "",
        *,
        strategic: bool = False,
    ) -> None:
        """Merges `changes` into whatever has this name. Only for what no read has decided.

        A `strategic` patch merges the lists of built-in kinds item by item.
        """
        content_type = _STRATEGIC_PATCH if strategic else MERGE_PATCH
        path = kind.resource.path(*key, subresource)
        await self.request("PATCH", path, body=changes, content_type=content_type)

    async def patch_status(self, obj: T, status: Model) -> T:
        """Makes the status of this version equal `status`, or raises Conflict.

        If it is equal already, this writes nothing and returns `obj` itself.
        """
        changes = status_patch(obj, status)
        uid = obj.metadata.uid
        if not changes or self._pruned.get(uid) == (obj.metadata.resource_version, changes):
            return obj
        obj = await self.patch(obj, {"status": changes}, "status")
        self._pruned.pop(uid, None)
        # An older CRD drops some of our fields. Sending them again would never help.
        if dropped := status_patch(obj, status):
            self._pruned[uid] = (obj.metadata.resource_version, dropped)
        return obj

    async def delete(
        self,
        obj: Object,
        *,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
        if_unchanged: bool = False,
    ) -> None:
        """Deletes this object and never a newer namesake. Being gone already is no error.

        With `if_unchanged`, raises Conflict unless it is still this very version.
        """
        preconditions = {"uid": obj.metadata.uid}
        if if_unchanged:
            preconditions["resourceVersion"] = obj.metadata.resource_version
        options = {"preconditions": preconditions, "propagationPolicy": propagation}
        try:
            await self.request("DELETE", obj.resource.path(*obj.key), body=options)
        except NotFound:
            pass
        except Conflict:
            if if_unchanged:
                raise

    async def retry_on_conflict(
        self, obj: T, attempt: Callable[[T], Awaitable[R]], *, tries: int = 10
    ) -> R:
        """Calls `attempt(obj)`, and after each Conflict again with the object as it then is.

        It is for commands and servers, since a controller does this by itself. Raises NotFound if
        the object has gone or been replaced by a namesake, and Conflict after the last try.
        """
        uid = obj.metadata.uid
        for _ in range(tries - 1):
            with suppress(Conflict):
                return await attempt(obj)
            obj = await self.get(type(obj), obj.key)
            if obj.metadata.uid != uid:
                raise NotFound(f"the {obj.resource.kind} {obj.key} has been replaced", 404)
        return await attempt(obj)

    def _decode(self, kind: type[T], payload: bytes) -> T:
        obj = _decode(kind, payload)
        for observe in self._observers.get(kind, ()):
            observe(obj)
        return obj


@asynccontextmanager
async def connect(
    credentials: Credentials | None = None, *, name: str = "watchbill", lazy: bool = False
) -> AsyncIterator[Client]:
    """A client for a cluster. `name` is its user agent and its field manager.

    Raises Error if the credentials cannot be used. A `lazy` one finds out at its first call.
    """
    transport = Transport(credentials or find_credentials(), name)
    try:
        if not lazy:
            await transport.fresh_access()
        yield Client(transport, name)
    finally:
        await transport.close()


def accepting(kind: str) -> dict[str, str]:
    return {"Accept": f"application/json;as={kind};g=meta.k8s.io;v=v1,application/json"}


def selector_params(labels: str, fields: str) -> dict[str, str]:
    params = {"labelSelector": labels, "fieldSelector": fields}
    return {name: value for name, value in params.items() if value}


def _decode(kind: type[T], payload: bytes | msgspec.Raw) -> T:
    try:
        return msgspec.json.decode(payload, type=kind)
    except UNDECODABLE as error:
        raise ApiError(f"a {kind.resource.kind} is unreadable: {error}") from error


def _manifest(kind: type[Object], body: Mapping[str, Any] | Model) -> dict[str, Any]:
    resource = kind.resource
    return {"apiVersion": resource.api_version, "kind": resource.kind, **as_written(body)}
