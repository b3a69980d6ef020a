"""Logs each grant and release, and adds the releases to their namespace's record of use.

The record is written at most once in ten seconds, with the version of the Leases up to which it is
complete. A new leader has the API server repeat what has happened since, so a crash loses nothing.
"""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from k8score import Conflict, Key, Manager, NotFound, now
from k8score.builtin import ConfigMap
from watchbill_lease.api import FULFILLED, Lease
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.ledger import (
    HistoryGone,
    current_version,
    released_since,
    stored_ledger,
)
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.ledger import LEDGER, Ledger, mark_of
from watchbill_lease.decisions.stays import Stay, stay_of

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 10
_LONGEST_DELAY = 0.25
_MOST_PENDING = 20_000


@dataclass
class _Backlog:
    stays: dict[str, Stay] = field(default_factory=dict)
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
        self._enqueue(Key(namespace, LEDGER))

    def granted(self, lease: Lease, grant: Grant) -> None:
        _log("granted", replace(stay_of(lease, grant, now()), held_seconds=0))
        if grant.backfilled:
            metrics.BACKFILLED.labels(lease.metadata.namespace).inc()

    async def releasing(self, lease: Lease, grant: Grant) -> None:
        """After a quiet time the record's version is too old to go back to, so it is renewed."""
        if lease.phase == FULFILLED:
            backlog = self._note(stay_of(lease, grant, now()))
            if time.monotonic() >= backlog.rested_at:
                backlog.tried.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(backlog.tried.wait(), _LONGEST_DELAY)

    def released(self, lease: Lease, grant: Grant) -> None:
        """It is noted here too, since a Lease may have been removed by force."""
        if lease.phase == FULFILLED:
            _log("released", stay := stay_of(lease, grant, now()))
            self._note(stay)

    def _note(self, stay: Stay) -> _Backlog:
        backlog = self._backlogs[stay.namespace]
        if len(backlog.stays) < _MOST_PENDING:
            backlog.stays.setdefault(stay.uid, stay)
        else:
            log.warning("the usage of %s is lost, since the record cannot be written", stay.lease)
        self._enqueue(Key(stay.namespace, LEDGER), backlog.rested_at - time.monotonic())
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
        if not backlog.stays and key.namespace not in self._cluster.namespaces:
            del self._backlogs[key.namespace]
        return 0 if backlog.stays else None

    async def _record(self, namespace: str, backlog: _Backlog) -> bool:
        stored = await stored_ledger(self._client, namespace)
        ledger = Ledger(stored.data if stored else {})
        if not backlog.caught_up:
            await self._replay(namespace, ledger, backlog)
        if not backlog.stays:
            return False
        # The order matters. What is gone now went before this version, and is never told again.
        leases = self._cluster.last_known(namespace).leases.values()
        gone = ledger.counted - {mark_of(it.metadata.uid) for it in leases}
        version = await current_version(self._client, namespace)
        stays = list(backlog.stays.values())
        if new := sum(map(ledger.add, stays)):
            ledger.version, ledger.counted = version, ledger.counted - gone
            try:
                await self._write(namespace, stored, ledger)
            except NotFound:
                if stored:
                    raise
                log.info("the namespace has gone, and its record of use with it")
        for stay in stays:
            del backlog.stays[stay.uid]
        return bool(new)

    async def _replay(self, namespace: str, ledger: Ledger, backlog: _Backlog) -> None:
        inventory = self._cluster.last_known(namespace).inventory
        try:
            missed = await released_since(self._client, namespace, ledger.version, inventory)
        except HistoryGone:
            missed = []
            log.info(
                "the Leases' history is gone, so a release just before the takeover may be missed"
            )
        backlog.stays = {it.uid: it for it in missed} | backlog.stays
        backlog.caught_up = True

    async def _write(self, namespace: str, stored: ConfigMap | None, ledger: Ledger) -> None:
        if not stored:
            # Unlike a creation, this can be allowed for one name. It overwrites no data.
            empty = {"metadata": {"namespace": namespace, "name": LEDGER}}
            if (stored := await self._client.apply(ConfigMap, empty)).data:
                raise Conflict("the record has just been made", 409)
        await self._client.patch(stored, {"data": ledger.changes()})


def _log(event: str, stay: Stay) -> None:
    fields = {"event": event, **msgspec.to_builtins(stay)}
    pools, networks = ", ".join(stay.pools), ", ".join(stay.networks)
    log.info("%s %s with %s", event, pools, networks, extra={"fields": fields})
