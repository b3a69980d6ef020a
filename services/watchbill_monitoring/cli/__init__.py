"""`watchbill monitoring`."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import click

import k8score
from watchbill_monitoring.api import KINDS
from watchbill_monitoring.cli.render import preview
from watchbill_monitoring.cli.status import status
from watchbill_monitoring.decisions.stack import Options
from watchbill_monitoring.service import setup

_DEFAULT = Options()


def _host_and_port(context: click.Context, option: click.Parameter, value: str) -> str:
    if value and not re.fullmatch(r"[\w.-]+:[1-9][0-9]{0,4}", value):
        raise click.BadParameter("expected host:port")
    return value


def _autoscaling(context: click.Context, option: click.Parameter, gates: str) -> bool:
    pairs = dict(gate.strip().partition("=")[::2] for gate in gates.split(","))
    return click.BOOL.convert(pairs.get("VerticalPodAutoscaler", "false"), option, context)


def _rendering_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--reloader-image", default=_DEFAULT.reloader_image, help="This service's own."
        ),
        click.option(
            "--kube-state-metrics-image",
            default=_DEFAULT.kube_state_metrics_image,
            help="For every stack.",
        ),
        click.option(
            "--prometheus-image", default=_DEFAULT.prometheus_image, help="For every stack."
        ),
        click.option("--overwrite-registry", default="", help="Replaces every image's registry."),
        click.option(
            "--alertmanager",
            default=_DEFAULT.alertmanager,
            callback=_host_and_port,
            help="For Kubermatic's Clusters, found by DNS; empty for none.",
        ),
        click.option(
            "--seed-name", default="", help="Also serve the Clusters of this Kubermatic Seed."
        ),
    ):
        command = option(command)
    return command


@k8score.serve_command(
    "watchbill-monitoring", namespace="kubermatic", namespace_help="Kubermatic's own namespace."
)
@_rendering_options
@click.option("--kubermatic-version", default="", help="Else it is copied from each Cluster.")
@click.option("--worker-name", default="", help="Serve only Clusters with this worker-name label.")
@click.option(
    "--worker-count",
    type=click.IntRange(1),
    default=_DEFAULT.worker_count,
    help="How many stacks are worked on at once.",
)
@click.option(
    "--max-parallel-reconcile",
    type=click.IntRange(0),
    default=_DEFAULT.max_parallel_reconcile,
    help="How many clusters may have their Pods replaced at once; 0 is no limit.",
)
@click.option(
    "--feature-gates",
    "vertical_pod_autoscaler",
    default="",
    callback=_autoscaling,
    help="Only VerticalPodAutoscaler=true has an effect.",
)
@click.option(
    "--docker-pull-config-json-file",
    "pull_config",
    type=click.File("rb"),
    help="Becomes each ClusterMonitor's pull Secret.",
)
@k8score.ignored_flags(values="node-access-network")
def serve(settings: k8score.Settings, pull_config: IO[bytes] | None, **flags: Any) -> None:
    """Run the monitoring controllers."""
    try:
        documents = k8score.load_yaml(pull_config.read(), pull_config.name) if pull_config else []
    except k8score.Error as error:
        raise click.ClickException(str(error)) from error
    if pull_config and not (len(documents) == 1 and isinstance(documents[0], dict)):
        raise click.ClickException(f"{pull_config.name}: expected one JSON object")
    options = Options(
        **flags, docker_pull_config=json.dumps(documents[0]).encode() if documents else b""
    )
    k8score.run(settings, partial(setup, options=options), KINDS)


@click.command(context_settings={"show_default": True})
@click.option(
    "-f", "--filename", "files", multiple=True, required=True, help="- is standard input."
)
@_rendering_options
@k8score.async_command
async def render(files: tuple[str, ...], **flags: Any) -> None:
    """Print a stack's objects, without a cluster.

    The files hold ClusterMonitors or Clusters.
    A KubermaticConfiguration or kubeconfig Secret in the files is used. No Secret is printed.
    """
    manifests = [manifest for file in files for manifest in k8score.read_manifests(file)]
    click.echo(k8score.dump_yaml(preview(manifests, Options(**flags))), nl=False)


@click.group(commands=[serve, render, status, k8score.adopt_command("monitoring", KINDS)])
def main() -> None:
    """Keep a Prometheus stack for each managed cluster."""
