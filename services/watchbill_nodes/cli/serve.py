"""`watchbill nodes serve`."""

from functools import partial
from pathlib import Path

import click

import k8score
from watchbill_nodes.api import KINDS
from watchbill_nodes.service import setup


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

    folder = Path(metrics_cert_path)
    files = (folder / metrics_cert_name, folder / metrics_cert_key) if metrics_cert_path else None
    k8score.run(settings, partial(setup, https=metrics_secure, certificate=files), KINDS)
