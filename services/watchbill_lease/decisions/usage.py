"""What is left of a pool, as its status, the metrics and the command line show it."""

from typing import NamedTuple

from watchbill_lease.api import Pool, PoolStatus
from watchbill_lease.decisions.capacity import FreeCapacity
from watchbill_lease.decisions.grants import left_of
from watchbill_lease.decisions.inventory import Offer


class Usage(NamedTuple):
    vcpus: int
    """Available, as are the memory and the networks. Negative if the pool is overdrawn."""
    memory: int
    networks: int
    networks_total: int
    leases: int

    @property
    def overdrawn(self) -> bool:
        return self.vcpus < 0 or self.memory < 0

    def is_shown_by(self, pool: Pool) -> bool:
        it = pool.status or PoolStatus()
        shown = (it.vcpus_available, it.memory_available, it.network_available, it.lease_count)
        return shown == (self.vcpus, self.memory, self.networks, self.leases)


def usage_of(offer: Offer, free: FreeCapacity, network_type: str | None = None) -> Usage:
    holdings = free.holdings
    nets = [net for net in offer.networks.values() if network_type in (None, net.type)]
    return Usage(
        *left_of(offer, holdings),
        networks=len({net.port_group for net in free.among(nets) if net.grantable}),
        networks_total=len({net.port_group for net in nets}),
        leases=len(holdings.on_pool.get(offer.name, ())),
    )


def used_share(available: int, total: int) -> float:
    return 1 - available / total if total else 0
