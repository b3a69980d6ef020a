"""Alerts under promtool, and dashboards against a real Prometheus. These need no node."""

import importlib
import json
import re
from contextlib import AsyncExitStack

import aiohttp
import pytest
import yaml
from aiohttp import web
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

import k8score
from dev.charts import ROOT, services
from localkube.processes import free_port, output_of, running
from localkube.programs import fetch
from tests.harness import until
from tests.harness.debian import debian_program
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
async def collector(aiohttp_server):
    """An OTLP endpoint, and the names that Prometheus would give to what it has received."""
    names = set()

    async def receive(request):
        message = ExportMetricsServiceRequest.FromString(await request.read())
        for metric in message.resource_metrics[0].scope_metrics[0].metrics:
            assert not metric.unit
            suffixes = ("_bucket", "_sum", "_count") if metric.HasField("histogram") else ("",)
            names.update(metric.name + suffix for suffix in suffixes)
        return web.Response()

    app = web.Application(client_max_size=2**24)
    app.router.add_post("/v1/metrics", receive)
    return str((await aiohttp_server(app)).make_url("/v1/metrics")), names


async def test_every_panel_has_data_by_scraping_and_over_otlp(release, serve, collector, tmp_path):
    script = importlib.import_module(f"watchbill.demo.{release.service}")
    endpoint, pushed = collector
    async with AsyncExitStack() as stack:
        credentials = k8score.find_credentials(str(release.plane.kubeconfig))
        demo = Demo(await stack.enter_async_context(k8score.connect(credentials)), tmp_path, stack)
        otel = {
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": endpoint,
            "OTEL_METRIC_EXPORT_INTERVAL": "500",
        }
        service = await serve(release, *script.flags(demo), env=otel)
        scrape = {
            "job_name": f"watchbill-{release.service}",
            "honor_labels": True,
            "scrape_interval": "500ms",
            "static_configs": [{"targets": [f"127.0.0.1:{service.metrics_port}"]}],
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
        scraped = {row["metric"]["__name__"] for row in await ask('{job=~"watchbill.*"}')}
        used = scraped & set(re.findall(r"\w+", " ".join(queries(release.service)))) - {"up"}

        def all_pushed():
            assert not used - pushed
            return used

        await until(all_pushed)
