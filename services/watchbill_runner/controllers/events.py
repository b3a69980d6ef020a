"""Tells of results in Events and in the log."""

import logging
from dataclasses import dataclass

from k8score.events import Events
from probing.probe import Result
from probing.running import formats
from watchbill_runner.api import Canary, Topology
from watchbill_runner.decisions.check_state import CanaryState, CheckState, Listener

log = logging.getLogger(__name__)
results_log = logging.getLogger("watchbill_canary.results")


@dataclass
class ResultEvents(Listener):
    events: Events | None
    """None without a cluster."""
    log_pass: bool
    log_fail: bool

    def build_failed(self, topology: Topology, reason: str, cause: str) -> None:
        if self.events:
            self.events.warning(topology, reason, cause)
        else:
            log.error("the Topology %s is %s: %s", topology.key, reason, cause)

    def recorded(self, state: CanaryState, check: CheckState, result: Result) -> None:
        canary = state.canary
        asked = canary.metadata.annotations and _asks_for_logs(canary)
        everywhere = self.log_pass if result.passed else self.log_fail
        if asked or everywhere or log.isEnabledFor(logging.DEBUG):
            results_log.setLevel(logging.INFO)  # it was asked for, whatever --log-level says
            results_log.info("%s in %s", formats.line(canary, result), canary.metadata.namespace)
        if self.events and canary.stored and not result.passed:
            note = f"{result.check.type}-{result.check.endpoint}: {result.message or result.error}"
            self.events.warning(canary, "Failed", note)


def _asks_for_logs(canary: Canary) -> bool:
    annotations = canary.metadata.annotations
    level = annotations.get("log.level") or annotations.get("canary.checker/log.level", "")
    is_verbose = level.startswith(("debug", "trace")) or (level.isdigit() and int(level) > 0)
    return is_verbose or canary.annotated("trace") or canary.annotated("debug")
