"""When a Canary's status is brought up to date."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable

from watchbill_canary.api import Canary, CanaryStatus
from watchbill_canary.decisions import status as summaries
from watchbill_canary.scheduling.entry import Job

REFRESH_SECONDS = 60
REFRESHES_AT_ONCE = 25
_PAUSE_SECONDS = 0.5


class Statuses:
    """News goes out at once. A status in which only times and counts move waits its turn.

    Else thousands of Canaries would keep the API server busy, and a new failure would queue
    behind writes that say nothing.
    """

    def __init__(self) -> None:
        self.on_change: Callable[[Canary], None] = lambda canary: None
        """Called when a job has a new `status`."""
        # Those that fail queue apart: a Pool's health gate opens when a failure's time grows old.
        self._failing, self._passing = OrderedDict[Job, None](), OrderedDict[Job, None]()
        self._any_stale = asyncio.Event()

    async def run(self) -> None:
        while True:
            await self._any_stale.wait()
            self.refresh_some()
            await asyncio.sleep(_PAUSE_SECONDS)

    def refresh_some(self) -> None:
        for stale in (self._failing, self._passing):
            for _ in range(min(len(stale), REFRESHES_AT_ONCE)):
                job, _ = stale.popitem(last=False)
                if not job.state.changed:  # else the run under way has news, and will publish it
                    self.publish(job, force=True)
        if not (self._failing or self._passing):
            self._any_stale.clear()

    def publish(self, job: Job, *, force: bool = False) -> None:
        """After new results."""
        if job.depth:  # a generated Canary is no object
            job.state.changed = False
        elif force or job.state.changed:
            self.withdraw(job)
            job.state.changed, job.status_at = False, time.monotonic()
            self._announce(job, summaries.summary(job.state))
        elif time.monotonic() - job.status_at >= REFRESH_SECONDS:
            failing = job.status and job.status.status in ("Failed", "Invalid")
            (self._failing if failing else self._passing)[job] = None
            self._any_stale.set()

    def keep(self, job: Job) -> None:
        """For a spec that runs nothing, the last verdict stands."""
        if not job.depth:
            self._announce(job, job.status or job.canary.status)

    def withdraw(self, job: Job) -> None:
        """After an edit, a refresh would pass the old spec's results off as the new one's."""
        self._failing.pop(job, None)
        self._passing.pop(job, None)

    def _announce(self, job: Job, status: CanaryStatus | None) -> None:
        job.status = summaries.observed(status, job.canary)
        self.on_change(job.canary)
