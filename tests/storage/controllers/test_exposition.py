import math
from types import SimpleNamespace

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.parser import text_string_to_metric_families as parse

from watchbill_storage.controllers.exposition import text


def test_the_text_means_what_the_librarys_does():
    gauge = GaugeMetricFamily("latency", "Mean latency", labels=["node", "class"])
    for number in range(2500):
        gauge.add_metric([f"node-{number}", 'a "b"\\\né'], number / 7e6)
    gauge.add_metric(["", ""], math.inf)
    counter = CounterMetricFamily("runs", "Runs", labels=["node"])
    counter.add_metric(["a"], 3)
    histogram = HistogramMetricFamily("start", "Starts", labels=["class"])
    histogram.add_metric(["a"], [("1.0", 1), ("+Inf", 2)], 4.5)
    families = [gauge, counter, histogram]

    ours = "".join(text([*families, GaugeMetricFamily("empty", "Left out")]))
    theirs = generate_latest(SimpleNamespace(collect=lambda: families)).decode()
    assert list(parse(ours)) == list(parse(theirs))
