"""Puts the canary service together."""

import asyncio
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from k8score import Cluster, Manager
from watchbill_canary.api import Canary
from watchbill_canary.controllers.events import ResultEvents
from watchbill_canary.controllers.selection import Selection
from watchbill_canary.controllers.shards import Shards
from watchbill_canary.controllers.sources import ClusterSource, FileSource, Source
from watchbill_canary.decisions.state import States
from watchbill_canary.expressions.pool import Evaluator
from watchbill_canary.history.database import Database
from watchbill_canary.history.restore import Restorer
from watchbill_canary.history.retention import Retention, keep_retiring, keep_sweeping
from watchbill_canary.history.writer import Writer
from watchbill_canary.probe import Policy, Runtime
from watchbill_canary.probe.lookups import Lookups
from watchbill_canary.scheduling.metrics import Exporter
from watchbill_canary.scheduling.scheduler import Scheduler
from watchbill_canary.server.app import LOCAL_PATHS, application
from watchbill_canary.server.reads import Reads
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


def setup(manager: Manager, options: Options) -> None:
    policy, database, retention = options.policy, options.database, options.retention
    settings, paths = manager.settings, options.paths
    writer = Writer(database)
    events = ResultEvents(None if paths else manager.events, options.log_pass, options.log_fail)
    states = States(policy, [events, writer])
    as_user = Cluster(settings.kubeconfig, None, None).connect
    lookups = Lookups(as_user if paths else lambda: nullcontext(manager.client), policy)
    runtime = Runtime(policy, Evaluator(), lookups, states.last_result)
    restore = Restorer(writer, states)
    scheduler = Scheduler(runtime, states, restore)
    shards = Shards(manager) if options.sharded else None
    selection = replace(options.selection, mine=shards.mine) if shards else options.selection

    trees = Trees(runtime, scheduler, writer, selection.mine, events.build_failed)
    source: Source
    if paths:
        source = FileSource(manager, trees, selection, paths)
    else:
        source = ClusterSource(manager, trees, selection)
    triggers = Triggers(
        scheduler, states, writer, restore, retention, source, shards, options.api_token_file
    )

    async def rebalance() -> None:
        await source.rebalance()
        triggers.forget_pushed()
        await writer.settle()  # the next replica goes on from what is stored

    by_webhook = manager.cache(Canary).index(Canary.webhook_names) if shards else None

    def hooked(name: str) -> Iterator[Canary]:
        return filter(selection.includes, by_webhook[name] if by_webhook else ())

    async def work() -> None:
        """Gives up the shard's Lease last, when the runs have ended and are stored."""
        async with (
            runtime.evaluator,
            lookups,
            shards.member(rebalance) if shards else nullcontext(),
        ):
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(scheduler.run())
                    tasks.create_task(writer.run(states))
                    tasks.create_task(keep_retiring(database, source))
                    sweeps = partial(selection.mine, "upkeep")  # only one replica sweeps
                    tasks.create_task(keep_sweeping(database, retention, sweeps))
            finally:
                await writer.settle()
                await database.close()

    manager.task(work)
    manager.task(triggers.expire_pushed)
    app = application(scheduler, runtime, shards, hooked)
    app.add_routes([*Reads(runtime, writer, retention, options.name).routes(), *triggers.routes()])
    manager.serve("api", app, options.api_bind_address, local=LOCAL_PATHS)
    if shards:
        manager.export(shards.metrics)
    manager.export(writer.metrics)
    exporter = Exporter(states, options.metric_labels)
    manager.export(exporter.collect, text=exporter.text)
