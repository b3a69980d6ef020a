"""Puts the canary service together."""

import asyncio
import logging
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import k8score
from k8score import Manager
from watchbill_canary import controller, files, reports, routes
from watchbill_canary.api import Canary
from watchbill_canary.context import Runtime
from watchbill_canary.expressions.pool import Evaluator
from watchbill_canary.ledger import Ledger, Sink
from watchbill_canary.lookups import Lookups, by_kubeconfig
from watchbill_canary.metrics import Exporter
from watchbill_canary.policy import Policy
from watchbill_canary.results import Result
from watchbill_canary.scheduler import Scheduler
from watchbill_canary.selection import Selection

log = logging.getLogger(__name__)
results_log = logging.getLogger("watchbill_canary.results")

_POLL_SECONDS = 2


@dataclass(frozen=True)
class Options:
    policy: Policy
    selection: Selection
    api_bind_address: str
    paths: tuple[str, ...] = ()
    """Files to take the Canaries from, instead of the cluster."""
    metric_labels: tuple[str, ...] = ()
    log_pass: bool = False
    log_fail: bool = False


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

    async def schedule() -> None:
        async with runtime.evaluator, lookups:
            await scheduler.run()

    manager.task(schedule)
    if options.paths:
        manager.task(partial(_follow_files, scheduler, options, manager.settings.namespace))
    else:
        controller.CanaryController(manager, scheduler, options.selection)
    app = routes.application(scheduler, runtime)
    manager.serve("api", app, options.api_bind_address, local=routes.LOCAL_PATHS)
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
