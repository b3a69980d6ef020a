"""`watchbill canary`."""

import click

import k8score
from watchbill_canary.api import KINDS
from watchbill_canary.cli import alerts, importing, run, schema, serve, status, topology

_VERBS = [run.run, run.validate, serve.serve, status.status, topology.topology]
_VERBS += [importing.importing]
_VERBS += [alerts.incidents, alerts.report, alerts.silence, alerts.notify_test, schema.schema]


@click.group(commands=[*_VERBS, k8score.adopt_command("canary", KINDS)])
def main() -> None:
    """Run synthetic checks, in a cluster or from files."""


main.add_command(serve.serve, "operator")
