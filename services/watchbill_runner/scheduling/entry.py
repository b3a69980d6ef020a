"""What the scheduler keeps for each Canary that runs here."""

import asyncio
import math
from dataclasses import dataclass, field

from probing.probe import Identity
from probing.running import plan
from probing.running.plan import Step
from watchbill_runner.api import Canary, CanaryStatus
from watchbill_runner.decisions.check_state import CanaryState


@dataclass(slots=True, eq=False)
class Entry:
    state: CanaryState
    steps: list[Step]
    depth: int = 0
    problem: str = ""
    """Why it cannot run at all."""
    task: asyncio.Task[None] | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held for a run, including the cleanup of one that was cancelled."""
    leftovers: list[tuple[Canary, list[Step]]] = field(default_factory=list)
    """Checks that an edit has removed, and whose objects are still there."""
    asleep: asyncio.Future[None] | None = None
    requested: str = ""
    """The `next-runtime` value that last asked for an extra run."""
    served: str = ""
    """The value of `requested` whose run has ended."""
    status: CanaryStatus | None = None
    """What the Canary's status should be; None until there is something to say."""
    clock_went_back: bool = False
    """Its next cron tick must be worked out again."""
    restored: bool = False
    last_run: float | None = None
    """When an earlier process last ran this very spec."""
    status_at: float = -math.inf
    children: dict[str, dict[str, "Entry"]] = field(default_factory=dict)
    """Generated Canaries, by the id of the check that generated them and then by their uid."""

    @property
    def canary(self) -> Canary:
        return self.state.canary

    @property
    def has_current_status(self) -> bool:
        """False for the status of an older spec, and for one that has no state."""
        status, generation = self.canary.status, self.canary.metadata.generation
        current = status and status.observed_generation == generation
        return bool(status and current and status.state not in ("", "paused"))

    def wake(self) -> None:
        if self.asleep and not self.asleep.done():
            self.asleep.set_result(None)

    async def sleep(self, seconds: float) -> None:
        """May end early, and does when `wake` is called."""
        loop = asyncio.get_running_loop()
        self.asleep = loop.create_future()
        timer = loop.call_later(min(seconds, 86400), self.wake)
        try:
            await self.asleep
        finally:
            timer.cancel()


def listed_checks(canary: Canary, steps: list[Step], problem: str) -> list[Identity]:
    """Those under which its results appear."""
    if problem:
        return [plan.whole_canary(canary)]
    if canary.spec.result_mode == "junit":
        return [plan.whole_canary(canary, "junit"), *(s.check for s in steps if s.kind.single)]
    return [step.check for step in steps]
