"""Canaries as a user would apply them."""

import base64

from tests.harness import until

CANARY = "canaries.flanksource.com/v1/Canary"
FINALIZER = "canary.canaries.flanksource.com"


def canary(name="c", /, *, labels=None, annotations=None, **spec):
    metadata = {"name": name, "labels": labels or {"test": "shared"}, "annotations": annotations}
    return {
        "apiVersion": "canaries.flanksource.com/v1",
        "kind": "Canary",
        "metadata": metadata,
        "spec": {"schedule": "@every 1h", **spec},
    }


def own(name="c", /, **spec):
    """One that the shared replica leaves to the test's own."""
    return canary(name, labels={"test": "own"}, **spec)


def http(target, path="/", **fields):
    return {"name": path, "url": target.url + path, **fields}


def secret(name, **values):
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}


def from_secret(name, key):
    return {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}


async def status(kube, expected=None, name="c"):
    """Waits until the status speaks of the current spec and, if one is given, has that verdict."""

    async def current():
        found = await kube.get(CANARY, name)
        assert found["status"]["observedGeneration"] == found["metadata"]["generation"]
        assert expected in (None, found["status"].get("status")), found["status"]
        return found["status"]

    return await until(current)


async def annotate(kube, name="c", /, **annotations):
    named = {key.replace("_", "-"): value for key, value in annotations.items()}
    await kube.patch(CANARY, name, {"metadata": {"annotations": named}})


async def run_again(kube, name="c"):
    """Asks for one more run, and gives the status after it."""
    await annotate(kube, name, next_runtime="2020-01-01T00:00:00Z")

    async def served():
        found = await kube.get(CANARY, name)
        assert "next-runtime" not in found["metadata"].get("annotations", {})
        return found["status"]

    return await until(served)


async def delete(kube, name="c"):
    await kube.delete(CANARY, name)
    await until(lambda: kube.absent(CANARY, name))


async def time_passes(kube, target, runs=2):
    """Lets a Canary of the same replica run on a one-second schedule, as the test's clock."""
    start = target.hits("/clock")
    labels = (await kube.get(CANARY, "c"))["metadata"]["labels"]
    await kube.create(
        canary("clock", labels=labels, schedule="@every 1s", http=[http(target, "/clock")])
    )
    await until(lambda: target.hits("/clock") > start + runs)
    await delete(kube, "clock")
