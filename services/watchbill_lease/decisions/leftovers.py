"""Which machines on a released network are its job's, and so may be destroyed.

A machine must be proven to be the job's. Whatever is unknown speaks for the machine.
"""

from collections.abc import Collection, Iterable, Mapping, Set
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from watchbill_lease.api import Network
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.decisions import marks
from watchbill_lease.decisions.hardware import Machine, normal_path
from watchbill_lease.decisions.inventory import Inventory, listed_by
from watchbill_lease.decisions.state import NamespaceState
from watchbill_lease.decisions.uses import Use

_TAG = "tag:"
_QUARANTINE = ""  # stands for the job, in the claim of a quarantine


def matches(pattern: str, text: str) -> bool:
    """Generous, because a pattern only ever protects."""
    pattern, text = pattern.strip().casefold(), text.casefold()
    return pattern == text or fnmatchcase(text, pattern)


class Protection(NamedTuple):
    """The entries of `cleanup.protect`."""

    names: list[str]
    folders: list[str]
    tags: list[str]

    @classmethod
    def of(cls, vcenter: VCenter) -> "Protection":
        protection = cls([], [], [])
        for entry in map(str.strip, vcenter.spec.cleanup.protect):
            if entry.casefold().startswith(_TAG):
                protection.tags.append(entry[len(_TAG) :])
            elif entry.startswith("/"):
                protection.folders.append(normal_path(entry.removesuffix("/*")))
            else:
                protection.names.append(entry)
        return protection

    def covers(self, machine: Machine, tagged: Mapping[str, Set[str]]) -> bool:
        parts = machine.folder.split("/")
        folders = ["/".join(parts[:count]) for count in range(2, len(parts) + 1)]
        return (
            any(matches(it, machine.name) for it in self.names)
            or any(matches(it, folder) for it in self.folders for folder in folders)
            or any(not ids.isdisjoint((machine.id, *machine.folder_ids)) for ids in tagged.values())
        )

    def flaw(self, tagged: Collection[str], folders: Collection[str] | None) -> str:
        """A misspelt tag or folder, or one that is hidden from us, would protect nothing."""
        missing = [f"the tag {it}" for it in self.tags if it not in tagged]
        if folders is not None:
            lacking = (it for it in self.folders if not any(matches(it, path) for path in folders))
            missing += [f"the folder {it}" for it in lacking]
        return f"cleanup.protect names {missing[0]}, which the vCenter lacks" if missing else ""


class Sighting(NamedTuple):
    """What a vCenter has shown of one port group."""

    machines: list[Machine]
    time: datetime
    """On its clock, after the machines were read."""
    tagged: Mapping[str, Set[str]]
    folders: Collection[str] | None = None


class Claim(NamedTuple):
    """A port group that a job holds, or that is quarantined."""

    namespace: str
    port_group: str
    job: str


class Verdict(NamedTuple):
    doomed: list[Machine]
    obstacle: str = ""
    """Why nothing may be destroyed, and the Network must be quarantined."""
    awaited: Claim | None = None
    """Another network of these machines, which the same job has yet to release."""


def clusters_with(inventory: Inventory, server: str, port_group: str) -> set[str]:
    """Where a job that holds the port group may have been sent."""
    pools = (it.pool for it in inventory.offers.values() if it.pool.spec.server == server)
    listing = (it for it in pools if port_group in listed_by(it))
    return {normal_path(it.spec.topology.compute_cluster) for it in listing}


def claims_on(states: Mapping[str, NamespaceState], server: str) -> set[Claim]:
    """Those of every namespace, unless they are surely about other vCenters."""
    claims = set()
    for namespace, state in states.items():
        offers = state.inventory.offers
        here = {name for name, it in offers.items() if it.pool.spec.server == server}
        listed = {id for name in here for id in listed_by(offers[name].pool)}
        for lease, grant in state.holdings.grants.items():
            placed_here = any(pool in here or pool not in offers for pool in grant.pools)
            ids = (id for id in grant.port_groups if placed_here or id in listed)
            claims |= {Claim(namespace, id, grant.job_key or lease) for id in ids}
        for name in marks.quarantined(state):
            if (id := state.inventory.nets[name].port_group) in listed:
                claims.add(Claim(namespace, id, _QUARANTINE))
    return claims


class Case(NamedTuple):
    """One released Network, on one vCenter."""

    network: Network
    port_group: str
    use: Use
    vcenter: VCenter
    clusters: Set[str]
    claims: Iterable[Claim]

    def judge(self, seen: Sighting) -> Verdict:
        protection, name = Protection.of(self.vcenter), self.network.spec.port_group_name
        found = [
            machine
            for machine in seen.machines
            if name in machine.port_groups
            and not (machine.template or protection.covers(machine, seen.tagged))
        ]
        if not found:
            return Verdict([])
        doubts = {it.id: self._doubt(it, seen.time) for it in found}
        doomed = [it for it in found if not doubts[it.id]]
        strangers = [f"{it.name} {doubts[it.id]}" for it in found if doubts[it.id]]
        more = f", and {len(strangers) - 1} more are in doubt" if strangers[1:] else ""
        obstacle = protection.flaw(seen.tagged, seen.folders)
        obstacle = obstacle or (strangers[0] + more if strangers else "")
        awaited = (claim for it in doomed for claim in self._claims_on(it))
        return Verdict(doomed, obstacle, next(awaited, None))

    def _doubt(self, machine: Machine, now: datetime) -> str:
        use, metadata = self.use, self.network.metadata
        if (use.network_uid, use.port_group) != (metadata.uid, self.port_group):
            return "may be anyone's, since the Network was restored or changed after its grant"
        if not (since := use.since.get(self.vcenter.spec.server)):
            return "may be older than the grant, whose time on the vCenter's clock is unknown"
        # A machine from before vSphere 6.7 has no date, or one in 1970.
        if not (machine.uuid and machine.created and machine.created.year > 1970):
            return "is of unknown age"
        if machine.created > now:
            return "is of unknown age, since its date is in the future"
        if machine.created <= since:
            return "is older than the grant"
        if machine.cluster not in self.clusters:
            return "runs outside the Pools that list this network"
        if not machine.folder:
            return "is in no folder, as in a vApp"
        for claim in self._claims_on(machine):
            name = claim.port_group.rpartition("/")[2]
            if claim.job == _QUARANTINE:
                return f"is also on {name}, which is quarantined"
            if (claim.namespace, claim.job) != (metadata.namespace, use.job):
                return f"is also on {name}, which the job {claim.job} holds"
        return ""

    def _claims_on(self, machine: Machine) -> list[Claim]:
        namespace, own = self.network.metadata.namespace, self.network.spec.port_group_name
        return sorted(
            claim
            for claim in self.claims
            if (name := claim.port_group.rpartition("/")[2]) in machine.port_groups
            # A namesake in another pod of this namespace is another network.
            and (name != own or claim.namespace != namespace or claim.port_group == self.port_group)
        )


def refusal(vcenters: list[VCenter], use: Use, count: int) -> str:
    """Why `count` more machines may not be destroyed, whichever they are."""
    most = min(it.spec.cleanup.max_machines for it in vcenters)
    if use.listed + count > most:
        return f"{use.listed + count} machines are more than the {most} of cleanup.maxMachines"
    return ""
