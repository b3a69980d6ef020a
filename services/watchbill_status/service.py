"""Puts the status service together."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

from aiohttp import web

import pagekit
from checkstore import checks
from checkstore.outbox import Outbox
from checkstore.results import Retention
from checkstore.writer import Writer
from k8score import Manager
from probing.probe import Runtime
from watchbill_status import controllers
from watchbill_status.alerts.dispatcher import Dispatcher
from watchbill_status.alerts.objectives import Objectives
from watchbill_status.alerts.sending import Sender
from watchbill_status.calendar import Calendar
from watchbill_status.past import Past
from watchbill_status.resources import Resources
from watchbill_status.server.access import Access
from watchbill_status.server.acts import Acts
from watchbill_status.server.following import Follower
from watchbill_status.server.listing import Listing
from watchbill_status.server.public import Public
from watchbill_status.server.reads import Reads
from watchbill_status.server.reliability import Reliability
from watchbill_status.server.trees import Trees


@dataclass(frozen=True)
class Options:
    name: str
    retention: Retention
    page_url: str
    from_files: bool
    namespaces: tuple[str, ...]
    """Patterns for the namespaces whose Notifiers, Maintenances and StatusPages count."""


class Status:
    """Answers readers, from the database alone. So every replica gives the same answers."""

    def __init__(self, options: Options, runtime: Runtime, writer: Writer) -> None:
        self.options, self.runtime, self.resources = options, runtime, Resources()
        self.past = Past(writer.database, Calendar(self.resources, writer))
        self.follower = Follower(writer.database)
        self.runner_fails: Callable[[], bool | None] = lambda: None
        """Whether the runner in this process cannot store its results. None if there is none."""

    def watch(self, manager: Manager) -> None:
        """Takes the resources from the cluster."""
        controllers.watch(manager, self.resources, self.options.namespaces)

    def routes(self, access: Access) -> list[web.RouteDef]:
        past, options, is_stale = self.past, self.options, self._is_stale
        listing = Listing(
            past.database, self.follower, past.calendar, self.resources, access, is_stale
        )
        return [
            *pagekit.routes(files("watchbill_status") / "page"),
            *access.routes(),
            *listing.routes(),
            *Reads(past, options.retention, options.name, access, is_stale).routes(),
            *Reliability(past, access).routes(),
            *Acts(past, access).routes(),
            *Trees(past.database, self.runtime, access).routes(),
        ]

    async def run(self, will_be_read: Callable[[], bool]) -> None:
        """For every replica."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.follower.keep_up(unasked=will_be_read))
            tasks.create_task(self.past.calendar.keep_following())

    def public_application(self) -> web.Application:
        return Public(self.resources, self.past, self._is_stale).application()

    async def _is_stale(self) -> bool:
        if (fails := self.runner_fails()) is not None:
            return fails
        return not await checks.any_runner(self.past.database, time.time())


class Alerts:
    """Sends the messages, and records maintenance.

    It runs beside the runner, and not beside the page, since a message must also go out while the
    database is down.
    """

    def __init__(
        self, manager: Manager, status: Status, outbox: Outbox, mine: Callable[[str], bool]
    ) -> None:
        options, evaluator = status.options, status.runtime.evaluator
        self._calendar, self._outbox = status.past.calendar, outbox
        self.sender = Sender(status.runtime, options.page_url)
        self._dispatcher = Dispatcher(status.resources, outbox, status.past, self.sender, mine)
        self._objectives = Objectives(status.past, mine)
        if not options.from_files:
            controllers.AlertsController(
                manager, self._dispatcher, evaluator, options.namespaces, mine
            )
        manager.export(self._dispatcher.metrics)
        manager.export(self._objectives.metrics, text=self._objectives.text)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._dispatcher.run())
            tasks.create_task(self._calendar.keep_recording())
            tasks.create_task(self._outbox.keep_following_people())
            tasks.create_task(self._objectives.run())

    async def rebalance(self) -> None:
        """Returns when no message of a Notifier that has moved is under way."""
        await self._dispatcher.rebalance()
