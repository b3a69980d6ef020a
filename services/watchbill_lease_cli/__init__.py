"""`watchbill lease` and the plugin `oc vcm`. But for `serve`, these are tools for people."""

import click

from k8score.verbs import Verbs

_PLUGIN_NAMESPACE = "vsphere-infra-helpers"
_VERBS = {
    "acquire": "acquire.acquire",
    "add-vlan": "edits.add_vlan",
    "clean": "reopening.clean",
    "cordon": "edits.cordon",
    "discover": "discover.discover",
    "drop-vlan": "edits.drop_vlan",
    "exclude": "edits.exclude",
    "explain": "explain.explain",
    "extend": "holds.extend",
    "import": "importing.import_",
    "include": "edits.include",
    "jobs": "listings.jobs",
    "leases": "listings.leases",
    "lint": "lint.lint",
    "networks": "listings.networks",
    "release": "holds.release",
    "resources": "listings.resources",
    "restore": "reopening.restore",
    "set-capacity": "edits.set_capacity",
    "simulate": "simulate.simulate",
    "split-network": "edits.split_network",
    "status": "status.status",
    "uncordon": "edits.uncordon",
    "usage": "usage.usage",
}


@click.group(cls=Verbs, verbs=_VERBS | {"adopt": "adopt.adopt", "serve": "serve.serve"})
def main() -> None:
    """Lend hardware, accounts and vSphere capacity to CI jobs."""


@click.group(cls=Verbs, verbs=_VERBS, context_settings={"obj": _PLUGIN_NAMESPACE})
def plugin() -> None:
    """Look after vSphere pools and leases, in vsphere-infra-helpers unless -n says otherwise."""
