"""Installs a service's chart, so that tests run it under its own CRDs, RBAC and policies."""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from localkube import ControlPlane
from localkube.processes import output_of
from localkube.programs import HELM, KUBECTL, fetch
from tests.harness.api import admin
from tests.harness.waiting import until

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Release:
    plane: ControlPlane
    service: str
    namespace: str
    token: str
    """Of the chart's ServiceAccount."""


async def helm(plane, *arguments):
    return await _run(plane, await fetch(*HELM) / "helm", *arguments)


async def kubectl(plane, *arguments):
    return await _run(plane, await fetch(*KUBECTL) / "kubectl", *arguments)


async def _run(plane, *argv):
    home = {"KUBECONFIG": str(plane.kubeconfig), "HOME": str(plane.kubeconfig.parent)}
    return await output_of(argv, env=os.environ | home)


async def install_crd(plane, definition):
    async with admin(plane) as kube:
        await kube.create(definition)
        await until(partial(kube.serves, definition))


async def install(plane, service, values=None):
    """Installs or upgrades the chart. No Pod runs, as there is no node: see `serving`."""
    namespace = f"watchbill-{service}"
    chart = ROOT / "charts" / service
    await helm(
        plane,
        *("upgrade", "--install", service, chart, "--namespace", namespace, "--create-namespace"),
        *("--reset-values", "--set-json", json.dumps(values or {})),
    )
    async with admin(plane) as kube:
        # With crds.install=false, some of the chart's kinds may be missing.
        names = {file.stem for file in chart.glob("files/crds/*.yaml")}
        for crd in await kube.list("apiextensions.k8s.io/v1/CustomResourceDefinition"):
            if crd["metadata"]["name"] in names:
                await until(partial(kube.serves, crd))
        path = await kube.path("v1/ServiceAccount", namespace, "token", namespace=namespace)
        issued = await kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})
    # The garbage collector would take half a minute to notice the new kinds.
    await plane.restart("kube-controller-manager")
    return Release(plane, service, namespace, issued["status"]["token"])
