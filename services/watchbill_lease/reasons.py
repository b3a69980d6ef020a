"""Why a lease waits, in words."""

from collections import Counter
from typing import NamedTuple

from watchbill_lease.demand import Demand
from watchbill_lease.inventory import Offer
from watchbill_lease.placement import Room, is_big_enough, of_types
from watchbill_lease.queueing import FRONT
from watchbill_lease.scheduler import Scheduler
from watchbill_lease.search import MOST_STEPS, SearchTooLong, can_span

DELAYED, NO_POOL, UNSCHEDULABLE = "LeaseDelayed", "NoAvailablePool", "Unschedulable"
_SHOWN_CAUSES = 5


class Wait(NamedTuple):
    reason: str
    message: str
    position: int | None = None


def why_waiting(scheduler: Scheduler, name: str) -> Wait:
    """Past the front of the queue the answer ignores usage, so that a release rewrites few."""
    waiter = scheduler.queue.by_name[name]
    demand, room = waiter.demand, scheduler.room()
    offers = list(scheduler.inventory.offers.values())
    position = scheduler.queue.position(name)
    shown = position if position <= FRONT else None
    if never := demand.fault() or _no_match(demand, offers):
        return Wait(UNSCHEDULABLE, never, shown)
    needs = f"needs {demand.describe()}"
    matching = [offer for offer in offers if not demand.mismatch(offer)]
    if not shown and sum(not _standing_cause(demand, o) for o in matching) >= demand.pools:
        return Wait(DELAYED, f"{needs}; at least {FRONT} leases are ahead")
    try:
        if shown and room.place(demand, waiter.job):
            first = scheduler.queue.in_order[0].name
            return Wait(
                DELAYED, f"{needs}; what is free is kept for those ahead, from {first}", shown
            )
    except SearchTooLong:
        return Wait(NO_POOL, f"{needs}; found no set of pools in {MOST_STEPS} steps", shown)
    causes = [
        obstacle(room, demand, waiter.job, offer) if shown else _standing_cause(demand, offer)
        for offer in matching
    ]
    if causes.count("") >= demand.pools:
        apart = "the pools with room do not share free VLANs on the vCenters asked for"
        return Wait(NO_POOL, f"{needs}; {apart}", shown)
    return Wait(NO_POOL, f"{needs}; {_tally(causes)}", shown)


def obstacle(room: Room, demand: Demand, job: str, offer: Offer) -> str:
    """Why this one pool cannot take the lease now; empty if it can."""
    if cause := demand.mismatch(offer) or _standing_cause(demand, offer):
        return cause
    vlans = {net.vlan for net in room.usable(demand, offer, room.shared(demand, job))}
    lacking = {
        "vCPUs": room.vcpus(offer) < demand.vcpus,
        "memory": room.memory(offer) < demand.memory,
        "networks": len(vlans) < demand.networks,
    }
    short = " and ".join(name for name, lacks in lacking.items() if lacks)
    return f"short of free {short}" if short else ""


def _standing_cause(demand: Demand, offer: Offer) -> str:
    """A cause that no release would remove."""
    if not is_big_enough(offer, demand):
        return "too small"
    if len({net.vlan for net in of_types(offer, demand)}) < demand.networks:
        return offer.closed or f"without enough {demand.types[0]} networks"
    return offer.closed


def _no_match(demand: Demand, offers: list[Offer]) -> str:
    causes = [demand.mismatch(offer) for offer in offers]
    matching = [offer for offer, cause in zip(offers, causes, strict=True) if not cause]
    if can_span(demand, (), matching):
        return ""
    if demand.required_pool and all(offer.name != demand.required_pool for offer in offers):
        return f"the required pool {demand.required_pool} does not exist"
    if not offers:
        return "there is no pool in this namespace"
    if len(matching) >= demand.pools:
        return f"no {demand.pools} matching pools satisfy spec.vcenters and spec.min-vcenters"
    return f"{len(matching)} pools match and it needs {demand.pools}; {_tally(causes)}".rstrip("; ")


def _tally(causes: list[str]) -> str:
    counted = Counter(filter(None, causes)).most_common(_SHOWN_CAUSES)
    return ", ".join(f"{n} pool{'s are' if n > 1 else ' is'} {cause}" for cause, n in counted)
