"""What every chart must get right, checked against the real API server."""

import json

import pytest
import yaml

from dev.charts import ROOT, generated, services
from localkube import LocalKubeError
from tests.harness import helm

pytestmark = pytest.mark.parametrize("service", services())


async def rendered(plane, service, **values):
    chart = ROOT / "charts" / service
    text = await helm(plane, "template", service, chart, "--set-json", json.dumps(values))
    return {obj["kind"]: obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj}


def test_generated_files_are_current(service):
    stale = [path.name for path, text in generated(service) if path.read_text() != text]
    assert not stale, "run `make charts`"


async def test_the_pod_passes_restricted_pod_security(service, plane, kube):
    objects = await rendered(plane, service, crds={"install": False})
    assert "CustomResourceDefinition" not in objects
    assert "*" not in json.dumps([rule["verbs"] for rule in objects["ClusterRole"]["rules"]])

    enforce = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    await kube.patch("v1/Namespace", kube.namespace, {"metadata": enforce})
    await kube.create(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": f"watchbill-{service}"}}
    )
    spec = objects["Deployment"]["spec"]["template"]["spec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
    await kube.create(pod, dryRun="All", fieldValidation="Strict")


async def test_monitoring_objects_come_when_asked_for(service, plane):
    on = {"enabled": True, "labels": {"release": "prometheus"}}
    objects = await rendered(plane, service, serviceMonitor=on, prometheusRule=on, dashboards=on)

    monitor, selected = objects["ServiceMonitor"], objects["Service"]["metadata"]["labels"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= selected.items()
    assert selected[monitor["spec"]["jobLabel"]] == f"watchbill-{service}"
    assert len(objects["PrometheusRule"]["spec"]["groups"]) >= 2
    dashboards = [json.loads(text) for text in objects["ConfigMap"]["data"].values()]
    assert {f"watchbill-{service}", f"watchbill-{service}-runtime"} <= {
        d["uid"] for d in dashboards
    }


async def test_a_misspelt_value_is_refused(service, plane):
    with pytest.raises(LocalKubeError, match="specifications of the schema"):
        await rendered(plane, service, replicaCuont=3)
