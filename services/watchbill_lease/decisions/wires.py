"""Finds the Networks that are one wire, so that two jobs on them would take the same addresses."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable

from watchbill_lease.api import MULTI_TENANT, Network


def twins_of(networks: Iterable[Network]) -> dict[str, set[str]]:
    """For each Network that has twins, their names.

    Twins have the same pod, VLAN and subnet. Multi-tenant Networks share those on purpose, so two
    of them are twins only if they also give their jobs the same address.
    """
    on_vlan: defaultdict[tuple[str, str], list[Network]] = defaultdict(list)
    for network in networks:
        on_vlan[network.spec.pod_name, network.spec.vlan_id].append(network)
    twins: defaultdict[str, set[str]] = defaultdict(set)
    for neighbours in (it for it in on_vlan.values() if len(it) > 1):
        users: defaultdict[str, list[str]] = defaultdict(list)
        for network in neighbours:
            for key in (*_subnet(network), *_addresses(network)):
                users[key].append(network.metadata.name)
        for network in neighbours:
            name = network.metadata.name
            for key in _addresses(network) if MULTI_TENANT in network.type else _subnet(network):
                for other in users[key]:
                    if other != name:
                        twins[name].add(other)
                        twins[other].add(name)
    return dict(twins)


def _subnet(network: Network) -> list[str]:
    """Either the range or the gateway may be left out, so each is enough to name the subnet."""
    spec = network.spec
    names = [f"gateway {spec.gateway}"] if spec.gateway else []
    try:
        return [*names, str(ipaddress.ip_network(spec.machine_network_cidr, strict=False))]
    except ValueError:
        return names


def _addresses(network: Network) -> tuple[str, ...]:
    return network.spec.ip_addresses[2:4]
