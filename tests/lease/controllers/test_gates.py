"""Pools that follow the status of Canaries and PieProbes."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.harness import until
from tests.lease.objects import POOL, condition, owners, pool
from watchbill_lease.api.health import Canary
from watchbill_lease.scheduler.withheld import Reading, judge

CANARY = "canaries.flanksource.com/v1/Canary"
PROBE = "pie.topolvm.io/v1alpha1/PieProbe"


@pytest.fixture(autouse=True)
def probe_kinds(installed):
    installed("canary"), installed("storage")


def ago(seconds):
    return (datetime.now(UTC) - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


async def report(kube, kind, name, spec, status):
    version, _, short = kind.rpartition("/")
    if await kube.absent(kind, name):
        await kube.create(
            {"apiVersion": version, "kind": short, "metadata": {"name": name}, "spec": spec}
        )
    await kube.patch(kind, name, {"status": status}, "status")


async def check(kube, verdict, age=0):
    status = {"status": verdict, "lastCheck": ago(age), "errorMessage": "connection refused"}
    await report(kube, CANARY, "vcenter", {"schedule": "@every 30s"}, status)


async def gated(lab, name, status, reason):
    async def shown():
        found = condition(await lab.kube.get(POOL, name), "Gated")
        assert (found["status"], found["reason"]) == (status, reason)
        return found

    return (await until(shown)).get("message")


async def test_a_failing_check_steers_leases_until_its_next_pass(lab, start):
    service = await start()
    gates = [{"kind": "Canary", "name": "vcenter"}]
    await check(lab.kube, "Passed")
    await lab.stock(
        pool("best", [1, 2], overCommitRatio="4", healthGates=gates), pool("other", [3])
    )
    assert owners(await lab.grant("holder"), "Pool") == ["best"]

    await check(lab.kube, "Failed")
    assert "fails: connection refused" in await gated(lab, "best", "True", "GateFailing")
    assert owners(await lab.grant("steered"), "Pool") == ["other"]
    await lab.queue("waiter", saying="closed by the health gate Canary")
    assert await service.metric("watchbill_lease_pool_gated") == 1
    await until(lambda: lab.kube.events("best", "Gated"))

    await service.kill()
    await (await start()).idle()
    assert list(await lab.grants()) == ["holder", "steered"]
    await check(lab.kube, "Passed")
    await lab.fulfilled("waiter")
    await until(lambda: lab.kube.events("best", "GatesPassing"))


async def test_with_no_verdict_a_pool_is_open_unless_it_fails_closed_or_has_last_failed(lab, start):
    await start()
    gate = {"kind": "Canary", "name": "vcenter"}
    await lab.stock(
        pool("open", [1], healthGates=[gate]),
        pool("strict", [2], healthGates=[gate | {"failClosed": True}]),
    )
    assert "does not exist" in await gated(lab, "open", "False", "GateUnknown")
    await gated(lab, "strict", "True", "GateUnknown")

    await check(lab.kube, "Failed", age=174)
    await gated(lab, "open", "True", "GateFailing")
    assert "stale" in await gated(lab, "open", "True", "GateUnknown")  # by the timer alone
    await check(lab.kube, "Passed", age=600)
    assert "stale" in await gated(lab, "open", "False", "GateUnknown")
    assert owners(await lab.grant("a"), "Pool") == ["open"]
    await lab.queue("b")


async def test_a_probe_in_another_namespace_gates_a_pool(lab, start):
    await start()
    elsewhere = await lab.kube.new_namespace()
    healthy = {"type": "Healthy", "status": "False", "reason": "Failing", "message": "mount failed"}
    spec = {"monitoringStorageClass": "fast", "nodeSelector": {"nodeSelectorTerms": []}}
    await report(elsewhere, PROBE, "fast", spec, {"lastProbeTime": ago(0), "conditions": [healthy]})
    gate = {"kind": "PieProbe", "name": "fast", "namespace": elsewhere.namespace}
    await lab.stock(pool("p", [1], healthGates=[gate]))
    assert "mount failed" in await gated(lab, "p", "True", "GateFailing")


async def test_a_kind_that_is_not_installed_leaves_the_pool_open(lab, start, proxy):
    async def uninstalled(request, forward):
        return proxy.failure(404) if "canaries" in request.path else await forward()

    proxy.intercept = uninstalled
    await start(proxy=proxy)
    await lab.stock(pool("p", [1], healthGates=[{"kind": "Canary", "name": "vcenter"}]))
    assert "not installed" in await gated(lab, "p", "False", "GateUnknown")
    await lab.grant("a")


@pytest.mark.parametrize(
    ("spec", "fresh_for"),
    [
        ({"schedule": "@every 10s"}, timedelta(minutes=3)),
        ({"interval": 3600}, timedelta(hours=3)),
        ({"schedule": "CRON_TZ=UTC 0 17 * * 1-5"}, timedelta(days=5)),
        ({"schedule": "nonsense"}, timedelta(minutes=3)),
    ],
)
def test_a_result_is_fresh_for_three_runs_and_at_least_three_minutes(spec, fresh_for):
    friday = datetime(2026, 1, 2, 17, tzinfo=UTC)
    canary = msgspec.convert(
        {"spec": spec, "status": {"status": "Failed", "lastCheck": friday}}, Canary
    )
    readings = [Reading("gate", False, canary.result())]
    end = (friday + fresh_for).timestamp()
    reasons = [judge(readings, at).condition.reason for at in (end - 1, end)]
    assert reasons == ["GateFailing", "GateUnknown"]


@pytest.mark.parametrize(
    ("state", "closed", "reason"),
    [
        ("passing", False, "GatesPassing"),
        ("failing", True, "GateFailing"),
        ("invalid", True, "GateFailing"),
        ("paused", False, "GateUnknown"),
        ("unknown", False, "GateUnknown"),
    ],
)
def test_a_canary_that_vouches_for_its_state_is_believed_until_then(state, closed, reason):
    end = datetime(2026, 1, 2, tzinfo=UTC)
    status = {"status": "Passed", "lastCheck": end - timedelta(days=1)}
    canary = msgspec.convert({"status": status | {"state": state, "validUntil": end}}, Canary)
    before, after = (
        judge([Reading("gate", False, canary.result())], end.timestamp() + it) for it in (-1, 0)
    )
    assert (bool(before.closed), before.condition.reason) == (closed, reason)
    assert after.condition.reason == "GateUnknown"
