"""Puts the nodes service together."""

from pathlib import Path

from k8score import Manager
from watchbill_nodes.controllers.node_template import NodeTemplateController
from watchbill_nodes.controllers.secure_metrics import secure_metrics


def setup(manager: Manager, *, https: bool, certificate: tuple[Path, Path] | None) -> None:
    NodeTemplateController(manager)
    if https:
        secure_metrics(manager, certificate)
