"""Destroys what a job has left on a dirty Network, one step in each reconcile.

The list of machines is written to the Network under the version that was dirty before they were
seen. So it holds no machine of a later job, however late a former leader acts on it. Each call is
preceded by a fresh look at its machine, and by a write that fails unless we still lead and the
Network is still as we judged it.
"""

import asyncio
import logging
import zlib
from contextlib import suppress
from operator import methodcaller

from msgspec.structs import replace

from k8score import Conflict, Error, Manager, builtin, now
from watchbill_lease.api import Network
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.sessions import Connection, Sessions
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.controllers.surveys import Surveys
from watchbill_lease.decisions.hardware import Machine
from watchbill_lease.decisions.leftovers import Claim, refusal
from watchbill_lease.decisions.uses import Doomed, Use, use_patch

log = logging.getLogger(__name__)

_TASK_SECONDS = 120


class Quarantine(Exception):
    """A person must look at the Network."""


class StillHeld(Exception):
    """The machines are also on a network that their job has yet to release."""

    def __init__(self, server: str, claim: Claim) -> None:
        self.server, self.claim = server, claim


class Refused(Error):
    """The vCenter answers, and yet a machine could not be removed."""


class Destroyer:
    def __init__(
        self, manager: Manager, cluster: ClusterState, sessions: Sessions, surveys: Surveys
    ) -> None:
        self._client, self._component = manager.client, manager.settings.name
        self._cluster, self._sessions, self._surveys = cluster, sessions, surveys

    async def step(self, network: Network, use: Use) -> None:
        """Lists the machines, or removes the next, or frees the Network if there is none."""
        if not use.doomed:
            await self._list(network, use)
            return
        doomed, vcenters = use.doomed[0], self._vcenters(network)
        if cause := refusal(vcenters, use, 0):
            raise Quarantine(cause)
        for vcenter in vcenters:
            if vcenter.spec.server == doomed.server:
                await self._remove(network, use, vcenter, doomed)
        await self._client.patch(network, use_patch(replace(use, doomed=use.doomed[1:])))

    def _vcenters(self, network: Network) -> list[VCenter]:
        """Raises Conflict unless this very version of the Network is dirty, and ours to clean."""
        cluster, (namespace, name) = self._cluster, network.key
        state = cluster.of(namespace)
        net = state.inventory.nets.get(name)
        if not (
            net
            and cluster.networks.get(network.key) == network
            and cluster.is_known(network)
            and net.port_group not in state.holdings.holders
            and state.inventory.cleanup_mode(net.port_group) == "Destroy"
        ):
            raise Conflict(f"the Network {name} has changed", 409)
        cleaning = state.inventory.cleaned_by(net.port_group)
        servers = [it.spec.server for it in cluster.vcenters_in[namespace]]
        if twice := [it.spec.server for it in cleaning if servers.count(it.spec.server) > 1]:
            raise Quarantine(f"several VCenters describe {twice[0]}, and they may disagree")
        return [it for it in cleaning if it.spec.cleanup.mode == "Destroy"]

    async def _list(self, network: Network, use: Use) -> None:
        doomed: list[Doomed] = []
        vcenters = self._vcenters(network)
        for vcenter in vcenters:
            server, seen = vcenter.spec.server, await self._surveys.of_network(network, vcenter)
            verdict = self._surveys.case(network, use, vcenter).judge(seen)
            if verdict.obstacle:
                raise Quarantine(verdict.obstacle)
            if verdict.awaited:
                raise StillHeld(server, verdict.awaited)
            doomed += [Doomed(server=server, id=it.id, uuid=it.uuid) for it in verdict.doomed]
        self._confirm(network, *vcenters)
        if not doomed:
            await self._client.patch(network, use_patch(None))
            return
        if cause := refusal(vcenters, use, len(doomed)):
            raise Quarantine(cause)
        listed = replace(use, doomed=tuple(doomed), listed=use.listed + len(doomed))
        await self._client.patch(network, use_patch(listed))
        metrics.LEFTOVERS.labels(network.metadata.namespace).inc(len(doomed))

    async def _remove(self, network: Network, use: Use, vcenter: VCenter, doomed: Doomed) -> None:
        from watchbill_lease.controllers.vsphere import TaskFailed

        for powered_off in (False, True):
            try:
                async with self._sessions.turn(vcenter) as connection:
                    machine = await self._condemn(connection, network, use, vcenter, doomed)
                    if not machine:
                        return
                    if machine.running and powered_off:
                        raise Refused(f"{machine.name} was powered on again")
                    method = "power_off" if machine.running else "destroy"
                    task = await connection.call(methodcaller(method, machine.id))
                await self._await(vcenter, task)
            except TaskFailed as error:
                raise Refused(f"{doomed.id} could not be removed: {error}") from error
            if not machine.running:
                log.info("destroyed %s of the job %s", machine.name, use.job)
                metrics.DESTROYED.labels(network.metadata.namespace).inc()
                return

    async def _condemn(
        self, connection: Connection, network: Network, use: Use, vcenter: VCenter, doomed: Doomed
    ) -> Machine | None:
        """The machine as it is now, if it is still there and may be destroyed."""
        seen = await self._surveys.of_machine(connection, vcenter, doomed)

        def judged() -> Machine | None:
            self._confirm(network, vcenter)
            verdict = self._surveys.case(network, use, vcenter).judge(seen)
            if verdict.obstacle:
                raise Quarantine(verdict.obstacle)
            if verdict.awaited:
                raise StillHeld(doomed.server, verdict.awaited)
            return next(iter(verdict.doomed), None)

        if not (machine := judged()):
            return None
        await self._record(network, use, doomed, machine)
        await self._client.patch(network, {})  # it changes nothing, and proves lead and version
        return judged()  # a grant may have come while we wrote

    def _confirm(self, network: Network, *vcenters: VCenter) -> None:
        current = {it.key: it.spec for it in self._vcenters(network)}
        if any(current.get(it.key) != it.spec for it in vcenters):
            raise Conflict("a VCenter has changed", 409)

    async def _record(self, network: Network, use: Use, doomed: Doomed, machine: Machine) -> None:
        """Written first and waited for. The usual Events may be merged or dropped."""
        verb = "powering off" if machine.running else "destroying"
        message = (
            f"{verb} {machine.name} ({doomed.id} on {doomed.server}) of the job {use.job}: "
            f"it was created on {network.spec.port_group_name} since the grant, and left there"
        )
        log.info("%s", message)
        if machine.running:
            return
        (namespace, name), resource = network.key, network.resource
        about = {"apiVersion": resource.api_version, "kind": resource.kind}
        digest = zlib.crc32(f"{use.lease_uid} {doomed.server} {doomed.id}".encode())
        event = {
            "metadata": {"name": f"{name[:200].rstrip('.-')}.destroying.{digest:x}"},
            "involvedObject": about | network.key._asdict() | {"uid": network.metadata.uid},
            "type": "Normal",
            "reason": "Destroying",
            "message": message,
            "count": 1,
            "firstTimestamp": now(),
            "lastTimestamp": now(),
            "source": {"component": self._component},
        }
        with suppress(Conflict):  # an earlier try has written it
            await self._client.request("POST", builtin.EVENT.path(namespace), body=event)

    async def _await(self, vcenter: VCenter, task: str) -> None:
        pause, waited = 0.05, 0.0
        while waited < _TASK_SECONDS:
            await asyncio.sleep(pause)
            async with self._sessions.turn(vcenter) as connection:
                if await connection.call(lambda it: it.has_succeeded(task)):
                    return
            pause, waited = min(2 * pause, 2), waited + pause
        raise Refused(f"the task {task} has not ended in {_TASK_SECONDS} s")
