"""`watchbill nodes`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import k8score
from watchbill_nodes import preview, status
from watchbill_nodes.allocator import Allocator
from watchbill_nodes.api import KINDS, NodeTemplate
from watchbill_nodes.secure_metrics import secure_metrics
from watchbill_nodes.takeover import denying_policy

_ZAP_LEVELS = {"debug": "debug", "info": "info", "error": "error", "panic": "error"}


def _without_effect(command: Callable[..., None]) -> Callable[..., None]:
    """nyallocator's flags for things that we lack. Taking them keeps its Pod's arguments valid."""
    quiet: dict[str, Any] = {"hidden": True, "expose_value": False}
    for name in ("--enable-http2", "--zap-devel"):
        command = k8score.bool_option(name, **quiet)(command)
    for name in ("path", "name", "key"):
        command = click.option(f"--webhook-cert-{name}", **quiet)(command)
    for name in ("--zap-stacktrace-level", "--zap-time-encoding"):
        command = click.option(name, **quiet)(command)
    return command


@k8score.serve_command(
    "watchbill-nodes",
    election_id="df4b84a0.cybozu.io",
    namespace_help="Has no effect: Nodes and NodeTemplates have no namespace.",
)
@k8score.bool_option("--metrics-secure", help="Serve metrics over HTTPS, to authorized tokens.")
@click.option("--metrics-cert-path", default="", help="The certificate's folder. Else self-signed.")
@click.option("--metrics-cert-name", default="tls.crt", help="The certificate's file.")
@click.option("--metrics-cert-key", default="tls.key", help="The key's file.")
@click.option("--zap-log-level", hidden=True)
@click.option("--zap-encoder", type=click.Choice(["json", "console"]), hidden=True)
@_without_effect
def serve(
    settings: k8score.Settings,
    metrics_secure: bool,
    metrics_cert_path: str,
    metrics_cert_name: str,
    metrics_cert_key: str,
    zap_log_level: str | None,
    zap_encoder: str | None,
) -> None:
    """Run the nodes controllers."""
    if zap_log_level:
        level = "debug" if zap_log_level.isdecimal() else _ZAP_LEVELS.get(zap_log_level.lower())
        if not level:
            raise click.UsageError("--zap-log-level must be debug, info, error, panic or a number")
        settings = replace(settings, log_level=level)
    if zap_encoder:
        settings = replace(settings, log_format="json" if zap_encoder == "json" else "text")

    def setup(manager: k8score.Manager) -> None:
        Allocator(manager)
        if metrics_secure:
            folder = Path(metrics_cert_path)
            files = (folder / metrics_cert_name, folder / metrics_cert_key)
            secure_metrics(manager, files if metrics_cert_path else None)

    k8score.run(settings, setup, KINDS)


@click.command("plan")
@click.option(
    "-f", "--filename", multiple=True, help="NodeTemplates to try out; - is standard input."
)
@k8score.output_option
@k8score.cluster_options
@k8score.async_command
async def show_plan(cluster: k8score.Cluster, filename: tuple[str, ...], output: str) -> None:
    """Show what would change on each Node, and why. Nothing is written."""
    proposed = preview.read_templates(filename)
    async with cluster.connect() as client:
        result = await preview.preview(client, proposed)
    (k8score.print_json if output == "json" else preview.show)(result)


@click.command("status")
@k8score.output_option
@k8score.cluster_options
@k8score.async_command
async def show_status(cluster: k8score.Cluster, output: str) -> None:
    """Show the roles by zone, the spares left, and what was replaced and why."""
    async with cluster.connect() as client:
        try:
            report = await status.report(client, cluster.namespace)
        except k8score.NotFound as error:
            raise k8score.Error(f"the CRD {NodeTemplate.resource.name} is not installed") from error
    (k8score.print_json if output == "json" else status.show)(report)


@click.group(
    commands=[serve, show_plan, show_status, k8score.adopt_command("nodes", KINDS, denying_policy)]
)
def main() -> None:
    """Give spare Nodes their roles."""
