"""Decides which unhealthy member to replace, and why the others must wait.

A replacement is three writes, and the Nodes alone say how far it has come: the spare joins with
a record that names the sick member; that member is retired; the record is marked done.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from k8score.units import parse_duration
from watchbill_nodes.api.annotations import Cause, Repair, Replacement
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import (
    EXEMPT_UNTIL,
    REPLACED,
    REPLACES,
    Remediation,
    Symptom,
)

# A replacement that falls ill this soon counts against the role, and not against the machine.
MOST_NAMES = 5
_SOON = timedelta(hours=24)
_LONGEST_STREAK = 2
# A machine that does not come back from a planned reboot is sick like any other.
_LONGEST_REBOOT = timedelta(hours=1)
_REBOOT_MARKS = {
    "weave.works/kured-reboot-in-progress": None,  # its value is a time
    "machineconfiguration.openshift.io/state": "Working",
    "flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress": "true",
}
_EXCLUDED = "remediation.medik8s.io/exclude-from-remediation"
_NEVER = datetime.max.replace(tzinfo=UTC)

HEALTHY, WAITING, REPLACING = "AllHealthy", "Waiting", "Replacing"
OUTAGE, RATE_LIMITED, FOLLOWS_ROLE = "TooManyUnhealthy", "RateLimited", "FaultFollowsRole"
NO_SPARE, EXEMPT, PAUSED, REPAIRING = "NoSpareNodesFound", "Exempt", "Paused", "Repairing"


class Illness(NamedTuple):
    node: Node
    reason: str
    since: datetime | None
    lasting: timedelta
    exempt_until: datetime | None = None

    def due(self, now: datetime, not_before: datetime | None = None) -> datetime:
        """When it will have lasted long enough, counted from `not_before` at the earliest."""
        if not self.lasting:
            return now
        if not self.since or self.since - now >= _SOON:  # a far future could overflow
            return _NEVER
        return max(self.since, not_before or self.since) + self.lasting


class Assessment(NamedTuple):
    reason: str
    message: str
    replace: Illness | None = None
    streak: int = 1
    wake_at: datetime | None = None


class Past(NamedTuple):
    """What a role's Nodes do not show as they are now."""

    last_replacement: datetime | None = None
    outage_ended: datetime | None = None


def symptoms(node: Node, policy: Remediation) -> list[tuple[Symptom, datetime | None]]:
    """Those that the Node shows now, each with the time that it began."""
    return [
        (symptom, condition.last_transition_time)
        for symptom in policy.conditions
        for condition in node.status.conditions
        if condition.type == symptom.type and condition.status == symptom.status
    ]


def illnesses(
    members: Iterable[Node], policy: Remediation, now: datetime, first_seen: Mapping[str, datetime]
) -> list[Illness]:
    """One for each unhealthy member, the most overdue first.

    `first_seen` is by uid. It keeps the clock running for a Node that goes from one watched
    status to another, such as from Ready=Unknown to Ready=False and back.
    """

    def illness(node: Node, symptom: Symptom, since: datetime | None) -> Illness:
        if since and (seen := first_seen.get(f"{node.metadata.uid} {symptom.type}")):
            since = min(since, seen)
        reason = f"{symptom.type}={symptom.status} for {symptom.lasting}"
        lasting = timedelta(seconds=parse_duration(symptom.lasting))
        return Illness(node, reason, since, lasting, exempt_until(node, since, now))

    def by_due(it: Illness) -> tuple[datetime, str]:
        return it.due(now), it.node.name

    found = [
        min((illness(node, *pair) for pair in shown), key=by_due)
        for node in members
        if (shown := symptoms(node, policy))
    ]
    return sorted(found, key=by_due)


def exempt_until(node: Node, since: datetime | None, now: datetime) -> datetime | None:
    """When the exemption of a Node that fell ill at `since` ends; None if it has none now."""
    annotations, ends = node.metadata.annotations, [now]
    if text := annotations.get(EXEMPT_UNTIL):
        # A time that cannot be read still shows what its writer wanted.
        ends.append(_time_in(text) or _NEVER)
    if node.metadata.labels.get(_EXCLUDED) == "true":
        ends.append(_NEVER)
    marks = _REBOOT_MARKS.items()
    if any(key in annotations and value in (None, annotations[key]) for key, value in marks):
        ends.append(min(since or now, now) + _LONGEST_REBOOT)
    return max(ends) if max(ends) > now else None


def has_unreadable_exemption(node: Node) -> bool:
    text = node.metadata.annotations.get(EXEMPT_UNTIL)
    return bool(text and not _time_in(text))


def _time_in(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text.strip())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def format_end(end: datetime) -> str:
    return "further notice" if end == _NEVER else format_time(end)


def assess(
    ill: Sequence[Illness], members: Sequence[Node], policy: Remediation, past: Past, now: datetime
) -> Assessment:
    if not ill:
        return Assessment(HEALTHY, "no member matches spec.remediation.conditions")
    # 1. Set the exempt members aside. They do not count towards an outage either.
    ends = {it.node.name: it.exempt_until for it in ill if it.exempt_until}
    soonest = min(ends.values(), default=_NEVER)
    if not (counted := [it for it in ill if not it.exempt_until]):
        assessment = Assessment(
            EXEMPT, f"{format_names(list(ends))} is exempt until {format_end(soonest)}"
        )
    else:
        assessment = _assess(counted, members, policy, past, now)
    wake_at = min(assessment.wake_at or _NEVER, soonest)
    return assessment._replace(wake_at=None if wake_at == _NEVER else wake_at)


def _assess(
    ill: Sequence[Illness], members: Sequence[Node], policy: Remediation, past: Past, now: datetime
) -> Assessment:
    # 2. Too many at once is an outage, which no replacement mends.
    limit = policy.max_unhealthy
    most = limit if isinstance(limit, int) else len(members) * int(limit[:-1]) // 100
    if len(ill) > most:
        shown = limit if most or limit == 0 else f"{limit}, which rounds down to 0"
        return Assessment(
            OUTAGE,
            f"{len(ill)} of {len(members)} members are unhealthy and maxUnhealthy is {shown}, "
            f"so none is replaced: {format_names([illness.node.name for illness in ill])}",
        )
    # 3. Pass over those that are being repaired in place, and faults that follow the role.
    if not (free := [it for it in ill if not is_being_repaired(it.node)]):
        return Assessment(REPAIRING, f"{ill[0].node.name} is being repaired in place")
    if not (replaceable := [it for it in free if _streak(it) <= _LONGEST_STREAK]):
        return Assessment(
            FOLLOWS_ROLE,
            f"{free[0].node.name} is the second replacement in a row to fall ill within a day, so "
            f"it stays. To replace it anyway, remove its annotation {REPLACES}",
        )
    # 4. The most overdue one must have had its full time, also since the last outage.
    recoveries = _recoveries(members, ill, policy, now)
    ended = min(past.outage_ended, now) if past.outage_ended else None

    def due(it: Illness) -> datetime:
        # The times of the others' recoveries show an outage that no leader saw.
        later = [at for at in recoveries if it.since and at > it.since]
        unseen = later[most - len(ill) : most - len(ill) + 1]
        return it.due(now, max(filter(None, [ended, *unseen]), default=None))

    first = min(replaceable, key=due)
    name, at = first.node.name, due(first)
    if at == _NEVER:
        message = f"{name} is unhealthy, but its condition does not say since when"
        return Assessment(WAITING, message)
    if at > now:
        return Assessment(
            WAITING, f"{name} will have had {first.reason} at {format_time(at)}", wake_at=at
        )
    # 5. Keep to the pause and to the least time between two replacements.
    if policy.paused:
        return Assessment(PAUSED, f"{name} has had {first.reason}, but remediation is paused")
    interval = timedelta(seconds=parse_duration(policy.min_interval))
    if past.last_replacement and (allowed := min(past.last_replacement, now) + interval) > now:
        message = f"{name} has had {first.reason}, but no member is replaced before"
        return Assessment(RATE_LIMITED, f"{message} {format_time(allowed)}", wake_at=allowed)
    return Assessment(REPLACING, f"{name} has had {first.reason}", first, _streak(first))


def _recoveries(
    members: Iterable[Node], ill: Iterable[Illness], policy: Remediation, now: datetime
) -> list[datetime]:
    """When each healthy member's watched conditions last changed, the latest first."""
    types, sick = {it.type for it in policy.conditions}, {it.node.name for it in ill}
    changes = (
        [it.last_transition_time or _NEVER for it in node.status.conditions if it.type in types]
        for node in members
        if node.name not in sick
    )
    return sorted((max(times) for times in changes if times and max(times) <= now), reverse=True)


def is_being_repaired(node: Node) -> bool:
    return bool((repair := Repair.of(node)) and repair.under_way)


def _streak(illness: Illness) -> int:
    joined = Replacement.of(illness.node)
    if joined and not joined.cause and (illness.since or joined.at) - joined.at < _SOON:
        return joined.streak + 1
    return 1


def history(nodes: Iterable[Node]) -> list[Replacement]:
    """The replacements of which either Node still has the record, newest first."""
    found = {
        (record.at, record.node, record.by): record
        for node in nodes
        for key in (REPLACES, REPLACED)
        if key in node.metadata.annotations and (record := Replacement.of(node, key))
    }
    return [found[key] for key in sorted(found, reverse=True)]


def last_replacements(nodes: Iterable[Node]) -> dict[str, datetime]:
    """By template. Planned moves do not count."""
    return {it.template: it.at for it in reversed(history(nodes)) if it.cause == Cause.UNHEALTHY}


def format_names(names: Sequence[str], total: int = 0) -> str:
    """Give the `total` if these are only some."""
    more = (total or len(names)) - MOST_NAMES
    return ", ".join(sorted(names)[:MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def format_time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
