"""Gathers what is needed to judge the machines on a released Network."""

from k8score import Conflict
from watchbill_lease.api import Network
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.controllers.sessions import Connection, Sessions
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions.inventory import port_group_of
from watchbill_lease.decisions.leftovers import (
    Case,
    Claim,
    Protection,
    Sighting,
    claims_on,
    clusters_with,
)
from watchbill_lease.decisions.uses import Doomed, Use


class Surveys:
    def __init__(self, cluster: ClusterState, sessions: Sessions) -> None:
        self._cluster, self._sessions = cluster, sessions

    async def of_network(self, network: Network, vcenter: VCenter) -> Sighting:
        name, clusters = network.spec.port_group_name, self._clusters(network, vcenter)
        tags = Protection.of(vcenter).tags
        async with self._sessions.turn(vcenter) as connection:
            machines, folders = await connection.call(lambda it: it.machines_on(name, clusters))
            tagged = await connection.call(lambda it: it.tagged(tags)) if machines else {}
            seen = Sighting(machines, await connection.read_clock(), tagged, folders)
        if clusters != self._clusters(network, vcenter):
            raise Conflict("a Pool has changed", 409)
        return seen

    async def of_machine(self, connection: Connection, vcenter: VCenter, it: Doomed) -> Sighting:
        tags = Protection.of(vcenter).tags
        machine = await connection.call(lambda session: session.machine(it.id))
        tagged = await connection.call(lambda session: session.tagged(tags))
        same = [machine] if machine and machine.uuid == it.uuid else []
        return Sighting(same, await connection.read_clock(), tagged)

    def case(self, network: Network, use: Use, vcenter: VCenter) -> Case:
        clusters, claims = self._clusters(network, vcenter), self.claims(vcenter.spec.server)
        return Case(network, port_group_of(network), use, vcenter, clusters, claims)

    def claims(self, server: str) -> set[Claim]:
        cluster = self._cluster
        return claims_on({name: cluster.of(name) for name in cluster.namespaces}, server)

    def _clusters(self, network: Network, vcenter: VCenter) -> set[str]:
        inventory = self._cluster.of(network.metadata.namespace).inventory
        return clusters_with(inventory, vcenter.spec.server, port_group_of(network))
