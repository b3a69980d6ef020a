"""Why a lease waits, in words."""

from collections import Counter
from typing import NamedTuple

from watchbill_lease.decisions.demand import Demand
from watchbill_lease.decisions.inventory import Offer
from watchbill_lease.decisions.placement import FreeCapacity, is_big_enough, of_types
from watchbill_lease.decisions.queue import FRONT
from watchbill_lease.decisions.search import MOST_STEPS, SearchTooLong, can_span
from watchbill_lease.decisions.state import NamespaceState

DELAYED, NO_POOL, UNSCHEDULABLE = "LeaseDelayed", "NoAvailablePool", "Unschedulable"
_SHOWN_CAUSES = 5


class Wait(NamedTuple):
    reason: str
    message: str
    position: int | None = None


def why_waiting(state: NamespaceState, name: str) -> Wait:
    """Past the front of the queue the answer ignores usage, so that a release rewrites few."""
    waiter, position = state.queue.by_name[name], state.queue.position(name)
    if position > FRONT:
        known = state.reasons_behind
        if waiter.demand not in known:
            if len(known) > 2 * len(state.queue.by_demand):
                known.clear()  # most are for demands that have gone
            known[waiter.demand] = _explain(state, waiter.demand, "", in_front=False)
        return Wait(*known[waiter.demand])
    case = (waiter.demand, waiter.job if waiter.job in state.holdings.of_job else "")
    if case not in state.reasons_in_front:
        state.reasons_in_front[case] = _explain(state, *case, in_front=True)
    return Wait(*state.reasons_in_front[case], position)


def _explain(state: NamespaceState, demand: Demand, job: str, *, in_front: bool) -> tuple[str, str]:
    offers, free = list(state.inventory.offers.values()), state.free()
    if never := demand.problem() or _no_match(demand, offers):
        return UNSCHEDULABLE, never
    needs = f"needs {demand.describe()}"
    causes = [
        obstacle(free, demand, job, offer) if in_front else _lasting_cause(demand, offer)
        for offer in offers
        if not demand.mismatch(offer)
    ]
    if causes.count("") < demand.pools:
        return NO_POOL, f"{needs}; {_tally(causes)}"
    if not in_front:
        return DELAYED, f"{needs}; at least {FRONT} leases are ahead"
    try:
        if free.place(demand, job):
            first = state.queue.in_order[0].name
            return DELAYED, f"{needs}; what is free is kept for those ahead, from {first}"
    except SearchTooLong:
        return NO_POOL, f"{needs}; found no set of pools in {MOST_STEPS} steps"
    return NO_POOL, f"{needs}; the pools with room share no free VLANs on the vCenters asked for"


def obstacle(free: FreeCapacity, demand: Demand, job: str, offer: Offer) -> str:
    """Why this one pool cannot take the lease now; empty if it can."""
    if cause := demand.mismatch(offer) or _lasting_cause(demand, offer):
        return cause
    vlans = {net.vlan for net in free.usable(demand, offer, free.shared(demand, job))}
    lacking = {
        "vCPUs": free.vcpus(offer) < demand.vcpus,
        "memory": free.memory(offer) < demand.memory,
        "networks": len(vlans) < demand.networks,
    }
    short = " and ".join(name for name, lacks in lacking.items() if lacks)
    return f"short of free {short}" if short else ""


def _lasting_cause(demand: Demand, offer: Offer) -> str:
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
