"""Removes the objects that checks keep between their runs."""

import logging

from k8score import Error
from probing.probe import Runtime
from probing.running import runner
from probing.running.plan import Step
from watchbill_runner.api import Canary
from watchbill_runner.scheduling.entry import Entry

log = logging.getLogger(__name__)


async def remove(runtime: Runtime, canary: Canary, steps: list[Step]) -> None:
    """Raises Error if a later try may do better."""
    for step in steps:
        await runner.clean_up(runtime, canary, step)


async def after_edit(runtime: Runtime, entry: Entry) -> None:
    """Tries once for each check that the Canary no longer has."""
    async with entry.turn:  # the last task's run may still be cleaning up
        while entry.leftovers:
            await _try(runtime, *entry.leftovers[0])
            del entry.leftovers[0]


async def after_end(runtime: Runtime, entries: list[Entry], keep: Entry | None = None) -> None:
    """Waits for their cancelled runs, and tries once. The present checks of `keep` are spared."""
    for entry in entries:
        async with entry.turn:
            for leftovers in entry.leftovers:
                await _try(runtime, *leftovers)
            if entry is not keep:  # a generated Canary has no finalizer to do it
                await _try(runtime, entry.canary, entry.steps)


async def _try(runtime: Runtime, canary: Canary, steps: list[Step]) -> None:
    try:
        await remove(runtime, canary, steps)
    except Error as error:
        log.warning("%s: %s", canary.key, error)
