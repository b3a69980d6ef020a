"""`watchbill storage`, with one module for each verb."""

import click

from k8score.verbs import Verbs

_VERBS = {
    "adopt": "adopt.adopt",
    "check": "check.check",
    "cleanup": "cleanup.cleanup",
    "lifecycle-probe": "probe.lifecycle_probe",
    "probe": "probe.probe",
    "provision-probe": "probe.provision_probe",
    "serve": "serve.serve",
    "status": "status.command",
}


@click.group(cls=Verbs, verbs=_VERBS)
def main() -> None:
    """Prove that volumes provision, mount and perform."""
