"""When a waiter will probably start, if nobody else arrives."""

import math
from datetime import datetime, timedelta
from itertools import islice
from statistics import median

from watchbill_lease.api.resource import BEING_CLEANED, DIRTY, FREE
from watchbill_lease.planning.simulation import run_forward
from watchbill_lease.planning.usage import UsageHistory
from watchbill_lease.scheduler.annotations import granted_at
from watchbill_lease.scheduler.state import NamespaceState, quarantined_networks

_MOST_STEPS = 10_000
_OVERDUE = 0.1  # a job that has outlasted all its like is given this much of its time again
_SLACK = 0.01
"""Each step costs a pass over the queue. So holders that end at almost one time share a step."""


def estimated_start(state: NamespaceState, history: UsageHistory, name: str) -> datetime | None:
    """It uses `state` up. None if it depends on a holder of which nothing is known."""
    start = state.clock.at

    def time_left(holder: str) -> float:
        lease, grant = state.leases[holder], state.holdings.grants[holder]
        held = (state.clock.at - (granted_at(lease, grant) or start)).total_seconds()
        holds = history.holds_of(lease.job_name, lease.spec)
        if longer := [it for it in holds if it > held]:
            return median(longer) - held
        return held * _OVERDUE if holds and not grant.ends_at else math.inf

    # Cleaning is short beside a wait, but a quarantine has no end.
    for network in state.used.keys() - quarantined_networks(state):
        state.set_used(network, None)
    for resource, shown in list(state.resource_states.items()):
        if shown in (DIRTY, BEING_CLEANED):
            state.set_resource_state(resource, FREE)
    for step in islice(run_forward(state, (), time_left, _SLACK), _MOST_STEPS):
        if name in step.granted:
            return start + timedelta(seconds=round(step.now))
    return None
