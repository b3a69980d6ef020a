"""`watchbill canary`."""

import click

from k8score.verbs import Verbs

_VERBS = {
    "ack": "alerts.ack",
    "adopt": "adopt.adopt",
    "agent": "agent.agent",
    "discover": "discover.discover",
    "import": "importing.importing",
    "incidents": "alerts.incidents",
    "notify-test": "alerts.notify_test",
    "operator": "serve.serve",
    "report": "alerts.report",
    "run": "run.run",
    "schema": "schema.schema",
    "serve": "serve.serve",
    "silence": "alerts.silence",
    "status": "status.status",
    "topology": "topology.topology",
    "validate": "run.validate",
}


@click.group(cls=Verbs, verbs=_VERBS)
def main() -> None:
    """Run synthetic checks, in a cluster or from files."""
