"""Finds pools and networks that go together.

Every pool must reach the same VLANs, and within one datacenter a VLAN is one Network for all.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from watchbill_lease.decisions.demand import Demand
from watchbill_lease.decisions.inventory import Net, Offer

# The general problem is NP-hard. Real inventories need a few hundred steps.
MOST_STEPS = 20_000

Costs = Iterable[tuple[Net, int]]
"""The usable Networks of a pool, cheapest first. One pool needs only the first few."""
_Ways = dict[str, list[tuple[Net, ...]]]
"""For each VLAN, the sets of Networks that would give it to all the pools chosen so far."""


class Placement(NamedTuple):
    offers: tuple[Offer, ...]
    nets: tuple[Net, ...]


class SearchTooLong(Exception):
    """The search gave up after MOST_STEPS."""


def search(
    demand: Demand, offers: Sequence[Offer], usable: Callable[[Offer], Costs]
) -> Placement | None:
    """The placement that uses the earliest `offers`, if there is any placement at all."""
    if demand.pools == 1:
        return _on_one_pool(demand, offers, usable)
    return _Search(demand, usable).extend((), None, offers)


def can_span(demand: Demand, chosen: Sequence[Offer], others: Iterable[Offer]) -> bool:
    """Whether some of `others` can complete `chosen`, as far as counts and vCenters go."""
    missing = demand.pools - len(chosen)
    used = {offer.pool.spec.server for offer in chosen}
    counts = Counter(offer.pool.spec.server for offer in others)
    new = sorted((count for server, count in counts.items() if server not in used), reverse=True)
    spare = (demand.max_vcenters or demand.pools) - len(used)
    return (
        spare >= 0
        and sum(counts[server] for server in used) + sum(new[:spare]) >= missing
        and len(used) + min(missing, spare, len(new)) >= demand.min_vcenters
    )


def _on_one_pool(
    demand: Demand, offers: Sequence[Offer], usable: Callable[[Offer], Costs]
) -> Placement | None:
    for offer in offers if demand.min_vcenters <= 1 else ():
        by_vlan: dict[str, Net] = {}
        for net, _ in usable(offer):
            by_vlan.setdefault(net.vlan, net)
            if len(by_vlan) == demand.networks:
                return Placement((offer,), tuple(by_vlan.values()))
    return None


class _Search:
    def __init__(self, demand: Demand, usable: Callable[[Offer], Costs]) -> None:
        self._demand = demand
        self._usable = usable
        self._costs: dict[Net, int] = {}
        self._by_vlan = cache(self._group)
        self._steps = 0

    def extend(
        self, chosen: tuple[Offer, ...], ways: _Ways | None, others: Sequence[Offer]
    ) -> Placement | None:
        demand = self._demand
        if not can_span(demand, chosen, others):
            return None
        if ways is not None and len(chosen) == demand.pools:
            cheapest = sorted((min(sets, key=self._cost) for sets in ways.values()), key=self._cost)
            return Placement(chosen, sum(cheapest[: demand.networks], ()))
        # A pool that does not go with those chosen cannot go with more of them either.
        joined = {offer: self._join(ways, offer) for offer in others}
        viable = [offer for offer in others if len(joined[offer]) >= demand.networks]
        for index, offer in enumerate(viable):
            if found := self.extend((*chosen, offer), joined[offer], viable[index + 1 :]):
                return found
        return None

    def _join(self, ways: _Ways | None, offer: Offer) -> _Ways:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise SearchTooLong
        own = self._by_vlan(offer)
        if ways is None:
            return {vlan: [(net,) for net in nets] for vlan, nets in own.items()}
        joined = {}
        for vlan in filter(own.__contains__, ways):
            if sets := {
                nets if net in nets else (*nets, net): None
                for nets in ways[vlan]
                for net in own[vlan]
                if net in nets or all(net.datacenter != other.datacenter for other in nets)
            }:
                joined[vlan] = list(sets)
        return joined

    def _group(self, offer: Offer) -> dict[str, list[Net]]:
        costs = dict(self._usable(offer))
        self._costs.update(costs)
        by_vlan: dict[str, list[Net]] = {}
        for net in costs:
            by_vlan.setdefault(net.vlan, []).append(net)
        return by_vlan

    def _cost(self, nets: tuple[Net, ...]) -> int:
        return sum(self._costs[net] for net in nets)
