"""Puts the nodes service together."""

from dataclasses import dataclass
from pathlib import Path

from k8score import Manager, wait_for_takeover
from watchbill_nodes.controllers.adopt import denied_to_us
from watchbill_nodes.controllers.node_template import NodeTemplateController
from watchbill_nodes.controllers.repair import RepairController, RepairOptions
from watchbill_nodes.controllers.secure_metrics import secure_metrics


@dataclass(frozen=True)
class Options:
    paused: bool
    repair: RepairOptions
    https: bool
    certificate: tuple[Path, Path] | None


def setup(manager: Manager, options: Options) -> None:
    wait_for_takeover(manager, denied_to_us)
    cap = options.repair.max_repairs
    planner = NodeTemplateController(manager, paused=options.paused, max_repairs=cap)
    if cap:
        RepairController(manager, options.repair, planner.drains, lambda: planner.last_plan)
    if options.https:
        secure_metrics(manager, options.certificate)
