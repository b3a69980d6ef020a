"""What one namespace has to lend: its Pools, each with the Networks that it reaches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

from watchbill_lease.api import COOLDOWN_UNTIL, NETWORK_FINALIZER, POOL_FINALIZER, Network, Pool

_RATIO = re.compile(r"\+?([0-9]{1,9}\.?[0-9]{0,20}|\.[0-9]{1,20})([eE][-+]?[0-9])?")


class Net(NamedTuple):
    name: str
    port_group: str
    """What is really lent, as `port_group_id` names it."""
    vlan: str
    datacenter: str
    type: str
    grantable: bool


@dataclass(frozen=True, eq=False)
class Offer:
    """A Pool as placement sees it."""

    name: str
    pool: Pool
    vcpus: int
    """After overcommit."""
    memory: int
    networks: Mapping[str, Net]
    grantable: Mapping[str, tuple[Net, ...]]
    """By network type."""
    closed: str
    """Why it takes no new leases for now; empty if it does."""


def port_group_id(pod: str, path: str) -> str:
    """Names a port group whichever Network describes it. The slash sets it apart from names."""
    return f"{pod}/{path.rpartition('/')[2]}"


def overcommitted_vcpus(pool: Pool) -> int:
    text = pool.spec.over_commit_ratio.strip()
    ratio = Fraction(text) if _RATIO.fullmatch(text) else 0  # exact: 100 x 1.3 is 130
    return int(pool.spec.vcpus * (ratio or 1))


def cooldown_until(network: Network) -> datetime | None:
    try:
        until = datetime.fromisoformat(network.metadata.annotations[COOLDOWN_UNTIL])
    except (KeyError, ValueError):
        return None
    return until if until.tzinfo else None


def changes_inventory(old: Pool | Network, new: Pool | Network) -> bool:
    """Leaves out status and annotations, which we write ourselves and placement does not read."""
    a, b = ((o.spec, o.metadata.labels, o.metadata.finalizers, o.deleting) for o in (old, new))
    return a != b


class Inventory:
    """`gated` gives the reason for each Pool that a health gate keeps closed."""

    def __init__(
        self,
        pools: Iterable[Pool] = (),
        networks: Iterable[Network] = (),
        gated: Mapping[str, str] | None = None,
    ) -> None:
        self.gated = gated or {}
        self.networks = {network.metadata.name: network for network in networks}
        self.nets = {name: _net(self.networks[name]) for name in sorted(self.networks)}
        self.by_port_group: dict[str, list[Net]] = defaultdict(list)
        for net in self.nets.values():
            self.by_port_group[net.port_group].append(net)
        self.offers = {
            pool.metadata.name: self._offer(pool, self.gated.get(pool.metadata.name, ""))
            for pool in sorted(pools, key=lambda pool: pool.metadata.name)
        }

    def _offer(self, pool: Pool, gated: str) -> Offer:
        pod = pool.spec.ibm_pool_spec.pod
        networks = {
            net.name: net
            for path in pool.spec.topology.networks
            for net in self.by_port_group.get(port_group_id(pod, path), ())
        }
        # Two Networks that describe one port group are still only one thing to lend.
        by_type: defaultdict[str, dict[str, Net]] = defaultdict(dict)
        for net in networks.values():
            if net.grantable:
                by_type[net.type].setdefault(net.port_group, net)
        return Offer(
            name=pool.metadata.name,
            pool=pool,
            vcpus=overcommitted_vcpus(pool),
            memory=pool.spec.memory,
            networks=networks,
            grantable={type: tuple(nets.values()) for type, nets in by_type.items()},
            closed=_closed(pool) or gated,
        )


def _net(network: Network) -> Net:
    spec = network.spec
    return Net(
        name=network.metadata.name,
        port_group=port_group_id(spec.pod_name, spec.port_group_name),
        vlan=spec.vlan_id,
        datacenter=spec.datacenter_name,
        type=network.type,
        # Without our finalizer it could vanish under its holder.
        grantable=NETWORK_FINALIZER in network.metadata.finalizers and not network.deleting,
    )


def _closed(pool: Pool) -> str:
    if pool.deleting:
        return "being deleted"
    if pool.spec.no_schedule:
        return "cordoned"
    return "" if POOL_FINALIZER in pool.metadata.finalizers else "not yet initialized"
