"""What is written to a lease: its metadata and its status."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from k8score import Object, find_condition, set_conditions
from watchbill_lease import api
from watchbill_lease.api import FailureDomain, Lease, LeaseCondition, LeaseStatus, Topology
from watchbill_lease.decisions.exports import render_exports
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.inventory import Inventory, Offer
from watchbill_lease.decisions.placement import granted_nets
from watchbill_lease.decisions.reasons import DELAYED, NO_POOL, UNSCHEDULABLE, Wait

DOUBLE_BOOKED = "DoubleBooked"
_SEVERITY = {DELAYED: "Info", NO_POOL: "Warning", UNSCHEDULABLE: "Error"}
# The original's schema requires a whole failure domain in every status.
_PLACEHOLDERS = LeaseStatus(
    name="pending",
    short_name="pending",
    server="pending",
    region="pending",
    zone="pending",
    topology=Topology(
        datacenter="pending",
        compute_cluster="/pending/host/pending",
        datastore="/pending/datastore/pending",
        networks=("/pending/network/pending",),
    ),
)


def record(lease: Lease, grant: Grant | None, inventory: Inventory) -> dict[str, Any]:
    """The one patch that makes a lease record exactly this grant, or none. Empty if it does."""
    current = lease.metadata
    metadata: dict[str, Any] = {}
    if api.LEASE_FINALIZER not in current.finalizers:
        metadata["finalizers"] = [*current.finalizers, api.LEASE_FINALIZER]
    annotation = msgspec.json.encode(grant).decode() if grant else None
    if current.annotations.get(api.GRANT) != annotation:
        metadata["annotations"] = {api.GRANT: annotation}
    ours = {
        (o.kind, o.name): o for o in current.owner_references if o.api_version == api.API_VERSION
    }
    others = [owner for owner in current.owner_references if owner.api_version != api.API_VERSION]
    owners = []
    for kind, name, obj in _granted_objects(grant, inventory) if grant else ():
        # The garbage collector strips an owner that is going away; adding it back would loop.
        live = obj.as_owner(controller=False) if obj and not obj.deleting else None
        if owner := live or ours.get((kind, name)):
            owners.append(owner)
    if set(owners) != set(ours.values()):
        metadata["ownerReferences"] = owners + others
    patch: dict[str, Any] = {"metadata": metadata} if metadata else {}
    # Jobs tell their main lease from a network-only one by whether spec.vcpus is present.
    if zeros := {name: None for name in ("vcpus", "memory") if getattr(lease.spec, name) == 0}:
        patch["spec"] = zeros
    return patch


def _granted_objects(grant: Grant, inventory: Inventory) -> list[tuple[str, str, Object | None]]:
    offers = inventory.offers
    return [
        *(("Pool", name, offers[name].pool if name in offers else None) for name in grant.pools),
        *(("Network", name, inventory.networks.get(name)) for name in grant.networks),
    ]


def fulfilled_status(lease: Lease, grant: Grant, inventory: Inventory, at: datetime) -> LeaseStatus:
    domains, exports = [], {}
    for name in grant.pools:
        offer = inventory.offers[name]
        networks = [inventory.networks[net.name] for net in granted_nets(offer, grant.networks)]
        domains.append(_domain(offer, [network.spec.port_group_name for network in networks]))
        exports[name] = render_exports(offer.pool, networks[0])
    return LeaseStatus(
        **asdict(domains[0]),
        phase=api.FULFILLED,
        pool_info=tuple(domains),
        env_vars=exports[grant.pools[-1]],
        env_vars_map=exports,
        job_link=job_link(lease),
        conditions=_conditions(lease, api.FULFILLED, None, at),
    )


def waiting_status(lease: Lease, phase: str, wait: Wait, at: datetime) -> LeaseStatus:
    return replace(
        _PLACEHOLDERS,
        phase=phase,
        queue_position=wait.position if phase == api.PENDING else None,
        job_link=job_link(lease),
        conditions=_conditions(lease, phase, wait, at),
    )


def with_rivals(status: LeaseStatus, rivals: list[str], at: datetime) -> LeaseStatus:
    """Reports an inherited double booking. A lease that never had one gets no such condition."""
    if not rivals and not find_condition(status.conditions, DOUBLE_BOOKED):
        return status
    condition = LeaseCondition(type=DOUBLE_BOOKED, status="False")
    if rivals:
        condition = LeaseCondition(
            type=DOUBLE_BOOKED,
            status="True",
            reason="NetworkHeldByAnotherJob",
            severity="Error",
            message=rivalry(rivals),
        )
    return replace(status, conditions=set_conditions(status.conditions, condition, at=at))


def rivalry(rivals: list[str]) -> str:
    return f"a network of this lease is also held by {', '.join(rivals[:5])} of another job"


def job_link(lease: Lease) -> str:
    note = lease.metadata.annotations.get
    pull = f"{note('git-org', '')}_{note('git-repo', '')}/{note('git-pr', '')}"
    folder = {"periodic": "logs", "presubmit": f"pr-logs/pull/{pull}"}.get(
        note("prow-job-type", "")
    )
    if not folder:
        return ""
    prefix = note("prow-url-prefix") or "https://prow.ci.openshift.org/view/"
    bucket = note("prow-gs-bucket") or "test-platform-results"
    return f"{prefix}gs/{bucket}/{folder}/{note('prow-job-name', '')}/{note('prow-build-id', '')}"


def _domain(offer: Offer, port_groups: list[str]) -> FailureDomain:
    spec = offer.pool.spec
    paths = tuple(f"/{spec.topology.datacenter}/network/{name}" for name in port_groups)
    return FailureDomain(
        name=spec.name,
        short_name=spec.short_name.replace("_", "-"),
        server=spec.server,
        region=spec.region,
        zone=spec.zone,
        topology=replace(spec.topology, networks=paths),
    )


def _conditions(
    lease: Lease, phase: str, wait: Wait | None, at: datetime
) -> tuple[LeaseCondition, ...]:
    def flag(type: str, holds: bool) -> LeaseCondition:
        return LeaseCondition(type=type, status="True" if holds else "False")

    fulfilled = flag("Fulfilled", not wait)
    if wait:
        fulfilled = replace(
            fulfilled, reason=wait.reason, message=wait.message, severity=_SEVERITY[wait.reason]
        )
    return set_conditions(
        lease.status.conditions if lease.status else (),
        flag("Delayed", wait is not None and wait.reason == DELAYED),
        fulfilled,
        flag("Partial", False),
        flag("Pending", phase == api.PENDING),
        at=at,
    )
