"""Incidents: the times at which a check's trouble was worth telling of."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from checkstore import rows
from checkstore.columns import key_of, micro
from checkstore.database import Conditions, Database
from checkstore.pacing import pace

Ending = Literal["recovered", "paused", "deleted", "superseded"]
Kind = Literal["failing", "invalid", "unknown", "warning", "posted"]
OF_CHECKS: tuple[Kind, ...] = ("failing", "invalid", "unknown")
"""The kinds that mean that a check does not pass."""

# A closed row is final, so a replica that has fallen behind cannot open it again.
SET = """INSERT INTO watchbill_incidents VALUES (...) ON CONFLICT (id) DO UPDATE SET
    started = excluded.started, closed = excluded.closed, item = excluded.item,
    written = excluded.written WHERE watchbill_incidents.closed IS NULL"""


class Incident(Struct, frozen=True, kw_only=True, gc=False):
    """Times are seconds since 1970."""

    id: str
    check_id: str
    name: str
    type: str
    canary_name: str
    canary_namespace: str
    labels: dict[str, str]
    severity: str
    kind: Kind
    """The state that opened it, or a warning, or one that a person has posted."""
    cause: str
    """That of its first failure."""
    start: float
    opened: float
    """When it was certain that this is an incident."""
    end: float = 0
    closed: float = 0
    """When it was certain that it is over."""
    ending: Ending | None = None
    revision: int = 0
    """Counts its changes."""
    symptoms: tuple[str, ...] = ()
    """Stands for each kind of failure that it has had."""
    latest_cause: str = ""
    """That of the latest new kind of failure, if there was more than one kind."""
    changed: float = 0
    """When that was certain."""
    held: bool = False
    """Nobody is to be told, since what its check stands behind has failed, or may have."""
    suppressed_by: str = ""
    """The id of the incident that it is held for."""
    released: float = 0
    """When it stopped being held."""
    pages: tuple[str, ...] = ()
    """For a posted one: the StatusPages that show it. Empty means all of its namespace."""

    @property
    def track(self) -> str:
        """A check has at most one open incident, and beside it one warning."""
        return track(self.check_id, is_warning=self.kind == "warning")

    def but(self, **changes: Any) -> "Incident":
        return replace(self, revision=self.revision + 1, **changes)

    def ended(self, ending: Ending, end: float, now: float) -> "Incident":
        """One whose cause was never found is told after all."""
        held = bool(self.suppressed_by)
        return self.but(end=max(end, self.start), closed=now, ending=ending, held=held)


def track(check_id: str, *, is_warning: bool) -> str:
    return f"{check_id}/warning" if is_warning else check_id


def row(it: Incident) -> tuple[Any, ...]:
    """For SET, which also needs the time of the write."""
    place = key_of(it.check_id), it.canary_namespace, it.canary_name
    times = micro(it.start), micro(it.closed) or None
    return it.id, *place, it.kind, *times, msgspec.json.encode(it).decode()


_MOST_WITH_UPDATES = 200
_INCIDENT = msgspec.json.Decoder(Incident)


class Filter(NamedTuple):
    """What is None does not filter."""

    namespaces: Collection[str] | None = None
    checks: Collection[str] | None = None
    canary: str | None = None
    kinds: Collection[str] | None = None
    open: bool | None = None
    since: float | None = None
    """Only those that were not yet closed at this time."""
    until: float | None = None
    started_since: float | None = None
    after: tuple[int, str] | None = None
    """The `position` of the last one of the previous page."""


def position(incident: Incident) -> tuple[int, str]:
    return micro(incident.start), incident.id


async def where(database: Database, condition: str, *arguments: Any) -> list[Incident]:
    stored = await database.read(
        f"SELECT id, item FROM watchbill_incidents WHERE {condition}", *arguments
    )
    found = []
    for id, text in stored:
        await pace()
        if incident := rows.decoded(_INCIDENT, text, "incidents", id):
            found.append(incident)
    return found


async def of_retired_checks(database: Database) -> list[Incident]:
    """Those that are still open."""
    retired = "SELECT key FROM watchbill_checks WHERE retired IS NOT NULL"
    return await where(database, f"closed IS NULL AND key IN ({retired})")


async def with_updates(database: Database, namespace: str, since: float) -> list[Incident]:
    """Those that somebody has written of, and that were not yet closed at `since`."""
    written_of = "id IN (SELECT incident FROM watchbill_notes WHERE kind = 'update')"
    recent = "namespace = $1 AND (closed IS NULL OR closed > $2)"
    order = f"ORDER BY closed IS NULL DESC, started DESC LIMIT {_MOST_WITH_UPDATES}"
    return await where(database, f"{written_of} AND {recent} {order}", namespace, micro(since))


async def matching(database: Database, wanted: Filter, limit: int) -> list[Incident]:
    """The newest first."""
    terms = Conditions()
    if wanted.namespaces is not None:
        terms.add("namespace = ANY({})", list(wanted.namespaces))
    if wanted.checks is not None:
        terms.add("key = ANY({})", list(map(key_of, wanted.checks)))
    if wanted.canary:
        terms.add("canary = {}", wanted.canary)
    if wanted.kinds is not None:
        terms.add("kind = ANY({})", list(wanted.kinds))
    if wanted.open is not None:
        terms.add("closed IS NULL" if wanted.open else "closed IS NOT NULL")
    if wanted.since is not None:
        terms.add("(closed IS NULL OR closed > {})", micro(wanted.since))
    if wanted.until is not None:
        terms.add("started < {}", micro(wanted.until))
    if wanted.started_since is not None:
        terms.add("started >= {}", micro(wanted.started_since))
    if wanted.after:
        terms.add("(started, id) < ({}, {})", *wanted.after)
    order = f"ORDER BY started DESC, id DESC LIMIT {limit:d}"
    return await where(database, f"{terms} {order}", *terms.arguments)


async def namespaces(database: Database) -> set[str]:
    return {
        name
        for (name,) in await database.read("SELECT DISTINCT namespace FROM watchbill_incidents")
    }
