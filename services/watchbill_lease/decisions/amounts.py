"""How much of each resource is held, asked for or allowed."""

import math
from collections.abc import Iterable, Sequence
from operator import add, sub
from typing import NamedTuple

from watchbill_lease.api.share import Limits
from watchbill_lease.decisions.demand import Demand
from watchbill_lease.decisions.grants import Grant

UNITS = {"vcpus": "vCPUs", "memory": "GB", "networks": "networks", "leases": "leases"}


class Amounts(NamedTuple):
    vcpus: float = 0
    memory: float = 0
    networks: float = 0
    leases: float = 0

    @classmethod
    def allowed_by(cls, limits: Limits) -> "Amounts":
        stated = (getattr(limits, name) for name in cls._fields)
        return cls(*(math.inf if it is None else it for it in stated))

    def plus(self, other: "Amounts") -> "Amounts":
        return Amounts(*map(add, self, other))

    def less(self, other: "Amounts") -> "Amounts":
        return Amounts(*map(sub, self, other))

    def exceeding(self, room: "Amounts") -> str:
        """The first resource of which this is more than `room`. To ask for none is always fine."""
        for name, amount, most in zip(self._fields, self, room, strict=True):
            if amount and amount > most:
                return name
        return ""


UNLIMITED = Amounts.allowed_by(Limits())


def amounts_of(grants: Sequence[Grant], held: Iterable[Grant] = ()) -> Amounts:
    """What the grants add to those that their job holds."""
    port_groups = {id for grant in grants for id in grant.port_groups}
    return Amounts(
        vcpus=sum(grant.vcpus * len(grant.pools) for grant in grants),
        memory=sum(grant.memory * len(grant.pools) for grant in grants),
        networks=len(port_groups.difference(*(grant.port_groups for grant in held))),
        leases=len(grants),
    )


def least_for(demands: Sequence[Demand], held: Iterable[Grant] = ()) -> Amounts:
    """No placement adds less. One adds more networks if its Pools cannot share them."""
    shareable = {id for grant in held if not grant.network_only for id in grant.port_groups}
    shared = max((it.networks for it in demands if not it.network_only), default=0)
    own = sum(it.networks for it in demands if it.network_only)
    return Amounts(
        vcpus=sum(it.vcpus * it.pools for it in demands),
        memory=sum(it.memory * it.pools for it in demands),
        networks=own + max(shared - len(shareable), 0),
        leases=len(demands),
    )
