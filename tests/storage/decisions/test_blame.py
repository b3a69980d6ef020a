"""When a failure points at its Node, which Nodes are probed, and what is too slow."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from k8score.builtin import Node
from tests.storage.objects import pie_probe
from watchbill_storage.api.pie_probe import PieProbe, Thresholds
from watchbill_storage.api.report import Report
from watchbill_storage.decisions.results import FinishedRun, advance
from watchbill_storage.decisions.selection import obstacle, tolerations_on
from watchbill_storage.decisions.status import Tally
from watchbill_storage.decisions.thresholds import slowness

START = datetime(2026, 1, 1, tzinfo=UTC)


def most_own_failures(rounds, stage="io"):
    """Each round has a letter for each Node, in the order of their runs: x fails, and . passes."""
    tally, results, most = Tally(), {}, {}
    for minute, outcomes in enumerate(rounds.split()):
        for second, (node, outcome) in enumerate(zip("abcd", outcomes, strict=False)):
            at = START + timedelta(minutes=minute, seconds=second)
            run = FinishedRun(f"{minute}", stage if outcome == "x" else "")
            results[node] = advance(results.get(node), run, at, tally.peers_passed(node))
            tally.drop(node)
            tally.enter(node, "", results[node], stale_before=START - timedelta(1))
            most[node] = max(most.get(node, 0), results[node].own_failures)
    return list(most.values())


@pytest.mark.parametrize(
    ("rounds", "most"),
    [
        ("... x.. x.. x..", [3, 0, 0]),
        ("... xxx xxx xxx ...", [1, 1, 1]),  # down for everybody
        ("... xxx xxx .xx ...", [1, 2, 2]),  # back for one a round early: below the default
        (".... xxx. xxx. xxx. xxx.", [1, 1, 1, 0]),  # down for most
        (". x x x", [1]),  # no peer
    ],
)
def test_a_failure_is_the_nodes_own_only_while_its_peers_pass(rounds, most):
    assert most_own_failures(rounds) == most


@pytest.mark.parametrize("stage", ["schedule", "provision", "start", "placement"])
def test_an_image_a_quota_or_a_provisioner_is_never_the_nodes_fault(stage):
    assert most_own_failures("... x.. x.. x..", stage) == [0, 0, 0]


@pytest.mark.parametrize(
    ("key", "asked", "probed"),
    [("spare", False, False), ("spare", True, True), ("node.kubernetes.io/not-ready", True, False)],
)
def test_tainted_nodes_are_probed_if_asked(key, asked, probed):
    spec = msgspec.convert(pie_probe(probeTaintedNodes=asked), PieProbe).spec
    body = {"metadata": {"name": "a"}, "spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}
    node = msgspec.convert(body, Node)
    assert (not obstacle(node, tolerations_on(node, spec))) == probed


@pytest.mark.parametrize(
    ("bounds", "complaint"),
    [
        ({}, ""),
        ({"maxLatency": "50ms", "minIOPS": 200}, ""),
        ({"maxLatency": "20ms"}, "the p99 of writes took 30 ms > 20ms"),
        ({"minIOPS": 201}, "200 IOPS < 201"),
        ({"maxFsync": "1s"}, "an fsync was not measured"),
    ],
)
def test_thresholds(bounds, complaint):
    report = Report(read_p99=0.001, write_p99=0.03, read_iops=100, write_iops=100)
    assert slowness(report, msgspec.convert(bounds, Thresholds)) == complaint
