"""The patches that we write to the metadata and the spec of Leases, Pools and Networks."""

import zlib
from datetime import datetime
from typing import Any

import msgspec

from k8score import Object
from watchbill_lease import api
from watchbill_lease.api import Lease, Pool
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.inventory import Inventory

_ADJECTIVES = ("bold", "brisk", "calm", "fair", "keen", "stout", "swift", "trim")
_NOUNS = ("anchor", "beacon", "compass", "harbor", "keel", "mast", "rudder", "tide")


def lease_patch(lease: Lease, grant: Grant | None, inventory: Inventory) -> dict[str, Any]:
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


def pool_patch(pool: Pool) -> dict[str, Any]:
    """One patch, so that no Pool is granted before it has the short name that jobs need."""
    patch: dict[str, Any] = {}
    if api.POOL_FINALIZER not in pool.metadata.finalizers:
        patch["metadata"] = {"finalizers": [*pool.metadata.finalizers, api.POOL_FINALIZER]}
    if pool.spec.short_name != short_name(pool):
        patch["spec"] = {"shortName": short_name(pool)}
    return patch


def short_name(pool: Pool) -> str:
    """The installer rejects underscores. The uid's digits keep made-up names apart."""
    if pool.spec.short_name:
        return pool.spec.short_name.replace("_", "-")
    adjective, noun = divmod(zlib.crc32(pool.metadata.uid.encode()) % 64, 8)
    return f"{_ADJECTIVES[adjective]}-{_NOUNS[noun]}-{pool.metadata.uid[:4]}"


def cooldown_patch(until: datetime) -> dict[str, Any]:
    return {"metadata": {"annotations": {api.COOLDOWN_UNTIL: until.isoformat()}}}
