"""What a vCenter really has, and how the Pools and Networks differ from that."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from watchbill_lease.api.vcenter import Capacity, Drift
from watchbill_lease.decisions.inventory import Inventory, Offer, port_group_id

_GB = 2**30


class Host(NamedTuple):
    threads: int
    memory_bytes: int
    usable: bool
    """It is connected, and not in maintenance."""


class HostCluster(NamedTuple):
    datacenter: str
    hosts: tuple[Host, ...]
    datastores: Mapping[str, int]
    """Their sizes in bytes, by inventory path."""
    port_groups: Mapping[str, str | None]
    """Their VLAN ids, by name. A standard port group or a trunk has none that we know of."""

    @property
    def capacity(self) -> Capacity:
        memory = sum(host.memory_bytes for host in self.hosts) // _GB
        return Capacity(vcpus=sum(host.threads for host in self.hosts), memory=memory)


class Machine(NamedTuple):
    id: str
    uuid: str
    name: str
    folder: str
    """An inventory path, as is the cluster. Either is empty if it is unknown."""
    folder_ids: tuple[str, ...]
    """Of its folder, and of all above that."""
    cluster: str
    port_groups: tuple[str, ...]
    created: datetime | None
    template: bool = False
    running: bool = False
    vcpus: int = 0
    memory_mb: int = 0


class Hardware(NamedTuple):
    server: str
    version: str
    clusters: Mapping[str, HostCluster]
    """By inventory path."""
    machines: Sequence[Machine] = ()

    def offers_in(self, inventory: Inventory) -> list[Offer]:
        return [it for it in inventory.offers.values() if it.pool.spec.server == self.server]

    def cluster_of(self, offer: Offer) -> HostCluster | None:
        return self.clusters.get(normal_path(offer.pool.spec.topology.compute_cluster))


def normal_path(path: str) -> str:
    return "/" + path.strip("/")


def drift_of(hardware: Hardware, inventory: Inventory) -> Iterator[Drift]:
    for offer in hardware.offers_in(inventory):
        for reason, message, port_group in _differences(hardware, inventory, offer):
            yield Drift(pool=offer.name, reason=reason, message=message, port_group=port_group)


def reduced_capacity(hardware: Hardware, inventory: Inventory) -> dict[str, Capacity]:
    """A Pool may be only a part of its cluster, so it loses the share that the cluster loses."""
    reduced = {}
    for offer in hardware.offers_in(inventory):
        cluster, spec = hardware.cluster_of(offer), offer.pool.spec
        if cluster and not all(host.usable for host in cluster.hosts):
            whole = cluster.capacity
            left = cluster._replace(hosts=tuple(it for it in cluster.hosts if it.usable)).capacity
            reduced[offer.name] = Capacity(
                vcpus=spec.vcpus * left.vcpus // max(whole.vcpus, 1),
                memory=spec.memory * left.memory // max(whole.memory, 1),
            )
    return reduced


def _differences(
    hardware: Hardware, inventory: Inventory, offer: Offer
) -> Iterator[tuple[str, str, str]]:
    spec, topology = offer.pool.spec, offer.pool.spec.topology
    if not (cluster := hardware.cluster_of(offer)):
        yield "ClusterGone", f"the vCenter has no cluster {topology.compute_cluster}", ""
        return
    if normal_path(topology.datastore) not in cluster.datastores:
        yield "DatastoreGone", f"its cluster has no datastore {topology.datastore}", ""
    real = cluster.capacity
    if spec.vcpus > real.vcpus or spec.memory > real.memory:
        yield "LessCapacity", f"its cluster has {real.vcpus} vCPUs and {real.memory} GB", ""
    for name in dict.fromkeys(path.rpartition("/")[2] for path in topology.networks):
        if name not in cluster.port_groups:
            yield "PortGroupGone", f"its cluster has no port group {name}", name
        elif (vlan := cluster.port_groups[name]) is not None:
            for net in inventory.by_port_group.get(port_group_id(spec.ibm_pool_spec.pod, name), ()):
                if net.vlan != vlan:
                    yield "OtherVLAN", f"{net.name} says VLAN {net.vlan}, not {vlan}", name
