"""Puts the canary service together."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import k8score
from k8score import Manager
from watchbill_canary.api import Canary
from watchbill_canary.controllers import canary as controller
from watchbill_canary.controllers.selection import Selection
from watchbill_canary.controllers.shards import Shards
from watchbill_canary.controllers.topology import TopologyController
from watchbill_canary.decisions.state import Ledger, Sink
from watchbill_canary.expressions.pool import Evaluator
from watchbill_canary.history import retention as upkeep
from watchbill_canary.history.database import Database
from watchbill_canary.history.restore import Recall
from watchbill_canary.history.writer import Journal
from watchbill_canary.probe.context import Runtime
from watchbill_canary.probe.lookups import Lookups, by_kubeconfig
from watchbill_canary.probe.policy import Policy
from watchbill_canary.probe.results import Result
from watchbill_canary.running import files
from watchbill_canary.running import formats as reports
from watchbill_canary.scheduling.metrics import Exporter
from watchbill_canary.scheduling.scheduler import Scheduler
from watchbill_canary.server import app as routes
from watchbill_canary.server.reads import Reads
from watchbill_canary.server.triggers import Triggers

log = logging.getLogger(__name__)
results_log = logging.getLogger("watchbill_canary.results")

_POLL_SECONDS = 2
_EXPIRY_SECONDS = 600


@dataclass(frozen=True)
class Options:
    policy: Policy
    selection: Selection
    api_bind_address: str
    database: Database
    retention: upkeep.Retention
    paths: tuple[str, ...] = ()
    """Files to take the Canaries from, instead of the cluster."""
    metric_labels: tuple[str, ...] = ()
    log_pass: bool = False
    log_fail: bool = False
    name: str = "local"
    token_file: Path | None = None
    sharded: bool = False


def setup(manager: Manager, options: Options) -> None:
    policy = options.policy
    sinks: list[Sink] = [partial(_log, options), partial(controller.warn, manager)]
    ledger = Ledger(policy, sinks)
    cluster = k8score.Cluster(manager.settings.kubeconfig, None, None)
    lookups = Lookups(
        partial(by_kubeconfig, cluster) if options.paths else lambda: nullcontext(manager.client),
        policy,
    )
    runtime = Runtime(policy, Evaluator(), lookups, ledger.last_result)
    scheduler = Scheduler(runtime, ledger)
    database, retention = options.database, options.retention
    journal = Journal(database, ledger)
    scheduler.recall = recall = Recall(journal, ledger)
    shards = Shards(manager) if options.sharded else None
    selection = replace(options.selection, mine=shards.mine) if shards else options.selection

    topologies = None
    if options.paths:
        manager.task(partial(_follow_files, scheduler, options, manager.settings.namespace))
    else:
        canaries = controller.CanaryController(manager, scheduler, selection)
        topologies = TopologyController(manager, runtime, scheduler, journal, selection)
    triggers = Triggers(
        scheduler, ledger, journal, recall, retention, topologies, shards, options.token_file
    )

    async def rebalance() -> None:
        assert topologies
        await canaries.rebalance()
        await topologies.rebalance()
        triggers.forget_pushed()
        await journal.settle()  # the next replica goes on from what is stored

    def missing(uid: str, root: str) -> bool:
        exists = uid in scheduler.jobs or (topologies and topologies.find(uid))
        return not exists and selection.mine(root)

    by_webhook = manager.cache(Canary).index(Canary.webhook_names) if shards else None

    def hooked(name: str) -> Iterator[Canary]:
        return filter(selection.includes, by_webhook[name] if by_webhook else ())

    async def expire_pushed() -> None:
        while True:
            await asyncio.sleep(_EXPIRY_SECONDS)
            triggers.forget_pushed()

    async def work() -> None:
        """The Lease goes last, when the runs have ended and their results are stored."""
        async with runtime.evaluator, lookups, shards.member() if shards else nullcontext():
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(scheduler.run())
                    tasks.create_task(journal.run())
                    tasks.create_task(upkeep.keep_retiring(database, missing))
                    sweeps = partial(selection.mine, "upkeep")
                    tasks.create_task(upkeep.keep_sweeping(database, retention, sweeps))
            finally:
                await journal.settle()
                await database.close()

    manager.task(work)
    manager.task(expire_pushed)
    if shards:
        shards.on_change = rebalance
        manager.export(shards.metrics)
    app = routes.application(scheduler, runtime, shards, hooked)
    app.add_routes([*Reads(runtime, journal, retention, options.name).routes(), *triggers.routes()])
    manager.serve("api", app, options.api_bind_address, local=routes.LOCAL_PATHS)
    manager.export(journal.metrics)
    exporter = Exporter(ledger, options.metric_labels)
    manager.export(exporter.collect, text=exporter.text)


async def _follow_files(scheduler: Scheduler, options: Options, namespace: str) -> None:
    """While any file is unreadable, no Canary is dropped: it may be in that file."""
    await scheduler.started.wait()
    running, seen = set[str](), None
    while True:
        if (stamps := [_stamp(path) for path in options.paths]) != seen:
            contents = await asyncio.to_thread(files.read, options.paths, namespace)
            if contents.errors and seen is None:
                raise k8score.Error("; ".join(contents.errors))
            for error in contents.errors:
                log.error("%s", error)
            chosen = [f.canary for f in contents.canaries if options.selection.runs_here(f.canary)]
            wanted = {scheduler.follow(canary).canary.metadata.uid for canary in chosen}
            for uid in () if contents.errors else running - wanted:
                await scheduler.discard(uid)
            running, seen = running | wanted if contents.errors else wanted, stamps
        await asyncio.sleep(_POLL_SECONDS)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        info = Path(path).stat()
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns


def _log(options: Options, canary: Canary, result: Result) -> None:
    annotations = canary.metadata.annotations
    level = annotations.get("log.level") or annotations.get("canary.checker/log.level", "")
    asked = canary.annotated("trace") or canary.annotated("debug")
    asked |= level.startswith(("debug", "trace")) or (level.isdigit() and int(level) > 0)
    everywhere = options.log_pass if result.passed else options.log_fail
    if asked or everywhere or log.isEnabledFor(logging.DEBUG):
        results_log.setLevel(logging.INFO)  # whatever --log-level says, since this was asked for
        results_log.info("%s in %s", reports.line(canary, result), canary.metadata.namespace)
