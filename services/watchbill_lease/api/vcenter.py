"""A vCenter that the service reads, and what it has found there."""

from datetime import datetime
from typing import Annotated, Literal

from k8score import Column, Conditions, Model, Object, Resource, schema

REACHABLE = "Reachable"


class Cleanup(Model):
    mode: Literal["Off", "External"] = "Off"
    """With External, a released Network is lent again only after `watchbill lease clean`."""


class VCenterSpec(Model):
    server: Annotated[str, schema(minLength=1, maxLength=255)]
    """The host, with a port unless that is 443. It covers the Pools with this spec.server."""
    secret_name: str = ""
    """A Secret with username, password and optionally ca.crt. Without one, nothing is read."""
    insecure_skip_verify: bool = False
    """Accept any certificate."""
    follow_capacity: bool = False
    """Hosts that are in maintenance or disconnected do not count towards a Pool's room."""
    cleanup: Cleanup = Cleanup()


class Drift(Model):
    pool: str
    reason: str
    """ClusterGone, DatastoreGone, PortGroupGone, OtherVLAN or LessCapacity."""
    message: str
    port_group: str = ""


class Capacity(Model):
    vcpus: int
    """Before overcommit."""
    memory: int
    """In GB."""


class Rejection(Model):
    secret_version: str
    time: datetime


class VCenterStatus(Model):
    version: str = ""
    last_read_time: datetime | None = None
    """When the inventory was last read. The drift and the capacity are as of then."""
    last_attempt_time: datetime | None = None
    drift: tuple[Drift, ...] = ()
    """Where Pools and Networks differ from the vCenter."""
    capacity: dict[str, Capacity] = {}
    """With followCapacity, what is left of each Pool that has hosts out of use."""
    rejection: Rejection | None = None
    """The last login that was refused. It is tried again after an hour, or with a new Secret."""
    conditions: Conditions = ()


class VCenter(Object):
    """A vCenter, against which the Pools and Networks of this namespace are checked."""

    resource = Resource(
        "lease.watchbill.dev/v1alpha1",
        "VCenter",
        "vcenters",
        columns=[
            Column("Server", ".spec.server"),
            Column("Reachable", f'.status.conditions[?(@.type=="{REACHABLE}")].status'),
            Column("Version", ".status.version"),
            Column("Read", ".status.lastReadTime", "date"),
        ],
    )
    spec: VCenterSpec
    status: VCenterStatus = VCenterStatus()
