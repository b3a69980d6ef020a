"""For each invariant, a safeguard to remove, in order to show that the suite would notice."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tests.faults import faults
from tests.faults.workloads.boskos import a_stranger_releases
from tests.faults.workloads.canary import pager_is_down
from tests.faults.workloads.cleaning import kill_at_a_removal
from tests.faults.workloads.nodes import shrink_a_role_that_has_data
from tests.faults.workloads.repair import (
    controller_fails,
    cut_the_network,
    switch_a_member_off_by_hand,
)


class Mutation(NamedTuple):
    safeguard: str
    workload: str
    fault: Callable
    complaint: str
    """A regular expression for the violation that must follow."""
    prelude: str
    """Runs in each replica before it starts."""
    settings: Mapping = {}
    """Attributes of the workload to replace."""


async def carry_on(arena, leader, standby):
    """For a safeguard that the churn alone needs. A fault would only hold the churn up."""
    await asyncio.sleep(2)


_NO_FENCE = """
import asyncio, k8score.fencing
k8score.fencing.Fence.put_up = lambda *_: asyncio.sleep(0)
"""
_NO_PRECONDITIONS = """
send = k8score.Client.request
def request(self, method, path, **options):
    if method == "PATCH" and "coordination.k8s.io" not in path:
        options["body"].get("metadata", {}).pop("resourceVersion", None)
    return send(self, method, path, **options)
k8score.Client.request = request
"""
_DOUBLE_BOOKED = "two jobs hold|a pool is overdrawn|the Resource .* holders"
# Else an account's limit is what a second grant exceeds first.
_NO_LIMITS = {"limits": {"leases": 1000}}

_LEASE = [
    Mutation(
        "the fence",
        "lease",
        faults.hold_writes_through_a_takeover,
        _DOUBLE_BOOKED,
        _NO_FENCE,
        _NO_LIMITS,
    ),
    Mutation(
        "preconditions",
        "lease",
        faults.hold_writes_through_a_takeover,
        f"{_DOUBLE_BOOKED}|a grant became",
        _NO_PRECONDITIONS,
        _NO_LIMITS,
    ),
    Mutation(
        "both looks at who holds a Network",
        "lease",
        carry_on,
        "two jobs hold",
        """
from watchbill_lease.controllers import lease
from watchbill_lease.scheduler.capacity import FreeCapacity
from watchbill_lease.scheduler.state import NamespaceState
decide, is_free = NamespaceState.decide, FreeCapacity.is_free
def blindly(*args):  # a Pool's status stays true, or that would be noticed first
    FreeCapacity.is_free = lambda self, net: True
    decided = list(decide(*args))
    FreeCapacity.is_free = is_free
    return decided
NamespaceState.decide, lease.objection = blindly, lambda *_: ""
""",
        _NO_LIMITS,
    ),
    Mutation(
        "both counts of the vCPUs in use",
        "lease",
        carry_on,
        "a pool is overdrawn",
        """
from watchbill_lease.controllers import lease
from watchbill_lease.scheduler import capacity
lease.objection = lambda *_: ""
capacity.FreeCapacity.vcpus = lambda self, offer: offer.vcpus
catch_up, left_of = capacity.Ranking.catch_up, capacity.left_of
def blindly(self):  # a Pool's status stays true, or that would be noticed first
    capacity.left_of = lambda offer, holdings: (offer.vcpus, offer.memory)
    catch_up(self)
    capacity.left_of = left_of
capacity.Ranking.catch_up = blindly
""",
        _NO_LIMITS | {"lone_vcpus": (72,)},  # else the Networks run out first
    ),
    Mutation(
        "the capacity of a Resource",
        "lease",
        carry_on,
        "the Resource",
        """
from watchbill_lease.controllers import lease
from watchbill_lease.scheduler.capacity import FreeCapacity
lease.objection = lambda *_: ""
FreeCapacity.units = lambda self, name, *_, **__: 3
""",
    ),
    Mutation(
        "the keeping of a granted Lease's status",
        "lease",
        faults.terminate,
        "a grant became",
        """
from msgspec.structs import replace
from watchbill_lease.controllers.lease import LeaseController
hold = LeaseController._hold
def moving(self, lease, grant, state):
    if lease.phase == "Fulfilled":
        moved = tuple(replace(it, server="elsewhere") for it in lease.status.pool_info)
        return self._statuses.publish(lease, replace(lease.status, pool_info=moved))
    return hold(self, lease, grant, state)
LeaseController._hold = moving
""",
    ),
    Mutation(
        "a new leader's count of the accounts",
        "lease",
        faults.hold_writes_through_a_takeover,
        "over its limits",
        """
from watchbill_lease.scheduler.state import NamespaceState
load = NamespaceState.load
NamespaceState.load = lambda self, *what: (load(self, *what), self.accounts.recount(()))
""",
    ),
    Mutation(
        "the look at whose hold it is",
        "boskos",
        a_stranger_releases,
        "a stranger has released",
        """
from watchbill_lease_boskos import records
records.is_owned = lambda *_: True
""",
    ),
    Mutation(
        "the state that a release gives",
        "boskos",
        carry_on,
        "while it was dirty",
        """
from watchbill_lease_boskos import records
records.state_after = lambda resource, *_: resource.state
""",
    ),
    Mutation(
        "a new leader's reading of the marks",
        "cleaning",
        kill_at_a_removal,
        "was granted a dirty network",
        """
import watchbill_lease.scheduler.state as state
state.use_of = lambda network: None
""",
    ),
    Mutation(
        "the protection of new machines",
        "cleaning",
        kill_at_a_removal,
        "of nobody's job was removed",
        """
from watchbill_lease.vsphere.decisions.evidence import Protection
Protection.covers = lambda self, machine, items: machine.name == "bastion-0"
""",
    ),
]

_NODES = [
    Mutation("the fence", "nodes", faults.hold_writes_through_a_takeover, "too many", _NO_FENCE),
    Mutation("preconditions", "nodes", faults.lag_the_watches, "a Node lost", _NO_PRECONDITIONS),
    Mutation(
        "the true owner of a member",
        "nodes",
        faults.terminate,
        "changed owner",
        """
from watchbill_nodes.api.node import Node
owner = Node.member_of.fget
Node.member_of = property(lambda node: owner(node) and "web")
""",
    ),
    Mutation(
        "the comparison of the machine's UUID",
        "repair",
        faults.terminate,
        "the healthy machine . lost power",
        """
from watchbill_nodes.decisions.repair import identity
from tests.nodes.machines import uuid_of
identity.resembles = lambda node, uuid, serials: uuid == uuid_of("f")
identity.disagreement = lambda *_: ""
""",
    ),
    Mutation(
        "the confirmation that the power is off",
        "repair",
        faults.terminate,
        "ran, and was marked out of service",
        """
from watchbill_nodes.decisions.repair import steps
decide = steps.decide
steps.decide = lambda *args: decide(*args[:-1], args[-1]._replace(power="Off", recorded=True))
""",
    ),
    Mutation(
        "the cap on repairs",
        "repair",
        faults.terminate,
        "over the cap",
        """
from dataclasses import replace
from watchbill_nodes.decisions.repair import admission
admit = admission.admit
admission.admit = lambda *args: admit(*args[:-1], replace(args[-1], max_repairs=9))
""",
    ),
    Mutation(
        "the step that switches a machine on",
        "repair",
        faults.terminate,
        "is stranded in",
        """
import asyncio, redfish_client
redfish_client.System.switch_on = lambda self: asyncio.sleep(0)
""",
    ),
    Mutation(
        "the patience with a controller that fails",
        "repair",
        controller_fails,
        "was quarantined with no cause",
        """
from watchbill_nodes.decisions.repair import steps
decide = steps.decide
steps.decide = lambda *args: decide(*args[:-1], args[-1]._replace(permanent=bool(args[-1].error)))
""",
    ),
    Mutation(
        "the look at who switched a machine off",
        "repair",
        switch_a_member_off_by_hand,
        "that a person had switched off",
        """
from watchbill_nodes.controllers.repair import RepairController
look = RepairController._look_and_cut
async def claiming(self, node, repair, *rest):
    if repair.step == "PoweringOff":
        await self._record_late(node, repair)
    seen = await look(self, node, repair, *rest)
    return seen._replace(recorded=True, objection="no taint") if seen.power == "Off" else seen
RepairController._look_and_cut = claiming
""",
    ),
    Mutation(
        "the look at the whole cluster",
        "repair",
        cut_the_network,
        "the healthy machine . lost power",
        """
from watchbill_nodes.decisions.outages import Outages
Outages.around = lambda *_: ""
""",
    ),
    Mutation(
        "the look at what a drain would lose",
        "nodes",
        shrink_a_role_that_has_data,
        "was evicted with its data",
        """
from watchbill_nodes.controllers import pods
pods.losses_of = lambda *_: ()
""",
    ),
]

_STORAGE = [
    Mutation(
        "the wait for the caches",
        "storage",
        faults.start_while_lists_are_slow,
        "the volume of a Node that stayed",
        """
import asyncio, k8score.process
k8score.process._synced = lambda _: asyncio.sleep(0)
""",
    ),
    Mutation(
        "the memory of the Pods that were counted",
        "storage",
        faults.answer_503,
        "counted twice",
        """
from watchbill_storage.controllers.pod import PodController
reconcile = PodController.reconcile
PodController.reconcile = lambda self, pod: self._counted.clear() or reconcile(self, pod)
""",
    ),
    Mutation(
        "the removal of a Pod's finalizer",
        "storage",
        faults.terminate,
        "a finalizer is stranded",
        """
import asyncio
from watchbill_storage.controllers import pod
pod.remove_finalizer = lambda *_: asyncio.sleep(0)
""",
    ),
]

_CANARY = [
    Mutation(
        "the count of locations",
        "locations",
        faults.terminate,
        "a minority has decided",
        """
from watchbill_runner.decisions import votes
votes.verdict = lambda _, current, __: next((it.outcome for it in current.values()), None)
""",
    ),
    Mutation(
        "the one run for each tick",
        "canary",
        faults.terminate,
        "runs in 4 s",
        """
from watchbill_runner.scheduling.scheduler import Scheduler
run = Scheduler._run
async def twice(self, entry, **options):
    await run(self, entry, **options)
    await run(self, entry, **options)
Scheduler._run = twice
""",
    ),
    Mutation(
        "the difference between our faults and the target's",
        "canary",
        faults.answer_503,
        "a healthy target was blamed|did not happen",
        """
from probing.probe import lookups, results
async def blaming(self, kind, namespace, name, read):
    try:
        return await read(await self.client())
    except k8score.Error as error:
        raise results.Failure(str(error)) from None
lookups.Lookups._cached = blaming
""",
    ),
    Mutation(
        "the look at whether a check has failed",
        "canary",
        faults.terminate,
        "did not happen",
        """
from watchbill_runner.decisions.incidents import Incidents, Seen
def always_open(self, state, check, result):
    if not (tracker := self._tracker(state, check.identity.id)).incident:
        self._open(tracker, check, Seen(check.checked, "failed", ""), "failing", check.checked)
Incidents.recorded = always_open
""",
    ),
    Mutation(
        "the sending of messages",
        "canary",
        faults.terminate,
        "nobody was told",
        """
from checkstore.outbox import Outbox
Outbox.put = lambda *_: None
""",
    ),
    Mutation(
        "the look at a pager's answer",
        "canary",
        pager_is_down,
        "nobody was told|was not escalated",
        """
from watchbill_status.alerts.sending import Failure, Sender
send = Sender.send
async def heedless(self, notifier, to, news):
    try:
        return await send(self, notifier, to, news)
    except Failure:
        return await send(self, notifier, to, None)
Sender.send = heedless
""",
    ),
    Mutation(
        "the look at acknowledgements",
        "canary",
        faults.lag_the_watches,
        "escalated after they were acknowledged",
        """
from checkstore import notes
async def none(*_):
    return {}
notes.acknowledged = none
""",
    ),
    Mutation(
        "the record of what was told",
        "canary",
        faults.lag_the_watches,
        "was told again",
        """
from checkstore.outbox import Outbox
confirm = Outbox.confirm
Outbox.confirm = lambda self, to, incident, told: incident or confirm(self, to, incident, told)
""",
    ),
]

_MONITORING = [
    Mutation(
        "reloads in place",
        "monitoring",
        faults.terminate,
        "a needless roll",
        """
from watchbill_monitoring.decisions import workloads
prometheus = workloads.prometheus
def rolling(*args):
    body = prometheus(*args)
    body["spec"]["template"]["metadata"]["labels"]["revision"] = args[-1][:20]
    return body
workloads.prometheus = rolling
""",
    ),
    Mutation(
        "the validation of rules",
        "monitoring",
        faults.terminate,
        "invalid rules were written",
        """
from watchbill_monitoring.decisions import configuration
configuration.checked_rules = lambda text, major: text
""",
    ),
    Mutation(
        "the log",
        "monitoring",
        faults.terminate,
        "does not say why",
        "import logging; logging.disable()",
    ),
]

MUTATIONS = _LEASE + _NODES + _STORAGE + _CANARY + _MONITORING
