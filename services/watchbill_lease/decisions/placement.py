"""Where a lease goes, given what is free."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from watchbill_lease.decisions.demand import Demand
from watchbill_lease.decisions.grants import Grant, Holdings
from watchbill_lease.decisions.inventory import Inventory, Net, Offer
from watchbill_lease.decisions.search import Costs, SearchTooLong, search


class FreeCapacity:
    """What is free right now, less what is being kept for leases further up the queue."""

    def __init__(
        self, inventory: Inventory, holdings: Holdings, cooling: Iterable[str] = ()
    ) -> None:
        self.inventory = inventory
        self.holdings = holdings
        self._kept_vcpus: Counter[str] = Counter()
        self._kept_memory: Counter[str] = Counter()
        self._withheld = {inventory.nets[n].port_group for n in cooling if n in inventory.nets}
        self._ceilings: dict[tuple[str, ...], tuple[int, int]] = {}

    def vcpus(self, offer: Offer) -> int:
        used = self.holdings.vcpus.get(offer.name, 0) + self._kept_vcpus.get(offer.name, 0)
        return max(offer.vcpus - used, 0)

    def memory(self, offer: Offer) -> int:
        used = self.holdings.memory.get(offer.name, 0) + self._kept_memory.get(offer.name, 0)
        return max(offer.memory - used, 0)

    def among(self, nets: Iterable[Net]) -> Iterator[Net]:
        """Those of `nets` that are free."""
        held, withheld = self.holdings.holders, self._withheld
        return (
            net
            for net in nets
            if not (net.port_group in held or net.name in held or net.port_group in withheld)
        )

    def usable(self, demand: Demand, offer: Offer, shared: Sequence[str]) -> dict[Net, int]:
        return dict(self._cheapest_first(demand, offer, shared))

    def _cheapest_first(
        self, demand: Demand, offer: Offer, shared: Sequence[str], offset: int = 0
    ) -> Costs:
        """The job's own Networks come first. `offset` varies the pick among the free ones."""
        listed = (offer.networks.get(name) for name in shared)
        yield from ((net, 0) for net in listed if net and net.grantable)
        for cost, type in enumerate(demand.types, 1):
            if nets := offer.grantable.get(type):
                start = offset % len(nets)
                turned = (nets[index] for index in range(start - len(nets), start))
                yield from ((net, cost) for net in self.among(turned))

    def shared(self, demand: Demand, job: str) -> list[str]:
        return self.holdings.shareable(job) if demand.vcpus or demand.memory else []

    def could_hold(self, demand: Demand) -> bool:
        """A quick test that is never wrong when it says no, for a lease that shares nothing."""
        if demand.types not in self._ceilings:
            offers = [
                offer
                for offer in self.inventory.offers.values()
                if not offer.closed and any(self._cheapest_first(demand, offer, ()))
            ]
            self._ceilings[demand.types] = (
                max(map(self.vcpus, offers), default=-1),
                max(map(self.memory, offers), default=-1),
            )
        vcpus, memory = self._ceilings[demand.types]
        return demand.vcpus <= vcpus and demand.memory <= memory

    def place(self, demand: Demand, job: str = "", offset: int = 0) -> Grant | None:
        """The best grant that fits, if one does. Raises SearchTooLong."""
        offers = [
            offer
            for offer in self.inventory.offers.values()
            if self.vcpus(offer) >= demand.vcpus
            and self.memory(offer) >= demand.memory
            and not (offer.closed or demand.mismatch(offer))
        ]
        offers.sort(key=lambda offer: (demand.untolerated(offer), -self._score(offer)))
        shared = self.shared(demand, job)
        found = search(demand, offers, lambda it: self._cheapest_first(demand, it, shared, offset))
        return found and Grant(
            pools=tuple(offer.name for offer in found.offers),
            networks=tuple(net.name for net in found.nets),
            port_groups=tuple(net.port_group for net in found.nets),
            vcpus=demand.vcpus,
            memory=demand.memory,
            job=job,
        )

    def keep_for(self, demand: Demand, job: str = "") -> bool:
        """Keeps what a waiter needs where it is nearest to fitting, if it ever can fit.

        Later leases get only what is left over there. So the waiter's shortfall never grows, it
        is served once today's holders have gone, and other pools work on meanwhile.
        """
        shared = self.shared(demand, job)
        free = {
            offer: self.usable(demand, offer, shared)
            for offer in self.inventory.offers.values()
            if is_big_enough(offer, demand) and not (offer.closed or demand.mismatch(offer))
        }

        def shortfall(offer: Offer) -> float:
            return (
                _lacking(demand.vcpus, self.vcpus(offer))
                + _lacking(demand.memory, self.memory(offer))
                + _lacking(demand.networks, len({net.vlan for net in free[offer]}))
            )

        def free_first(offer: Offer) -> Costs:
            taken = (net for net in of_types(offer, demand) if net not in free[offer])
            return [*free[offer].items(), *((net, len(demand.types) + 1) for net in taken)]

        with suppress(SearchTooLong):
            if found := search(demand, sorted(free, key=shortfall), free_first):
                for offer in found.offers:
                    self._kept_vcpus[offer.name] += demand.vcpus
                    self._kept_memory[offer.name] += demand.memory
                self._withheld.update(net.port_group for net in found.nets)
                self._ceilings.clear()
                return True
        return False

    def _score(self, offer: Offer) -> float:
        # The divisor leaves the overcommit ratio out, as the original's does.
        spec = offer.pool.spec
        return self.vcpus(offer) / max(spec.vcpus, 1) + self.memory(offer) / max(spec.memory, 1)


def of_types(offer: Offer, demand: Demand) -> list[Net]:
    return [net for type in demand.types for net in offer.grantable.get(type, ())]


def is_big_enough(offer: Offer, demand: Demand) -> bool:
    return offer.vcpus >= demand.vcpus and offer.memory >= demand.memory


def is_whole(grant: Grant, demand: Demand, inventory: Inventory) -> bool:
    """Whether a grant that no job was told of yet gives the lease all that it asks for."""
    return (
        not demand.problem()
        and (grant.vcpus, grant.memory) == (demand.vcpus, demand.memory)
        and len(grant.pools) == demand.pools
        and all(
            pool in inventory.offers
            and len(granted_nets(inventory.offers[pool], grant.networks)) >= demand.networks
            for pool in grant.pools
        )
        and all(
            name in inventory.nets and inventory.nets[name].port_group in grant.port_groups
            for name in grant.networks
        )
    )


def granted_nets(offer: Offer, networks: Collection[str]) -> list[Net]:
    return [offer.networks[name] for name in networks if name in offer.networks]


def _lacking(wanted: int, free: int) -> float:
    return max(wanted - free, 0) / max(wanted, 1)
