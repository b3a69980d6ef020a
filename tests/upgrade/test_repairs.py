"""A repair that the last release left half done is finished by today's code."""

import pytest

from tests import harness
from tests.harness import manifest, until
from tests.monitoring.objects import open_crd
from tests.nodes import machines
from tests.nodes.machines import GROUP, READY, fall_ill, reaches
from tests.nodes.objects import POWER_CYCLE, SPARE, Fleet, labels_of
from tests.upgrade.versions import TODAY
from tests.upgrade.workloads.workload import Workload

pytestmark = pytest.mark.timeout(300, func_only=True)


class Repairs(Workload):
    service, values = "nodes", machines.VALUES

    async def prepare(self, stack):
        self.bmc = await stack.enter_async_context(machines.management_controller("ab"))

    def flags(self, port):
        return machines.FLAGS


@pytest.fixture
async def fleet(old, plane, workload):
    await old.install(plane, "nodes", workload.values)
    # Outside a Pod, the service looks for its Secret in the namespace default.
    await workload.kube.within("default").create(machines.SECRET)
    account = "--serviceaccount=watchbill-nodes:watchbill-nodes"
    await harness.kubectl(plane, "create", "role", "login", "--verb=get", "--resource=secrets")
    await harness.kubectl(plane, "create", "rolebinding", "login", "--role=login", account)
    fleet = Fleet(workload.kube)
    await fleet.add(*(machines.machine(name, workload.bmc.url) for name in "ab"))
    return fleet


async def ends_as_a_spare(fleet):
    await fleet.report("a", READY)
    spare = await fleet.until_node("a", lambda it: SPARE in labels_of(it))
    assert spare["spec"].keys() == {"taints"}
    assert "watchbill.dev/repairs" in spare["metadata"]["annotations"]
    await until(lambda: fleet.kube.absent(POWER_CYCLE, "a"))


@pytest.mark.parametrize("workload", [Repairs], indirect=True)
class TestAMachineThatIsOff:
    async def test_it_gets_its_record_and_is_switched_on(self, old, plane, workload, fleet, start):
        release = await start(old)
        await machines.run_slow_pod(fleet)
        await fall_ill(fleet)
        stored = await reaches(fleet, "PoweredOff")
        assert await release.stop() == 0

        await TODAY.install(plane, "nodes", workload.values)
        await start(TODAY)
        await until(lambda: fleet.kube.get(POWER_CYCLE, "a"))
        await fleet.kube.delete("v1/Pod", "p", gracePeriodSeconds=0)
        history = (await reaches(fleet, "Recovering"))["history"]
        assert history[: len(stored["history"])] == stored["history"]
        assert workload.bmc.resets == [("a", "ForceOff"), ("a", "On")]
        await ends_as_a_spare(fleet)


@pytest.mark.parametrize("workload", [Repairs], indirect=True)
class TestARemediatorAtWork:
    async def test_its_object_is_found_and_removed(self, old, plane, workload, fleet, start):
        kube, reboot = fleet.kube, f"{GROUP}/v1/Reboot"
        for kind in (reboot, f"{reboot}Template"):
            await harness.install_crd(plane, open_crd(kind))
        await kube.create(manifest(f"{reboot}Template", "reboot", spec={}))
        source = {"apiVersion": f"{GROUP}/v1", "kind": "RebootTemplate", "name": "reboot"}
        release = await start(old)
        # The first method cannot work, so that the record names the second.
        missing = {"template": source | {"namespace": "default"}}
        await fall_ill(fleet, missing, {"template": source | {"namespace": kube.namespace}})
        made = await until(lambda: kube.get(reboot, "a"))
        assert await release.stop() == 0

        await TODAY.install(plane, "nodes", workload.values)
        today = await start(TODAY)
        await until(lambda: today.metric("controller_runtime_reconcile_total", controller="repair"))
        assert (await reaches(fleet, "Remediating"))["way"] == 1
        assert await kube.get(reboot, "a") == made
        await ends_as_a_spare(fleet)
        assert await kube.absent(reboot, "a")
