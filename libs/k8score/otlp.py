"""Sends traces and metrics over OTLP, as the standard OTEL_* variables ask."""

import asyncio
import importlib
import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

from opentelemetry.sdk.metrics import export
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from prometheus_client import Metric

from k8score import tracing
from k8score.errors import Error

_FLUSH_SECONDS = 2
_STARTED = time.time_ns()


async def run(service: str, instance: str, collect: Callable[[], Iterable[Metric]]) -> None:
    defaults = Resource({"service.name": service, "service.instance.id": instance})
    configured = dict(OTELResourceDetector().detect().attributes)
    # Replicas that were given one instance id would overwrite each other's series.
    if (given := configured.get("service.instance.id")) and socket.gethostname() not in str(given):
        configured["service.instance.id"] = f"{given}/{instance}"
    resource = Resource.create().merge(defaults).merge(Resource(configured))
    with ExitStack() as cleanup:
        if spans := _exporter("TRACES", "trace_exporter", "OTLPSpanExporter"):
            provider = TracerProvider(resource=resource, shutdown_on_exit=False)
            provider.add_span_processor(BatchSpanProcessor(spans))
            tracing.tracer = provider.get_tracer("k8score")
            cleanup.callback(lambda: _in_background(provider.shutdown).join(_FLUSH_SECONDS))
        if not (exporter := _exporter("METRICS", "metric_exporter", "OTLPMetricExporter")):
            await asyncio.Event().wait()
        interval = os.environ.get("OTEL_METRIC_EXPORT_INTERVAL", "60000")
        if not interval.isdecimal() or not int(interval):
            raise Error(f"OTEL_METRIC_EXPORT_INTERVAL is {interval!r}, not milliseconds")
        sending = None
        while True:
            await asyncio.sleep(int(interval) / 1000)
            if not (sending and sending.is_alive()):  # values are cumulative: skipping loses none
                sending = _in_background(_send, exporter, resource, list(collect()))


def _exporter(signal: str, module: str, name: str) -> Any:
    def setting(option: str) -> str | None:
        prefix = "OTEL_EXPORTER_OTLP"
        return os.environ.get(f"{prefix}_{signal}_{option}") or os.environ.get(f"{prefix}_{option}")

    chosen = os.environ.get(f"OTEL_{signal}_EXPORTER") or ("otlp" if setting("ENDPOINT") else "")
    if "otlp" not in chosen.split(",") or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    protocol = setting("PROTOCOL") or "http/protobuf"
    if not (package := {"grpc": "grpc", "http/protobuf": "http"}.get(protocol)):
        raise Error(f"the OTLP protocol is {protocol!r}, not grpc or http/protobuf")
    exporters = importlib.import_module(f"opentelemetry.exporter.otlp.proto.{package}.{module}")
    return getattr(exporters, name)()


def _in_background(function: Callable[..., object], *arguments: object) -> threading.Thread:
    # A daemon, unlike asyncio's threads, cannot keep us from exiting while a collector is down.
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _send(exporter: export.MetricExporter, resource: Resource, families: list[Metric]) -> None:
    metrics = [metric for family in families for metric in _convert(family, time.time_ns())]
    scope = export.ScopeMetrics(InstrumentationScope("k8score"), metrics, "")
    exporter.export(export.MetricsData([export.ResourceMetrics(resource, [scope], "")]))


def _convert(family: Metric, at: int) -> Iterator[export.Metric]:
    """Keeps the scraped names and gives no unit, so a Prometheus behind OTLP adds no suffix."""
    cumulative = export.AggregationTemporality.CUMULATIVE
    if family.type == "histogram" and family.samples:
        histogram = export.Histogram(list(_histogram_points(family, at)), cumulative)
        yield export.Metric(family.name, family.documentation, "", histogram)
        return
    by_name = defaultdict(list)
    for sample in family.samples:
        by_name[sample.name].append(
            export.NumberDataPoint(sample.labels, _STARTED, at, sample.value)
        )
    for name, points in by_name.items():
        # An exporter adds _total to the name of a counter that lacks it, and to no gauge's.
        is_counter = family.type == "counter" and name.endswith("_total")
        data = export.Sum(points, cumulative, True) if is_counter else export.Gauge(points)
        yield export.Metric(name, family.documentation, "", data)


def _histogram_points(family: Metric, at: int) -> Iterator[export.HistogramDataPoint]:
    buckets: defaultdict[tuple[tuple[str, str], ...], dict[float, int]] = defaultdict(dict)
    sums = {}
    for sample in family.samples:
        labels = tuple(sorted(pair for pair in sample.labels.items() if pair[0] != "le"))
        if sample.name.endswith("_bucket"):
            buckets[labels][float(sample.labels["le"])] = int(sample.value)
        elif sample.name.endswith("_sum"):
            sums[labels] = sample.value
    unknown: Any = None
    for labels, up_to in buckets.items():
        totals = list(up_to.values())
        yield export.HistogramDataPoint(
            attributes=dict(labels),
            start_time_unix_nano=_STARTED,
            time_unix_nano=at,
            count=totals[-1],
            sum=sums.get(labels, 0),
            bucket_counts=[high - low for low, high in pairwise([0, *totals])],
            explicit_bounds=list(up_to)[:-1],
            min=unknown,
            max=unknown,
        )
