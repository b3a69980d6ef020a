"""Puts the canary service together."""

import asyncio
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from k8score import Cluster, Manager
from watchbill_canary.alerts import Resources
from watchbill_canary.alerts.calendar import Calendar
from watchbill_canary.alerts.dispatcher import Dispatcher
from watchbill_canary.alerts.objectives import Objectives
from watchbill_canary.alerts.outbox import Outbox
from watchbill_canary.alerts.sending import Sender
from watchbill_canary.alerts.tracking import Tracking
from watchbill_canary.alerts.watchdog import keep_calling
from watchbill_canary.api import Canary
from watchbill_canary.controllers.alerts import AlertsController
from watchbill_canary.controllers.events import ResultEvents
from watchbill_canary.controllers.selection import Selection
from watchbill_canary.controllers.shards import Shards
from watchbill_canary.controllers.sources import ClusterSource, FileSource, Source
from watchbill_canary.decisions.incidents import Incidents
from watchbill_canary.decisions.state import States
from watchbill_canary.expressions.pool import Evaluator
from watchbill_canary.history.database import Database
from watchbill_canary.history.following import Follower
from watchbill_canary.history.restore import Restorer
from watchbill_canary.history.retention import Retention, keep_retiring, keep_sweeping
from watchbill_canary.history.writer import Writer
from watchbill_canary.probe import Policy, Runtime
from watchbill_canary.probe.lookups import Lookups
from watchbill_canary.scheduling.metrics import Exporter
from watchbill_canary.scheduling.scheduler import Scheduler
from watchbill_canary.server.access import Access
from watchbill_canary.server.app import LOCAL_PATHS, application
from watchbill_canary.server.listing import Listing
from watchbill_canary.server.oidc import Oidc, Provider
from watchbill_canary.server.public import Public
from watchbill_canary.server.pushes import Pushes
from watchbill_canary.server.reads import Reads
from watchbill_canary.server.reliability import Reliability
from watchbill_canary.server.triggers import Triggers
from watchbill_canary.topology.schedule import Trees


@dataclass(frozen=True)
class Options:
    policy: Policy
    selection: Selection
    api_bind_address: str
    database: Database
    retention: Retention
    paths: tuple[str, ...]
    """Files to take the Canaries and Topologies from, instead of the cluster."""
    metric_labels: tuple[str, ...]
    sharded: bool
    log_pass: bool
    log_fail: bool
    name: str
    api_token_file: Path | None
    external_url: str
    watchdog_url: str
    watchdog_interval: float
    status_page_bind_address: str
    login: bool
    provider: Provider | None


def setup(manager: Manager, options: Options) -> None:
    policy, database, retention = options.policy, options.database, options.retention
    paths = options.paths
    writer, resources = Writer(database), Resources()
    shards = Shards(manager, writer.is_failing) if options.sharded else None
    selection = replace(options.selection, mine=shards.mine) if shards else options.selection
    sweeps = partial(selection.mine, "upkeep")  # only one replica does

    # What is known, and who hears of it.
    calendar = Calendar(resources, writer)
    outbox = Outbox(writer, calendar, shared=options.sharded)
    incidents, objectives = Incidents(outbox.put), Objectives(writer, calendar)
    events = ResultEvents(None if paths else manager.events, options.log_pass, options.log_fail)
    states = States(policy, [events, writer, incidents, objectives])
    tracking = Tracking(states, incidents, outbox, Restorer(writer, states), database, sweeps)
    follower = Follower(database)

    # What runs the checks, builds the trees and sends the messages.
    as_user = Cluster(manager.settings.kubeconfig, None, None).connect
    lookups = Lookups(as_user if paths else lambda: nullcontext(manager.client), policy)
    runtime = Runtime(policy, Evaluator(), lookups, states.last_result)
    scheduler = Scheduler(runtime, states, tracking.restore)
    trees = Trees(runtime, scheduler, writer, selection.mine, events.build_failed)
    pushes = Pushes(scheduler, states, database, tracking.restore, retention, selection.mine)
    port = options.api_bind_address.rpartition(":")[2]
    sender = Sender(runtime, options.external_url or f"http://localhost:{port}")
    dispatcher = Dispatcher(resources, outbox, calendar, sender, selection.mine)
    source: Source
    if paths:
        source = FileSource(manager, trees, selection, paths, resources)
    else:
        source = ClusterSource(manager, trees, selection)
        AlertsController(manager, resources, dispatcher, runtime.evaluator, selection)

    async def rebalance() -> None:
        await source.rebalance()
        pushes.rebalance()
        await dispatcher.rebalance()
        await writer.settle()  # the next replica goes on from what is stored

    async def work() -> None:
        """Gives up the shard's Lease last, when runs and messages have ended and are stored."""
        member = shards.member(rebalance) if shards else nullcontext()
        async with runtime.evaluator, lookups, sender, member:
            loops = [scheduler.run(), writer.run(states), pushes.run(), tracking.run()]
            loops += [dispatcher.run(), calendar.keep_recording(), objectives.run(states)]
            loops += [keep_retiring(database, source), keep_sweeping(database, retention, sweeps)]
            if options.api_bind_address != "0":
                # It covers all checks, and a shard should hold little more than its own.
                loops.append(follower.keep_up(unasked=not shards))
            if options.watchdog_url:
                loops.append(keep_calling(options.watchdog_url, options.watchdog_interval, states))
            try:
                async with asyncio.TaskGroup() as tasks:
                    for loop in loops:
                        tasks.create_task(loop)
            finally:
                await writer.settle()
                await database.close()

    manager.task(work)

    # What answers requests.
    by_webhook = manager.cache(Canary).index(Canary.webhook_names) if shards else None

    def hooked(name: str) -> Iterator[Canary]:
        return filter(selection.includes, by_webhook[name] if by_webhook else ())

    oidc = Oidc(options.provider, options.external_url) if options.provider else None
    access = Access(lookups.client if options.login else None, oidc)
    app = application(scheduler, runtime, shards, hooked, database)
    is_stale = shards.any_cannot_store if shards else writer.is_failing
    app.add_routes(access.routes())
    app.add_routes(Reads(runtime, writer, retention, options.name, access, is_stale).routes())
    app.add_routes(Listing(database, follower, calendar, access, is_stale).routes())
    app.add_routes(Reliability(database, calendar, access).routes())
    app.add_routes(
        Triggers(scheduler, writer, pushes, source, shards, options.api_token_file).routes()
    )
    manager.serve("api", app, options.api_bind_address, local=LOCAL_PATHS)
    public = Public(resources, writer, calendar, is_stale).application()
    manager.serve("status-page", public, options.status_page_bind_address)
    for metrics in (writer.metrics, dispatcher.metrics, objectives.metrics):
        manager.export(metrics)
    if shards:
        manager.export(shards.metrics)
    exporter = Exporter(states, options.metric_labels)
    manager.export(exporter.collect, text=exporter.text)
