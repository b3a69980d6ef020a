"""The documented example as a real process: its flags, probes, telemetry and shutdown."""

import os
import runpy
import socket
import sys
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path

import grpc
import pytest
from aiohttp import web
from click.testing import CliRunner
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

import k8score
from localkube.processes import free_port, running
from tests import harness
from tests.harness import Service, until

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = DOCS / "examples/greeter.py"
GREETING = {
    "apiVersion": "example.watchbill.dev/v1",
    "kind": "Greeting",
    "metadata": {"name": "g"},
    "spec": {"name": "world"},
}


@pytest.fixture(scope="module")
def example(plane, session_loop):
    module = runpy.run_path(str(EXAMPLE))
    session_loop.run_until_complete(harness.install_crd(plane, k8score.crd(module["Greeting"])))
    return module


@pytest.fixture
async def greeter(example, kubeconfig, kube, tmp_path):
    numbers = count()
    async with AsyncExitStack() as stack:

        async def start(*flags, **env):
            folder, metrics, probes = tmp_path / str(next(numbers)), free_port(), free_port()
            argv = [sys.executable, EXAMPLE, "-kubeconfig", kubeconfig, "-n", kube.namespace]
            argv += [f"--leader-election-namespace={kube.namespace}"]
            argv += [f"--metrics-bind-address=127.0.0.1:{metrics}"]
            argv += [f"--health-probe-bind-address=127.0.0.1:{probes}", *flags]
            process = await stack.enter_async_context(
                running(argv, log=folder / "log", env=os.environ | env)
            )
            return Service(process, folder, metrics, probes)

        yield start


async def greeted(kube):
    async def card():
        return (await kube.get("v1/ConfigMap", "g"))["data"] == {"text": "Hello, world"}

    await until(card)


async def test_the_example_works_and_hands_over(greeter, kube):
    leader = await greeter("--leader-elect-lease-duration=1h")
    await leader.leading()
    standby = await greeter()
    await standby.until_logged("standing by")
    await kube.create(GREETING)
    await greeted(kube)
    for replica, leads in ((leader, 1), (standby, 0)):
        assert await replica.fetch(replica.probe_port, "/readyz") == (200, "ok")
        assert await replica.metric("leader_election_master_status", name="greeter") == leads

    assert await leader.stop() == 0
    await standby.leading()
    await standby.idle()
    await kube.delete("v1/ConfigMap", "g")
    await greeted(kube)


async def test_a_service_that_may_not_list_is_alive_not_ready_and_says_why(greeter, proxy):
    async def forbid(request, forward):
        return proxy.failure(403) if request.path.endswith("configmaps") else await forward()

    proxy.intercept = forbid
    service = await greeter()
    await service.until_logged("cannot watch configmaps")
    assert await service.fetch(service.probe_port, "/healthz") == (200, "ok")
    assert (await service.fetch(service.probe_port, "/readyz"))[0] == 503
    proxy.intercept = None
    await service.leading()


async def test_a_taken_port_ends_it_with_one_line(greeter):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service = await greeter(f"--metrics-bind-address=127.0.0.1:{taken.getsockname()[1]}")
        assert await service.process.wait() == 1
    [line] = service.log.splitlines()
    assert "Address already in use" in line


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--leader-elect-renew-deadline=20s", "lease duration must exceed"),
        ("--leader-elect-retry-period=2", "not a duration"),
        ("--leader-elect=maybe", "not a valid boolean"),
        ("--metrics-bind-address=8080", "not an address"),
    ],
)
def test_bad_flags_are_named(example, flag, complaint):
    result = CliRunner().invoke(example["serve"], [flag])
    assert (result.exit_code, complaint in result.output) == (2, True)


async def test_a_reconcile_is_traced_with_its_calls(greeter, kube, aiohttp_server):
    spans = []

    async def receive(request):
        message = trace_service_pb2.ExportTraceServiceRequest.FromString(await request.read())
        spans.extend(
            s for r in message.resource_spans for scope in r.scope_spans for s in scope.spans
        )
        return web.Response()

    app = web.Application()
    app.router.add_post("/v1/traces", receive)
    url = str((await aiohttp_server(app)).make_url("/v1/traces"))
    await kube.create(GREETING)
    await greeter(OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=url, OTEL_BSP_SCHEDULE_DELAY="50")

    call = await until(lambda: {span.name: span for span in spans}["PATCH"])
    parent = await until(lambda: {span.span_id: span for span in spans}[call.parent_span_id])
    attributes = {pair.key: pair.value.string_value for pair in parent.attributes}
    assert (parent.name, attributes["object"]) == ("reconcile greeting", f"{kube.namespace}/g")


async def test_metrics_go_over_grpc(greeter):
    received = {}

    class Collector(metrics_service_pb2_grpc.MetricsServiceServicer):
        async def Export(self, request, context):  # noqa: N802
            received.update(
                {m.name: m for m in request.resource_metrics[0].scope_metrics[0].metrics}
            )
            return metrics_service_pb2.ExportMetricsServiceResponse()

    server = grpc.aio.server()
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(Collector(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await greeter(
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{port}",
        OTEL_EXPORTER_OTLP_PROTOCOL="grpc",
        OTEL_METRIC_EXPORT_INTERVAL="200",
    )
    await server.start()
    try:
        lag = "watchbill_event_loop_lag_seconds"
        await until(lambda: received[lag].histogram.data_points[0].count)
    finally:
        await server.stop(0)
    [point] = received[lag].histogram.data_points
    assert sum(point.bucket_counts) == point.count
    assert received["rest_client_requests_total"].sum.is_monotonic


async def test_a_collector_that_never_answers_holds_nothing_up(greeter, kube):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        service = await greeter(
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{deaf.getsockname()[1]}",
            OTEL_EXPORTER_OTLP_TIMEOUT="3600",
            OTEL_METRIC_EXPORT_INTERVAL="50",
            OTEL_BSP_SCHEDULE_DELAY="50",
        )
        await kube.create(GREETING)
        await greeted(kube)
        await kube.delete("v1/ConfigMap", "g")
        await greeted(kube)
        assert await service.stop() == 0
