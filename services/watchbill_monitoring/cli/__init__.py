"""`watchbill monitoring`, with one module for each verb."""

import click

from k8score.verbs import Verbs

_VERBS = {
    "adopt": "adopt.adopt",
    "render": "render.render",
    "serve": "serve.serve",
    "status": "status.command",
}


@click.group(cls=Verbs, verbs=_VERBS)
def main() -> None:
    """Keep a Prometheus stack for each managed cluster."""
