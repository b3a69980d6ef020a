"""Logs each grant and release, and adds the releases to their namespace's record of use.

The record is written at most once in ten seconds, with the version of the Leases up to which it is
complete. A new leader has the API server repeat what has happened since, so a crash loses nothing.
"""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from k8score import ApiError, Client, Conflict, Key, Manager, NotFound, now
from k8score.builtin import ConfigMap
from k8score.errors import UNDECODABLE
from watchbill_lease.api import FULFILLED, Lease
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.planning import usage
from watchbill_lease.planning.usage import HISTORY_NAME, UsageHistory, UsageRecord
from watchbill_lease.scheduler.annotations import recorded_grant
from watchbill_lease.scheduler.grants import Grant
from watchbill_lease.scheduler.inventory import Inventory

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 10
_LONGEST_DELAY = 0.25
_MOST_PENDING = 20_000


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


async def stored_history(client: Client, namespace: str) -> tuple[ConfigMap | None, UsageHistory]:
    with suppress(NotFound):
        stored = await client.get(ConfigMap, Key(namespace, HISTORY_NAME))
        return stored, UsageHistory(stored.data)
    return None, UsageHistory({})


async def current_version(client: Client, namespace: str) -> str:
    page = await client.request("GET", Lease.resource.path(namespace), params={"limit": "1"})
    return msgspec.json.decode(page, type=_Versioned).metadata.resource_version


async def released_since(
    client: Client, namespace: str, version: str, inventory: Inventory, quiet: float = 1
) -> list[UsageRecord]:
    """Has the API server tell again what has happened to the Leases, until it is `quiet`."""
    records, goal = list[UsageRecord](), await current_version(client, namespace)
    if not version.isdecimal() or int(version) >= int(goal):
        return records
    async with aclosing(client.replay(Lease.resource, namespace, version, quiet=quiet)) as lines:
        async for line in lines:
            event = msgspec.json.decode(line, type=_Event)
            seen = msgspec.json.decode(event.object, type=_Versioned)
            if seen.code == 410:
                raise HistoryGone
            if event.type == "ERROR":
                raise ApiError("the history of the Leases cannot be read", seen.code)
            if event.type == "DELETED":
                with suppress(*UNDECODABLE):
                    lease = msgspec.json.decode(event.object, type=Lease)
                    if lease.phase == FULFILLED and (grant := recorded_grant(lease, inventory)):
                        records.append(usage.usage_record_of(lease, grant, now()))
            if int(seen.metadata.resource_version) >= int(goal):
                break
    return records


@dataclass
class _Backlog:
    records: dict[str, UsageRecord] = field(default_factory=dict)
    """By uid."""
    caught_up: bool = False
    """It has the releases that the last leader did not record."""
    rested_at: float = 0
    tried: asyncio.Event = field(default_factory=asyncio.Event)


class Accounting:
    def __init__(self, manager: Manager, cluster: ClusterState) -> None:
        self._client, self._cluster = manager.client, cluster
        self._backlogs: defaultdict[str, _Backlog] = defaultdict(_Backlog)
        self._enqueue = manager.keyed_controller("usage", self._reconcile, workers=4).enqueue

    def catch_up(self, namespace: str) -> None:
        self._enqueue(Key(namespace, HISTORY_NAME))

    def granted(self, lease: Lease, grant: Grant) -> None:
        _log("granted", replace(usage.usage_record_of(lease, grant, now()), held_seconds=0))
        if grant.backfilled:
            metrics.BACKFILLED.labels(lease.metadata.namespace).inc()

    async def releasing(self, lease: Lease, grant: Grant) -> None:
        """After a quiet time the record's version is too old to go back to, so it is renewed."""
        if lease.phase == FULFILLED:
            backlog = self._note(usage.usage_record_of(lease, grant, now()))
            if time.monotonic() >= backlog.rested_at:
                backlog.tried.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(backlog.tried.wait(), _LONGEST_DELAY)

    def released(self, lease: Lease, grant: Grant) -> None:
        """It is noted here too, since a Lease may have been removed by force."""
        if lease.phase == FULFILLED:
            _log("released", record := usage.usage_record_of(lease, grant, now()))
            self._note(record)

    def _note(self, record: UsageRecord) -> _Backlog:
        backlog = self._backlogs[record.namespace]
        if len(backlog.records) < _MOST_PENDING:
            backlog.records.setdefault(record.uid, record)
        else:
            log.warning("the usage of %s is lost, since the record cannot be written", record.lease)
        self._enqueue(Key(record.namespace, HISTORY_NAME), backlog.rested_at - time.monotonic())
        return backlog

    async def _reconcile(self, key: Key) -> float | None:
        backlog = self._backlogs[key.namespace]
        if (pause := backlog.rested_at - time.monotonic()) > 0:
            return pause
        backlog.rested_at = time.monotonic() + _PAUSE_SECONDS
        try:
            wrote = await self._record(key.namespace, backlog)
        finally:
            backlog.tried.set()
        if not wrote:
            backlog.rested_at = 0
        if not backlog.records and key.namespace not in self._cluster.namespaces:
            del self._backlogs[key.namespace]
        return 0 if backlog.records else None

    async def _record(self, namespace: str, backlog: _Backlog) -> bool:
        stored, history = await stored_history(self._client, namespace)
        if not backlog.caught_up:
            if history.sizes:
                self._cluster.last_known(namespace).learn(history.sizes)
                self._cluster.on_news(namespace)
            await self._replay(namespace, history, backlog)
        if not backlog.records:
            return False
        # The order matters. What is gone now went before this version, and is never told again.
        leases = self._cluster.last_known(namespace).leases.values()
        gone = history.counted - {usage.short_uid(it.metadata.uid) for it in leases}
        version = await current_version(self._client, namespace)
        records = list(backlog.records.values())
        if new := sum(map(history.add, records)):
            history.version, history.counted = version, history.counted - gone
            history.sizes = self._cluster.last_known(namespace).jobs.sizes
            try:
                await self._write(namespace, stored, history)
            except NotFound:
                if stored:
                    raise
                log.info("the namespace has gone, and its record of use with it")
        for record in records:
            del backlog.records[record.uid]
        return bool(new)

    async def _replay(self, namespace: str, history: UsageHistory, backlog: _Backlog) -> None:
        inventory = self._cluster.last_known(namespace).inventory
        try:
            missed = await released_since(self._client, namespace, history.version, inventory)
        except HistoryGone:
            missed = []
            log.info(
                "the Leases' history is gone, so a release just before the takeover may be missed"
            )
        backlog.records = {it.uid: it for it in missed} | backlog.records
        backlog.caught_up = True

    async def _write(self, namespace: str, stored: ConfigMap | None, history: UsageHistory) -> None:
        if not stored:
            # Unlike a creation, this can be allowed for one name. It overwrites no data.
            empty = {"metadata": {"namespace": namespace, "name": HISTORY_NAME}}
            if (stored := await self._client.apply(ConfigMap, empty)).data:
                raise Conflict("the record has just been made", 409)
        await self._client.patch(stored, {"data": history.changes()})


def _log(event: str, record: UsageRecord) -> None:
    fields = {"event": event, **msgspec.to_builtins(record)}
    pools, networks = ", ".join(record.pools), ", ".join(record.networks)
    held = [f"{pools} with {networks}"] * bool(pools) + list(dict.fromkeys(record.resources))
    log.info("%s %s", event, ", ".join(held), extra={"fields": fields})
