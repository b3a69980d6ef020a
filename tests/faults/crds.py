"""Takes a service's CRDs away, and gives them a version through which anything can be stored."""

from functools import partial

from tests.harness import manifest, until

_DEFINITION = "apiextensions.k8s.io/v1/CustomResourceDefinition"


async def uninstall(kube, group):
    """Returns the CRDs, fit to be created again."""
    removed = []
    for definition in await kube.list(_DEFINITION):
        if definition["spec"]["group"] == group:
            name = definition["metadata"]["name"]
            await kube.delete(_DEFINITION, name)
            await until(partial(kube.absent, _DEFINITION, name))
            removed.append(manifest(_DEFINITION, name, spec=definition["spec"]))
    return removed


def with_a_lax_version(definition):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "lax", "served": True, "storage": False}
    version["schema"] = {"openAPIV3Schema": schema}
    spec = definition["spec"]
    return definition | {"spec": spec | {"versions": [*spec["versions"], version]}}


def lax(kind):
    group, _, name = kind.split("/")
    return f"{group}/lax/{name}"
