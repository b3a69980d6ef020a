"""Kubernetes Events, sent in the background. Losing one never fails a reconcile."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from k8score.cache import Unreadable
from k8score.client import MERGE_PATCH, Client
from k8score.errors import Error, NotFound
from k8score.objects import Object, ObjectMeta, Resource, now

log = logging.getLogger(__name__)

_EVENTS = Resource("v1", "Event", "events")
_BUFFERED = 1000
_TRACKED = 4096
_BURST, _REFILL_SECONDS = 25, 300
_DIFFERING, _MERGE_SECONDS = 10, 600
_LONGEST_MESSAGE = 1024

V = TypeVar("V")


class _Recent(Generic[V]):
    """Makes entries on demand and keeps those used last."""

    def __init__(self, make: Callable[[], V]) -> None:
        self._make = make
        self._entries: OrderedDict[Hashable, V] = OrderedDict()

    def __getitem__(self, key: Hashable) -> V:
        entry = self._entries[key] = self._entries.pop(key, None) or self._make()
        if len(self._entries) > _TRACKED:
            self._entries.popitem(last=False)
        return entry


@dataclass
class _Allowance:
    tokens: float = _BURST
    at: float = field(default_factory=time.monotonic)

    def take(self) -> bool:
        before, self.at = self.at, time.monotonic()
        self.tokens = min(self.tokens + (self.at - before) / _REFILL_SECONDS, _BURST)
        allowed = self.tokens >= 1
        self.tokens -= allowed
        return allowed


@dataclass
class _Variety:
    messages: set[str] = field(default_factory=set)
    at: float = 0

    def too_many(self, message: str) -> bool:
        before, self.at = self.at, time.monotonic()
        if self.at - before > _MERGE_SECONDS:
            self.messages.clear()
        if len(self.messages) < _DIFFERING:
            self.messages.add(message)
        return len(self.messages) >= _DIFFERING


@dataclass
class _Series:
    name: str = ""
    count: int = 0


class _Event(NamedTuple):
    resource: Resource
    about: ObjectMeta
    type: str
    reason: str
    message: str


class Events:
    def __init__(self, client: Client, component: str) -> None:
        self._client = client
        self._component = component
        self._buffer: asyncio.Queue[_Event] = asyncio.Queue(_BUFFERED)
        self._allowances = _Recent(_Allowance)
        self._varieties = _Recent(_Variety)
        self._series = _Recent(_Series)

    def normal(self, obj: Object, reason: str, message: str) -> None:
        self._record(_Event(obj.resource, obj.metadata, "Normal", reason, message))

    def warning(self, obj: Object, reason: str, message: str) -> None:
        self._record(_Event(obj.resource, obj.metadata, "Warning", reason, message))

    def _unreadable(self, resource: Resource, obj: Unreadable) -> None:
        self._record(_Event(resource, obj.metadata, "Warning", "Unreadable", obj.error))

    def _record(self, event: _Event) -> None:
        if self._allowances[event.about.uid, event.type].take():
            with suppress(asyncio.QueueFull):
                self._buffer.put_nowait(event._replace(message=event.message[:_LONGEST_MESSAGE]))

    async def _run(self) -> None:
        while True:
            event = await self._buffer.get()
            try:
                await self._send(event)
            except Error as error:
                log.info("dropped an Event for %s: %s", event.about.name, error)
            finally:
                self._buffer.task_done()

    async def _send(self, event: _Event) -> None:
        topic = (event.about.uid, event.type, event.reason)
        merged = self._varieties[topic].too_many(event.message)
        series = self._series[topic, None if merged else event.message]
        series.count += 1
        namespace = event.about.namespace or "default"
        update: dict[str, Any] = {
            "message": f"(combined from similar events): {event.message}"
            if merged
            else event.message,
            "count": series.count,
            "lastTimestamp": now(),
        }
        if series.name:
            with suppress(NotFound):  # Events expire after an hour
                path = _EVENTS.path(namespace, series.name)
                await self._client.request("PATCH", path, body=update, content_type=MERGE_PATCH)
                return
        series.name = f"{event.about.name[:200].rstrip('.-')}.{time.time_ns():x}"
        first = {
            "metadata": {"name": series.name},
            "involvedObject": {
                "apiVersion": event.resource.api_version,
                "kind": event.resource.kind,
                "namespace": event.about.namespace,
                "name": event.about.name,
                "uid": event.about.uid,
            },
            "type": event.type,
            "reason": event.reason,
            "firstTimestamp": update["lastTimestamp"],
            "action": "Reconcile",
            "reportingComponent": self._component,
            "source": {"component": self._component},
        }
        await self._client.request("POST", _EVENTS.path(namespace), body=first | update)
