"""Outages that no single role can see: those of the whole cluster, and of a failure domain."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from watchbill_nodes.api.annotations import Step
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import ALREADY_CORDONED
from watchbill_nodes.decisions.plans import Snapshot
from watchbill_nodes.decisions.remediation import MOST_NAMES, exempt_until, format_names, symptoms
from watchbill_nodes.decisions.role import Role

# Nodes that were ill long before another fell ill say nothing of its cause, unless they are most.
_TOGETHER = timedelta(minutes=15)
_ALWAYS = datetime.min.replace(tzinfo=UTC) + _TOGETHER
_NEVER = datetime.max.replace(tzinfo=UTC)


class _Ill(NamedTuple):
    node: Node
    since: datetime | None


class _Scope:
    """The ill Nodes of the cluster or of one domain. An outage's victims are the latest of them."""

    def __init__(self, name: str, ill: Iterable[_Ill], size: int, limit: int) -> None:
        self._name, self._size, self._limit = name, size, limit
        latest_first = sorted(ill, key=lambda it: (_age(it.since), it.node.name))
        self._ages = [_age(it.since) for it in latest_first]
        self._nodes = [it.node for it in latest_first]
        roles = [it.member_of for it in self._nodes]
        self._of_one_role = len(list(takewhile(lambda it: it == roles[0], roles)))

    def count_victims(self, earliest: datetime) -> int:
        if (recent := bisect_right(self._ages, _age(earliest))) > self._limit:
            return recent
        ill = len(self._nodes)
        return ill if ill > self._limit and 2 * ill > self._size else 0

    def are_all_members(self, victims: int, role: Role) -> bool:
        return victims <= self._of_one_role and self._nodes[0].member_of == role.name

    def describe(self, victims: int) -> str:
        names = format_names([it.name for it in self._nodes[: min(victims, MOST_NAMES)]], victims)
        together = f"{victims} Nodes of {self._name} are unhealthy together"
        return f"{together}, and the limit is {self._limit}: {names}"


class Outages:
    """It counts every Node that is not Ready, ours or not, and each with its role's conditions."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._fleet, self._limits, self._now = snapshot.fleet, snapshot.limits, snapshot.now
        fleet = self._fleet
        suspects = fleet.not_ready | {name: node for name, (node, _) in fleet.repairs.items()}
        for roster in fleet.rosters.values():
            suspects |= roster.notable
        self._ill = {name: ill for name, node in suspects.items() if (ill := self._illness(node))}
        self._cluster = _Scope(
            "the cluster", self._ill.values(), len(fleet.nodes), self._limits.max_unhealthy
        )
        self._domains: dict[str, dict[str, _Scope]] = {}

    def around(self, node: Node, role: Role) -> str:
        """Describes the outage that this Node may be a victim of; empty if there is none."""
        own = self._ill.get(node.name)
        since = own.since if own else self._now
        earliest = max(min(since or _ALWAYS, self._now), _ALWAYS) - _TOGETHER
        # A role's own maxUnhealthy has judged the Nodes that are all its members.
        victims = self._cluster.count_victims(earliest)
        if victims and not self._cluster.are_all_members(victims, role):
            return self._cluster.describe(victims)
        cuts_power = bool(role.spec.remediation and role.spec.remediation.repair)
        for key in dict.fromkeys([*self._limits.failure_domains, role.spec.topology_key]):
            if domain := self._crowded_domains(key).get(node.metadata.labels.get(key, "")):
                victims = domain.count_victims(earliest)
                if victims and (cuts_power or not domain.are_all_members(victims, role)):
                    return domain.describe(victims)
        return ""

    def _crowded_domains(self, key: str) -> dict[str, _Scope]:
        """Those with more ill Nodes than the limit, by their value of that label."""
        if key not in self._domains:
            limit, ill = self._limits.max_unhealthy_per_domain, defaultdict[str, list[_Ill]](list)
            for it in self._ill.values():
                ill[it.node.metadata.labels.get(key, "")].append(it)
            crowded = [value for value in ill if value and len(ill[value]) > limit]
            nodes = self._fleet.nodes.values() if crowded else ()
            sizes = Counter(it.metadata.labels.get(key) for it in nodes)
            self._domains[key] = {
                value: _Scope(f"{key}={value}", ill[value], sizes[value], limit)
                for value in crowded
            }
        return self._domains[key]

    def _illness(self, node: Node) -> _Ill | None:
        _, repair = self._fleet.repairs.get(node.name, (None, None))
        role = self._fleet.roles.get(repair.template if repair else node.member_of or "")
        policy = role.spec.remediation if role else None
        times = [since for _, since in symptoms(node, policy)] if policy else []
        if node.reports_not_ready:
            times += [
                it.last_transition_time for it in node.status.conditions if it.type == "Ready"
            ]
        if not times:
            return None
        since = min(filter(None, [*times, repair.started if repair else None]), default=None)
        # A Node that a person has in hand is down for a reason that is known.
        is_known = node.spec.unschedulable
        if repair:
            is_known = (
                repair.step == Step.QUARANTINED or ALREADY_CORDONED in node.metadata.annotations
            )
        return None if is_known or exempt_until(node, since, self._now) else _Ill(node, since)


def _age(since: datetime | None) -> timedelta:
    """It only orders. An illness with no time counts as the latest."""
    return _NEVER - (since or _NEVER)
