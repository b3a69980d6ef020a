"""Alerts under promtool, and dashboards against a real Prometheus. These need no node."""

import importlib
import json
import re
from contextlib import AsyncExitStack

import aiohttp
import pytest
import yaml

import k8score
from dev.charts import ROOT, services
from localkube.processes import free_port, output_of, running
from localkube.programs import fetch
from tests.harness import until
from tests.harness.debian import debian_program
from tests.harness.go import UNOPTIMISED, go_program
from watchbill.demo import Demo


@pytest.mark.parametrize("service", services())
async def test_every_alert_says_what_to_do_and_can_fire(service):
    cases = ROOT / f"tests/charts/alerts/{service}.yaml"
    for group in yaml.safe_load((ROOT / f"charts/{service}/files/alerts.yaml").read_text())[
        "groups"
    ]:
        for rule in group["rules"]:
            assert rule["annotations"].keys() >= {"summary", "action"}
            assert rule["alert"] in cases.read_text()
    promtool = await debian_program("prometheus", "promtool")
    assert "SUCCESS" in await output_of([promtool, "test", "rules", cases])


def queries(service):
    for file in (ROOT / f"charts/{service}/dashboards").glob("*.json"):
        dashboard = json.loads(file.read_text())
        for variable in dashboard["templating"]["list"][1:]:
            metric, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            yield f'{metric}{{{label}!=""}}'
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                ranged = re.sub(r"\$__(rate_interval|interval|range)\b", "1m", target["expr"])
                yield re.sub(r"\$[a-z]\w*", ".*", ranged)


@pytest.fixture(params=services())
def release(request, installed):
    return installed(request.param)


@pytest.fixture
async def collector(tmp_path):
    """The real Collector's OTLP endpoint, and the address of its Prometheus exporter."""
    otlp, exporter = (f"127.0.0.1:{free_port()}" for _ in range(2))
    program = await go_program("collector", ".", UNOPTIMISED)
    async with running([program, otlp, exporter], log=tmp_path / "collector"):
        yield f"http://{otlp}/v1/metrics", exporter


@pytest.mark.parametrize("way", ["scraped", "otlp"])
async def test_every_panel_has_data(way, release, serve, collector, tmp_path):
    script = importlib.import_module(f"watchbill.demo.{release.service}")
    endpoint, exporter = collector
    async with AsyncExitStack() as stack:
        credentials = k8score.find_credentials(str(release.plane.kubeconfig))
        demo = Demo(await stack.enter_async_context(k8score.connect(credentials)), tmp_path, stack)
        otel = {
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": endpoint,
            "OTEL_METRIC_EXPORT_INTERVAL": "500",
            "OTEL_RESOURCE_ATTRIBUTES": "service.instance.id=one-for-all",
        }
        service = await serve(release, *script.flags(demo), env=otel)
        target = exporter if way == "otlp" else f"127.0.0.1:{service.metrics_port}"
        scrape = {
            "job_name": "collector" if way == "otlp" else f"watchbill-{release.service}",
            "honor_labels": True,
            "scrape_interval": "500ms",
            "static_configs": [{"targets": [target]}],
        }
        (tmp_path / "config").write_text(json.dumps({"scrape_configs": [scrape]}))
        address = f"127.0.0.1:{free_port()}"
        argv = [await fetch("prometheus=2.34.0") / "prometheus", f"--config.file={tmp_path}/config"]
        argv += [f"--web.listen-address={address}", f"--storage.tsdb.path={tmp_path}/data"]
        await stack.enter_async_context(running(argv, log=tmp_path / "prometheus.log"))
        session = await stack.enter_async_context(aiohttp.ClientSession(f"http://{address}"))

        async def ask(query):
            try:
                async with session.post("/api/v1/query", data={"query": query}) as reply:
                    if reply.status == 400:
                        pytest.fail(f"{query}: {await reply.text()}")
                    assert reply.status == 200
                    result = (await reply.json())["data"]["result"]
            except aiohttp.ClientConnectionError as error:
                raise AssertionError("Prometheus is not up") from error
            assert result, f"no data for {query}"
            return result

        await script.show(demo)
        for query in queries(release.service):
            await until(lambda query=query: ask(query))
        if way == "otlp":  # a second replica's series stand beside the first one's
            await service.stop()
            await serve(release, *script.flags(demo), env=otel)
            both = f'count(watchbill_leading{{job="watchbill-{release.service}"}}) >= 2'
            await until(lambda: ask(both))
