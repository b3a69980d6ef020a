"""`watchbill nodes`."""

from pathlib import Path

import click

import k8score
from watchbill_nodes.api import KINDS
from watchbill_nodes.cli import plan as preview
from watchbill_nodes.cli.adopt import denying_policy
from watchbill_nodes.cli.status import status
from watchbill_nodes.controllers.node_template import Allocator
from watchbill_nodes.controllers.secure_metrics import secure_metrics


@k8score.serve_command(
    "watchbill-nodes",
    election_id="df4b84a0.cybozu.io",
    namespace_help="Has no effect: Nodes and NodeTemplates have no namespace.",
)
@k8score.zap_flags
@k8score.bool_option("--metrics-secure", help="Serve metrics over HTTPS, to authorized tokens.")
@click.option("--metrics-cert-path", default="", help="The certificate's folder. Else self-signed.")
@click.option("--metrics-cert-name", default="tls.crt", help="The certificate's file.")
@click.option("--metrics-cert-key", default="tls.key", help="The key's file.")
@k8score.ignored_flags(
    switches="enable-http2", values="webhook-cert-path webhook-cert-name webhook-cert-key"
)
def serve(
    settings: k8score.Settings,
    metrics_secure: bool,
    metrics_cert_path: str,
    metrics_cert_name: str,
    metrics_cert_key: str,
) -> None:
    """Run the nodes controllers."""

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


@click.group(
    commands=[serve, show_plan, status, k8score.adopt_command("nodes", KINDS, denying_policy)]
)
def main() -> None:
    """Give spare Nodes their roles."""
