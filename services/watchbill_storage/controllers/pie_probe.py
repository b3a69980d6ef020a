"""Writes a PieProbe's status."""

import asyncio

from k8score import (
    Condition,
    Manager,
    now,
)
from watchbill_storage.api.pie_probe import HEALTHY, READY, PieProbe, PieProbeStatus
from watchbill_storage.controllers.state import State
from watchbill_storage.decisions.status import status_of

_PAUSE = 0.25


class PieProbeController:
    def __init__(self, manager: Manager, state: State) -> None:
        self._manager = manager
        self._state = state
        # pie's own CRD drops the whole status. Without this, all would be news at each result.
        self._dropped: dict[str, PieProbeStatus] = {}
        state.probes.subscribe(self._probe_changed)

    def _probe_changed(self, old: PieProbe | None, new: PieProbe | None) -> None:
        if old and not new:
            self._dropped.pop(old.metadata.uid, None)

    async def reconcile(self, probe: PieProbe) -> None:
        state = self._state
        if not (suite := state.suites.get(probe.key)):
            return
        uid = probe.metadata.uid
        old = probe.status if probe.status.conditions else self._dropped.get(uid, probe.status)
        new = status_of(
            suite,
            state.storage_class(suite),
            state.tally(suite),
            old,
            node_conditions=state.options.node_conditions,
            lifecycle=state.lifecycle(suite),
            at=now(),
        )
        if not (await self._manager.client.patch_status(probe, new)).status.conditions:
            self._dropped[uid] = new
        self._manager.events.announce(probe, old.conditions, new.conditions, _is_alarming)
        if new != old:
            await asyncio.sleep(_PAUSE)  # the results of this moment share the next write


def _is_alarming(condition: Condition) -> bool:
    """A failing probe has an Event of its own, so Healthy needs none."""
    return condition.status == "False" if condition.type == READY else condition.type != HEALTHY
