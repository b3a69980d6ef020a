"""Which Pools could serve a demand if they were empty. It holds as long as the inventory does."""

from collections import Counter

from cachetools import LRUCache

from watchbill_lease.decisions.demand import Demand
from watchbill_lease.decisions.inventory import Inventory, Net, Offer
from watchbill_lease.decisions.search import can_span


class Matches:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self._offers: LRUCache[Demand, list[Offer]] = LRUCache(1024)

    def offers(self, demand: Demand) -> list[Offer]:
        """The Pools that match, less those that no set of Pools for this demand can include."""
        if (shape := demand.shape) not in self._offers:
            offers = [it for it in self.inventory.offers.values() if not shape.mismatch(it)]
            self._offers[shape] = offers if shape.pools == 1 else _with_partners(shape, offers)
        return self._offers[shape]


def of_types(offer: Offer, demand: Demand) -> tuple[Net, ...]:
    return sum((offer.grantable.get(type, ()) for type in demand.types), ())


def _with_partners(shape: Demand, offers: list[Offer]) -> list[Offer]:
    on_vlan: dict[str, list[Offer]] = {}
    for offer in offers:
        for vlan in {net.vlan for net in of_types(offer, shape)}:
            on_vlan.setdefault(vlan, []).append(offer)
    enough = (it for it in on_vlan.values() if len(it) >= shape.pools and can_span(shape, (), it))
    vlans = Counter(offer for partners in enough for offer in partners)
    return [offer for offer in offers if vlans[offer] >= shape.networks]
