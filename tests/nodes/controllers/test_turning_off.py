"""The service is turned off or uninstalled while a machine is off."""

import json

import pytest

from localkube import LocalKubeError
from tests import harness
from tests.harness import manifest, until
from tests.harness.releases import ROOT
from tests.nodes import machines
from tests.nodes.machines import OUT_OF_SERVICE, REPAIR, fall_ill, reaches
from tests.nodes.objects import NODE, OUT, POWER_CYCLE, labels_of, watchbill


@pytest.fixture
async def switched_off(allowing_repairs, start, fleet, bmc, plane):
    """The machine a is off, and the service has died."""
    service = await start(*machines.FLAGS)
    await machines.run_slow_pod(fleet)
    await fall_ill(fleet)
    await reaches(fleet, "PoweredOff")
    await service.kill()


async def test_abort_needs_neither_the_service_nor_the_node(switched_off, fleet, bmc, plane):
    await fleet.kube.delete(NODE, "a")
    assert await watchbill(plane, "abort", "a") == "Switching a on.\na is on.\n"
    assert (bmc.power["a"], await fleet.kube.list(POWER_CYCLE)) == ("On", [])


async def test_abort_does_not_switch_on_another_machine(switched_off, fleet, bmc, plane):
    bmc.fields["a"] = {"UUID": machines.uuid_of("another")}
    with pytest.raises(LocalKubeError, match="is now another machine"):
        await watchbill(plane, "abort", "a", "--timeout=0s")
    assert (bmc.power["a"], len(await fleet.kube.list(POWER_CYCLE))) == ("Off", 1)


async def test_an_uninstall_stops_until_the_machine_is_on(switched_off, fleet, bmc, plane, release):
    home = fleet.kube.within(release.namespace)
    hook = manifest("v1/ConfigMap", "watchbill-nodes-may-be-uninstalled")

    async def is_refused():
        try:
            await home.create(hook, dryRun="All")
        except harness.KubeError as error:
            return "the machine of a may still be off" in str(error)
        return False

    await until(is_refused)  # the API server reads a policy's parameters from a cache
    ours = ("nodes", "-n", release.namespace)
    with pytest.raises(LocalKubeError, match="no-machine-is-off"):
        await harness.helm(plane, "uninstall", *ours)
    assert await home.get("apps/v1/Deployment", "watchbill-nodes")
    revision = json.loads(await harness.helm(plane, "status", *ours, "-o", "json"))["version"]
    await harness.helm(plane, "rollback", *ours, str(revision))

    assert "a is yours" in await watchbill(plane, "abort", "a")
    found = await fleet.node("a")
    assert (bmc.power["a"], OUT_OF_SERVICE in str(found)) == ("On", False)
    assert REPAIR not in labels_of(found)
    assert (labels_of(found)[OUT], found["spec"].get("unschedulable")) == ("db", None)
    await until(lambda: home.create(hook, dryRun="All"))

    await fleet.edit_node("a", unschedulable=True)
    assert "that cordon is not ours" in await watchbill(plane, "return", "a")


@pytest.fixture
async def upgrade(plane, release):
    async def upgrade(values):
        chart = ("nodes", ROOT / "charts/nodes", "-n", release.namespace, "--reset-values")
        await harness.helm(plane, "upgrade", *chart, "--set-json", json.dumps(values))

    yield upgrade
    await upgrade(machines.VALUES)


async def test_turning_repairs_off_switches_it_on(switched_off, fleet, bmc, upgrade, start):
    await upgrade({"repair": machines.VALUES["repair"] | {"enabled": False}})
    await start(*machines.FLAGS, "--max-repairs=0")
    await reaches(fleet, "Quarantined", "it is to be repaired no more")
    assert (bmc.power["a"], await fleet.kube.list(POWER_CYCLE)) == ("On", [])
    assert OUT_OF_SERVICE not in str(await fleet.node("a"))


async def test_with_no_login_left_the_machine_is_still_shown(switched_off, fleet, upgrade, start):
    await upgrade({})
    service = await start()
    await service.until_logged("cannot end the power cycle of a: there is no --redfish-secret")
    assert await service.metric("watchbill_nodes_power_cycle", node="a") == 1
    assert OUT_OF_SERVICE not in str(await fleet.node("a"))
