"""Decides which unhealthy member to replace, and why the others must wait.

A replacement is three writes, and the Nodes alone say how far it has come: the spare joins with
a record that names the sick member; that member is retired; the record is marked done.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Annotated, NamedTuple

import msgspec

from k8score import UNDECODABLE, Model, parse_duration
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import REPLACED, REPLACES, Remediation, Symptom

# A replacement that falls ill this soon counts against the role, and not against the machine.
_PROBATION = timedelta(hours=24)
_LONGEST_STREAK = 2

HEALTHY, WAITING, REPLACING = "AllHealthy", "Waiting", "Replacing"
OUTAGE, RATE_LIMITED, FOLLOWS_ROLE = "TooManyUnhealthy", "RateLimited", "FaultFollowsRole"
NO_SPARE = "NoSpareNodesFound"


class Replacement(Model):
    """Stored as JSON on both Nodes, so only ever add fields."""

    template: str
    node: str
    uid: str
    by: str
    reason: str
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    streak: int = 1
    """How many Nodes in a row have now been put in this place."""
    done: bool = False

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


class Illness(NamedTuple):
    node: Node
    reason: str
    since: datetime | None
    due: datetime | None
    """When it will have lasted long enough. None if the condition does not say when it began."""


class Assessment(NamedTuple):
    reason: str
    message: str
    replace: Illness | None = None
    streak: int = 1
    wake_at: datetime | None = None


def symptoms(node: Node, policy: Remediation) -> list[tuple[Symptom, datetime | None]]:
    """Those that the Node shows now, each with the time that it began."""
    return [
        (symptom, condition.last_transition_time)
        for symptom in policy.conditions
        for condition in node.status.conditions
        if condition.type == symptom.type and condition.status == symptom.status
    ]


def illnesses(members: Iterable[Node], policy: Remediation, now: datetime) -> list[Illness]:
    """One for each unhealthy member, the most overdue first."""
    found = [
        min((_illness(node, *pair, now) for pair in shown), key=_by_due)
        for node in members
        if (shown := symptoms(node, policy))
    ]
    return sorted(found, key=_by_due)


def _illness(node: Node, symptom: Symptom, since: datetime | None, now: datetime) -> Illness:
    lasting = timedelta(seconds=parse_duration(symptom.lasting))
    due: datetime | None = None if lasting else now
    if since and lasting and since - now < _PROBATION:  # a far future could overflow
        due = since + lasting
    return Illness(node, f"{symptom.type}={symptom.status} for {symptom.lasting}", since, due)


def _by_due(illness: Illness) -> tuple[float, str]:
    return illness.due.timestamp() if illness.due else float("inf"), illness.node.name


def judge(
    ill: Sequence[Illness], members: int, policy: Remediation, last: datetime | None, now: datetime
) -> Assessment:
    """`last` is the time of the role's latest replacement."""
    if not ill:
        return Assessment(HEALTHY, "no member matches spec.remediation.conditions")
    limit = policy.max_unhealthy
    if len(ill) > (limit if isinstance(limit, int) else members * int(limit[:-1]) // 100):
        return Assessment(
            OUTAGE,
            f"{len(ill)} of {members} members are unhealthy and maxUnhealthy is {limit}, "
            f"so none is replaced: {listed([illness.node.name for illness in ill])}",
        )
    first = next((illness for illness in ill if _streak(illness) <= _LONGEST_STREAK), None)
    if first is None:
        return Assessment(
            FOLLOWS_ROLE,
            f"{ill[0].node.name} is the second replacement in a row to fall ill within a day, so "
            f"it stays. To replace it anyway, remove its annotation {REPLACES}",
        )
    name = first.node.name
    if first.due is None:
        return Assessment(
            WAITING, f"{name} is unhealthy, but its condition does not say since when"
        )
    if first.due > now:
        message = f"{name} will have had {first.reason} at {_clock(first.due)}"
        return Assessment(WAITING, message, wake_at=first.due)
    interval = timedelta(seconds=parse_duration(policy.min_interval))
    if last and (allowed := min(last, now) + interval) > now:
        message = f"{name} has had {first.reason}, but no member is replaced before"
        return Assessment(RATE_LIMITED, f"{message} {_clock(allowed)}", wake_at=allowed)
    return Assessment(REPLACING, f"{name} has had {first.reason}", first, _streak(first))


def _streak(illness: Illness) -> int:
    joined = replaces(illness.node)
    if joined and (illness.since or joined.at) - joined.at < _PROBATION:
        return joined.streak + 1
    return 1


def replaces(node: Node) -> Replacement | None:
    """The replacement that brought this Node in."""
    return _decode(node.metadata.annotations.get(REPLACES))


def history(nodes: Iterable[Node]) -> list[Replacement]:
    """The replacements of which either Node still exists, newest first."""
    found = {
        (record.at, record.node, record.by): record
        for node in nodes
        for key in (REPLACES, REPLACED)
        if key in node.metadata.annotations and (record := _decode(node.metadata.annotations[key]))
    }
    return [found[key] for key in sorted(found, reverse=True)]


def _decode(text: str | None) -> Replacement | None:
    try:
        return msgspec.json.decode(text, type=Replacement) if text else None
    except UNDECODABLE:
        return None


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(sorted(names)[:5]) + more


def _clock(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"
