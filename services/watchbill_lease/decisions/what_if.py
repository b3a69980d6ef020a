"""Other inventories, for a simulation to compare with today's."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from k8score import Error, ObjectMeta
from watchbill_lease.api import Network, NetworkSpec, Pool
from watchbill_lease.decisions.inventory import port_group_path
from watchbill_lease.decisions.simulation import Described

_CAPACITY = re.compile(r"(.+)=([0-9]{1,9}),([0-9]{1,9})")


def overlaid(objects: Iterable[Described], others: Iterable[Described]) -> list[Described]:
    """As after `kubectl apply` of the others."""
    return list({(type(it), it.metadata.name): it for it in (*objects, *others)}.values())


def with_more_vlans(objects: list[Described], count: int) -> list[Described]:
    """Single-tenant ones, which every Pool of their site lists."""
    names = [f"simulated-{number}" for number in range(count)]
    pools, networks = [it for it in objects if isinstance(it, Pool)], []
    for pod in sorted({it.spec.ibm_pool_spec.pod for it in pools}):
        for name in names:
            spec = NetworkSpec(
                port_group_name=name, vlan_id=name, datacenter_name=pod, pod_name=pod
            )
            networks.append(Network(metadata=ObjectMeta(name=f"{name} of {pod}"), spec=spec))
    return overlaid(objects, [*networks, *(_listing(it, names) for it in pools)])


def with_more_capacity(objects: list[Described], text: str) -> list[Described]:
    if not (match := _CAPACITY.fullmatch(text)):
        raise Error(f"expected POOL=VCPUS,GB, as in east=128,1024, and not {text}")
    for pool in objects:
        if isinstance(pool, Pool) and pool.metadata.name == match[1]:
            vcpus, memory = pool.spec.vcpus + int(match[2]), pool.spec.memory + int(match[3])
            spec = replace(pool.spec, vcpus=vcpus, memory=memory)
            return overlaid(objects, [replace(pool, spec=spec)])
    raise Error(f"the inventory has no Pool {match[1]}")


def _listing(pool: Pool, port_groups: list[str]) -> Pool:
    topology = pool.spec.topology
    paths = (port_group_path(topology.datacenter, it) for it in port_groups)
    topology = replace(topology, networks=(*topology.networks, *paths))
    return replace(pool, spec=replace(pool.spec, topology=topology))
