"""Safeguards to remove, in order to show that the suite can fail."""

from collections.abc import Callable
from typing import NamedTuple

from tests.faults import faults
from tests.faults.workloads.cleaning import kill_at_a_removal


class Mutation(NamedTuple):
    safeguard: str
    service: str
    fault: Callable
    prelude: str
    """Runs in each replica before it starts."""


_NO_WAIT = """
import asyncio, k8score.process
k8score.process._synced = lambda _: asyncio.sleep(0)
"""
_NO_FENCE = """
import asyncio
k8score.Fence.put_up = lambda *_: asyncio.sleep(0)
"""
_NO_PRECONDITIONS = """
send = k8score.Client.request
def request(self, method, path, **options):
    if method == "PATCH" and "splat.io" in path:
        del options["body"]["metadata"]["resourceVersion"]
    return send(self, method, path, **options)
k8score.Client.request = request
"""
_NO_RECOUNT = """
from watchbill_lease.decisions.state import NamespaceState
load = NamespaceState.load
NamespaceState.load = lambda self, *what: (load(self, *what), self.accounts.recount(()))
"""
_NO_MARKS = """
import watchbill_lease.decisions.state as state
state.use_of = lambda network: None
"""
_NO_PROTECTION = """
from watchbill_lease.decisions.leftovers import Protection
Protection.covers = lambda self, machine, tagged: machine.name == "bastion-0"
"""

MUTATIONS = [
    Mutation("the wait for the caches", "storage", faults.start_while_lists_are_slow, _NO_WAIT),
    Mutation("the fence", "lease", faults.hold_writes_through_a_takeover, _NO_FENCE),
    Mutation("preconditions", "lease", faults.hold_writes_through_a_takeover, _NO_PRECONDITIONS),
    Mutation(
        "a new leader's count of the accounts",
        "lease",
        faults.hold_writes_through_a_takeover,
        _NO_RECOUNT,
    ),
    Mutation("a new leader's reading of the marks", "cleaning", kill_at_a_removal, _NO_MARKS),
    Mutation("the protection of new machines", "cleaning", kill_at_a_removal, _NO_PROTECTION),
]
