"""The Pools that have something free, best first. It follows each grant, and looks at no others."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import NamedTuple

from watchbill_lease.decisions.demand import UNKNOWN_SIZE, Demand
from watchbill_lease.decisions.grants import Grant, Holdings, left_of
from watchbill_lease.decisions.inventory import Offer
from watchbill_lease.decisions.matches import Matches, of_types

_KEPT_RANKINGS = 64


class Vacancy(NamedTuple):
    """The best sorts first."""

    preference: tuple[int, bool, float]
    name: str
    vcpus: int
    memory: int

    @classmethod
    def of(cls, demand: Demand, offer: Offer, vcpus: int, memory: int) -> "Vacancy":
        """For a Pool with this much free."""
        spec, cramped = offer.pool.spec, False
        # The divisors leave the overcommit ratio out, as the original's do.
        score = vcpus / max(spec.vcpus, 1) + memory / max(spec.memory, 1)
        # More leases may follow. They would need another Network here, or room for their machines.
        if demand.job_size == UNKNOWN_SIZE:
            cramped = len(offer.networks) <= demand.networks
            score = offer.vcpus if demand.network_only else score
        return cls((demand.untolerated(offer), cramped, -score), offer.name, vcpus, memory)


class Ranking:
    """For the demands that differ only in their sizes. It may list a Pool that proves unusable."""

    def __init__(self, smallest: Demand, offers: Iterable[Offer], holdings: Holdings) -> None:
        self.best_first: list[Vacancy] = []
        self.by_name: dict[str, Vacancy] = {}
        self._smallest, self._holdings = smallest, holdings
        self._offers = {offer.name: offer for offer in offers if not offer.closed}
        self._largest: list[tuple[int, int]] | None = None
        self.outdated = set(self._offers)

    def covers(self, demand: Demand) -> bool:
        if self.best_first and covered(demand, [self.best_first[0][2:]]):
            return True
        if self._largest is None:
            self._largest = largest(it[2:] for it in self.best_first)
        return covered(demand, self._largest)

    def catch_up(self) -> None:
        smallest, held = self._smallest, self._holdings.holders
        for offer in filter(None, map(self._offers.get, self.outdated)):
            if old := self.by_name.pop(offer.name, None):
                del self.best_first[bisect_left(self.best_first, old)]
            vcpus, memory = (max(it, 0) for it in left_of(offer, self._holdings))
            if covered(smallest, [(vcpus, memory)]) and any(
                net.port_group not in held for net in of_types(offer, smallest)
            ):
                new = self.by_name[offer.name] = Vacancy.of(smallest, offer, vcpus, memory)
                insort(self.best_first, new)
            self._largest = None
        self.outdated.clear()


class Vacancies:
    def __init__(self, matches: Matches, holdings: Holdings) -> None:
        self._matches, self._holdings = matches, holdings
        self._rankings: dict[Demand, Ranking] = {}

    def note(self, grant: Grant) -> None:
        """Call it when the grant has come or gone."""
        inventory = self._matches.inventory
        names = inventory.charged_for(grant.pools)
        names.update(it.name for id in grant.port_groups for it in inventory.reached_by.get(id, ()))
        for ranking in self._rankings.values():
            ranking.outdated |= names

    def ranking(self, demand: Demand) -> Ranking:
        smallest = demand._replace(
            vcpus=min(demand.vcpus, 1),
            memory=min(demand.memory, 1),
            job_size=UNKNOWN_SIZE if demand.job_size == UNKNOWN_SIZE else 1,
            duration=0,
        )
        if not (ranking := self._rankings.get(smallest)):
            if len(self._rankings) >= _KEPT_RANKINGS:
                self._rankings.popitem()  # the newest, or a round over many would keep none
            ranking = Ranking(smallest, self._matches.offers(demand), self._holdings)
            self._rankings[smallest] = ranking
        if ranking.outdated:
            ranking.catch_up()
        return ranking


def covered(demand: Demand, sizes: Iterable[tuple[int, int]]) -> bool:
    return any(demand.vcpus <= vcpus and demand.memory <= memory for vcpus, memory in sizes)


def largest(sizes: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Leaves out each size that another covers."""
    kept: list[tuple[int, int]] = []
    for vcpus, memory in sorted(set(sizes), reverse=True):
        if not kept or memory > kept[-1][1]:
            kept.append((vcpus, memory))
    return kept
