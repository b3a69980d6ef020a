"""The controller of the second guide, built and deployed as the guide says."""

import runpy

import k8score
from dev.engines import ROOT
from tests.e2e.cluster import until

EXAMPLE = ROOT / "docs/examples/website"


async def test_the_example_runs_from_its_image(cluster):
    await cluster.example(EXAMPLE)
    definition = k8score.crd(runpy.run_path(str(EXAMPLE / "website.py"))["Website"])
    await cluster.apply(k8score.dump_yaml([definition]))
    site = {"apiVersion": "example.watchbill.dev/v1", "kind": "Website"}
    site |= {"metadata": {"name": "shop"}, "spec": {"html": "<h1>Shop</h1>"}}
    async with cluster.namespace("guide", security="baseline") as namespace:
        files = [(EXAMPLE / name).read_text() for name in ("rbac.yaml", "deployment.yaml")]
        await cluster.apply(*files, site, namespace=namespace)
        page = await until(lambda: cluster.get("configmap", "shop", namespace=namespace))
        assert page["data"] == {"index.html": "<h1>Shop</h1>"}
        await cluster.kubectl("delete", "website", "shop", "-n", namespace)
