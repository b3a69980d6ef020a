"""Who holds what. A lease's own record is the truth; Holdings only sums those up."""

from collections import Counter
from contextlib import suppress

import msgspec

from k8score import UNDECODABLE, Model
from watchbill_lease.api import API_VERSION, FULFILLED, GRANT, Lease
from watchbill_lease.decisions.inventory import Inventory, port_group_id


class Grant(Model):
    """What a lease holds. It is stored as JSON in an annotation, so only ever add fields."""

    pools: tuple[str, ...]
    networks: tuple[str, ...]
    port_groups: tuple[str, ...] = ()
    """Kept apart from the Networks, which may be edited or replaced while they are held."""
    vcpus: int = 0
    memory: int = 0
    job: str = ""

    @property
    def claims(self) -> tuple[str, ...]:
        return self.networks + self.port_groups

    @property
    def network_only(self) -> bool:
        return not (self.vcpus or self.memory)


def recorded_grant(lease: Lease, inventory: Inventory) -> Grant | None:
    """What the lease holds: by our annotation, or else by its owners and its status."""
    if annotation := lease.metadata.annotations.get(GRANT):
        with suppress(*UNDECODABLE):
            grant = msgspec.json.decode(annotation, type=Grant)
            if grant.vcpus >= 0 and grant.memory >= 0:
                return grant
    ours = [owner for owner in lease.metadata.owner_references if owner.api_version == API_VERSION]
    pools = [owner.name for owner in ours if owner.kind == "Pool"]
    networks = [owner.name for owner in ours if owner.kind == "Network"]
    if not (ours or lease.phase == FULFILLED):
        return None
    # The garbage collector and `kubectl replace` strip owners, but the job uses what it was told.
    told_pools, told_groups = _announced(lease, inventory, pools)
    networks = networks or [
        twins[0].name for group in told_groups if (twins := inventory.by_port_group.get(group))
    ]
    groups = [inventory.nets[name].port_group for name in networks if name in inventory.nets]
    return Grant(
        pools=tuple(dict.fromkeys(pools + told_pools)),
        networks=tuple(dict.fromkeys(networks)),
        port_groups=tuple(dict.fromkeys(groups + told_groups)),
        vcpus=max(lease.spec.vcpus or 0, 0),
        memory=max(lease.spec.memory or 0, 0),
        job=lease.job,
    )


def _announced(
    lease: Lease, inventory: Inventory, owners: list[str]
) -> tuple[list[str], list[str]]:
    pools: list[str] = []
    groups: list[str] = []
    if lease.status and lease.phase == FULFILLED:
        for domain in lease.status.pool_info or [lease.status]:
            named = [o for o in inventory.offers.values() if o.pool.spec.name == domain.name]
            for offer in ([o for o in named if o.name in owners] or named)[:1]:
                pools.append(offer.name)
                pod = offer.pool.spec.ibm_pool_spec.pod
                groups += [port_group_id(pod, path) for path in domain.topology.networks]
    return pools, groups


class Holdings:
    """The grants of one namespace by lease name, with running totals."""

    def __init__(self) -> None:
        self.grants: dict[str, Grant] = {}
        self.vcpus: Counter[str] = Counter()
        self.memory: Counter[str] = Counter()
        self.on_pool: dict[str, set[str]] = {}
        self.of_job: dict[str, set[str]] = {}
        self.holders: dict[str, set[str]] = {}
        """Leases by the name of a Network, and by the id of a port group."""

    def record(self, lease: str, grant: Grant | None) -> None:
        """Replaces whatever the lease held."""
        if old := self.grants.pop(lease, None):
            self._count(old, -1)
            for index, key in self._entries(old):
                index[key].discard(lease)
                if not index[key]:
                    del index[key]
        if grant:
            self.grants[lease] = grant
            self._count(grant, 1)
            for index, key in self._entries(grant):
                index.setdefault(key, set()).add(lease)

    def rivals(self, lease: str) -> list[str]:
        """The leases of other jobs that hold one of this lease's networks."""
        if not (grant := self.grants.get(lease)):
            return []
        holders = {other for claim in grant.claims for other in self.holders[claim]}
        return sorted(holders - self.of_job.get(grant.job, {lease}))

    def shareable(self, job: str) -> list[str]:
        """The Networks that another lease of this job may be given too."""
        return list(
            {
                network: None
                for lease in sorted(self.of_job.get(job, ()))
                if not (self.grants[lease].network_only or self.rivals(lease))
                for network in self.grants[lease].networks
            }
        )

    def _count(self, grant: Grant, sign: int) -> None:
        for pool in set(grant.pools):
            self.vcpus[pool] += sign * grant.vcpus
            self.memory[pool] += sign * grant.memory

    def _entries(self, grant: Grant) -> list[tuple[dict[str, set[str]], str]]:
        return [
            *((self.on_pool, pool) for pool in set(grant.pools)),
            *((self.holders, claim) for claim in set(grant.claims)),
            *([(self.of_job, grant.job)] if grant.job else []),
        ]
