"""What the scheduler keeps for each Canary that runs here."""

import asyncio
import math
from dataclasses import dataclass, field

from watchbill_canary.api import Canary, CanaryStatus
from watchbill_canary.decisions.state import CanaryState
from watchbill_canary.decisions.steps import Step


@dataclass(slots=True, eq=False)
class Job:
    state: CanaryState
    steps: list[Step]
    depth: int = 0
    task: asyncio.Task[None] | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held for a run, including the cleanup of one that was cancelled."""
    leftovers: list[tuple[Canary, list[Step]]] = field(default_factory=list)
    """Checks that an edit has removed, and whose objects are still there."""
    asleep: asyncio.Future[None] | None = None
    requested: str = ""
    """Names the extra run that was asked for last."""
    served: str = ""
    status: CanaryStatus | None = None
    """What the Canary's status should be; None until there is something to say."""
    recalled: bool = False
    last_run: float | None = None
    """In an earlier process, if that ran this very spec."""
    status_at: float = -math.inf
    children: dict[str, dict[str, "Job"]] = field(default_factory=dict)
    """By the id of the check that generated them, and their own."""

    @property
    def canary(self) -> Canary:
        return self.state.canary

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
