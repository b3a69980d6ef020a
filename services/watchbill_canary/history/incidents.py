"""Reads stored incidents."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from watchbill_canary.decisions.incidents import Incident
from watchbill_canary.history import rows
from watchbill_canary.history.database import Database
from watchbill_canary.history.schema import key_of, micro

_INCIDENT = msgspec.json.Decoder(Incident)


class Filter(NamedTuple):
    """What is None does not filter."""

    namespaces: Collection[str] | None = None
    checks: Collection[str] | None = None
    canary: str | None = None
    kind: str | None = None
    open: bool | None = None
    since: float | None = None
    """Only those that were not yet closed at this time."""
    until: float | None = None
    after: tuple[int, str] | None = None
    """The `position` of the last one of the previous page."""


def position(incident: Incident) -> tuple[int, str]:
    return micro(incident.start), incident.id


async def where(database: Database, condition: str, *arguments: Any) -> list[Incident]:
    stored = await database.read(
        f"SELECT id, item FROM watchbill_incidents WHERE {condition}", *arguments
    )
    return list(
        filter(None, (rows.decoded(_INCIDENT, text, "incidents", id) for id, text in stored))
    )


async def matching(database: Database, wanted: Filter, limit: int) -> list[Incident]:
    """The newest first."""
    conditions, arguments = ["true"], list[Any]()

    def given(value: Any) -> str:
        arguments.append(value)
        return f"${len(arguments)}"

    if wanted.namespaces is not None:
        conditions.append(f"namespace = ANY({given(list(wanted.namespaces))})")
    if wanted.checks is not None:
        conditions.append(f"key = ANY({given(list(map(key_of, wanted.checks)))})")
    conditions += [
        f"{name} = {given(v)}" for name in ("canary", "kind") if (v := getattr(wanted, name))
    ]
    if wanted.open is not None:
        conditions.append("closed IS NULL" if wanted.open else "closed IS NOT NULL")
    if wanted.since is not None:
        conditions.append(f"(closed IS NULL OR closed > {given(micro(wanted.since))})")
    if wanted.until is not None:
        conditions.append(f"started < {given(micro(wanted.until))}")
    if wanted.after:
        conditions.append(f"(started, id) < ({given(wanted.after[0])}, {given(wanted.after[1])})")
    order = f"ORDER BY started DESC, id DESC LIMIT {limit:d}"
    return await where(database, f"{' AND '.join(conditions)} {order}", *arguments)


async def namespaces(database: Database) -> set[str]:
    return {
        name
        for (name,) in await database.read("SELECT DISTINCT namespace FROM watchbill_incidents")
    }
