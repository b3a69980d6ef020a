"""The same in kopf's usual way, with its Events, peering and logging turned off."""

import os
import sys

import kopf
import uvloop


@kopf.on.login()
def login(**_):
    return kopf.ConnectionInfo(
        server=os.environ["SERVER"], ca_path=os.environ["CA"], token=os.environ["TOKEN"]
    )


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False


@kopf.on.create("bench.watchbill.dev", "widgets")
async def reconcile(spec, patch, **_):
    patch.status["size"] = spec["size"]


uvloop.run(kopf.operator(standalone=True, namespaces=sys.argv[1:]))
