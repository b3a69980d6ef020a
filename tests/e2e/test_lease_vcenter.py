"""Discovery, drift and the health gate, against govmomi's simulator."""

import os
import ssl
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import trustme
import yaml
from pyVim.connect import SmartConnect
from pyVim.task import WaitForTask
from pyVmomi import vim

from localkube import LocalKubeError, control_plane
from localkube.processes import free_port, output_of, running, until_ready
from tests import harness
from tests.harness import manifest, until
from tests.harness.go import go_program
from tests.lease.objects import POOL, Lab, condition

VCENTER = "lease.watchbill.dev/v1alpha1/VCenter"
SUBNETS = "DC0_DVPG0: {machineNetworkCidr: 10.0.0.0/24, gateway: 10.0.0.1}"

pytestmark = pytest.mark.timeout(3000)  # the first run builds the simulator


@dataclass
class Simulator:
    server: str
    authority: Path
    process: object
    content: object

    def all(self, kind):
        view = self.content.viewManager.CreateContainerView(self.content.rootFolder, [kind], True)
        return {it.name: it for it in view.view}

    def sessions(self):
        return {it.key for it in self.content.sessionManager.sessionList}


@pytest.fixture
async def simulator(tmp_path):
    authority, port, log = trustme.CA(), free_port(), tmp_path / "vcenter.log"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    pem.write_to_path(tmp_path / "tls")
    argv = [await go_program("vcenter"), f"-listen=127.0.0.1:{port}"]

    async def ready():
        return "serving on" in log.read_text()

    async with running([*argv, f"-certificate={tmp_path}/tls"], log=log, grace=0) as process:
        await until_ready("vcenter", process, log, ready)
        tls = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        login = {"user": "watchbill", "pwd": "secret", "sslContext": tls}
        content = SmartConnect(host="127.0.0.1", port=port, **login).RetrieveContent()
        yield Simulator(f"127.0.0.1:{port}", tmp_path / "ca.pem", process, content)


async def test_from_credentials_to_a_lease_and_through_drift(simulator, serve, tmp_path):
    async with control_plane(tmp_path / "plane") as plane, harness.admin(plane) as kube:
        lab, own = Lab(kube), simulator.sessions()

        def discover(*flags, password="secret"):
            env = {"GOVC_USERNAME": "watchbill", "GOVC_PASSWORD": password}
            argv = [sys.executable, "-m", "watchbill", "lease", "discover", "--port-group=DC0_*"]
            argv += [f"--server={simulator.server}", f"--ca-file={simulator.authority}", *flags]
            return output_of(argv, env=os.environ | env | {"KUBECONFIG": str(plane.kubeconfig)})

        async def look_again(reason, **changes):
            """Any change of the spec makes the service read at once."""
            spec = (await kube.get(VCENTER, "lab"))["spec"]
            mode = {"Off": "External", "External": "Off"}[spec["cleanup"]["mode"]]
            await kube.patch(VCENTER, "lab", {"spec": {"cleanup": {"mode": mode}, **changes}})

            async def read():
                obj = await kube.get(VCENTER, "lab")
                shown = condition(obj, "Reachable")
                assert shown["observedGeneration"] == obj["metadata"]["generation"]
                assert shown["reason"] == reason, shown
                return obj["status"]

            return await until(read)

        # Two commands give a first lease.
        release = await harness.install(plane, "lease", {"vcenterSecrets": ["default/login"]})
        service = await serve(release)
        (tmp_path / "subnets.yaml").write_text(SUBNETS)
        printed = await discover(f"--subnets={tmp_path}/subnets.yaml")
        (tmp_path / "found.yaml").write_text(printed)
        await harness.kubectl(plane, "apply", "-f", tmp_path / "found.yaml")
        pool, first, second, _ = yaml.safe_load_all(printed)
        name, vcpus, memory = (pool["spec"][it] for it in ("name", "vcpus", "memory"))
        assert pool["spec"]["topology"]["computeCluster"] == "/DC0/host/DC0_C0"
        assert first["spec"]["ipAddresses"][2] == "10.0.0.2"
        assert "gateway" in second["metadata"]["annotations"]["watchbill.dev/unknown"]
        await lab.grant("first", vcpus=1, memory=1)
        await lab.release("first")
        assert await discover("--diff") == "No differences.\n"
        assert simulator.sessions() == own

        # A wrong password is tried once, and closes the Pool whose gate names the VCenter.
        login = {
            "username": "watchbill",
            "password": "no",
            "ca.crt": simulator.authority.read_text(),
        }
        spec = {"server": simulator.server, "secretName": "login", "cleanup": {"mode": "Off"}}
        await lab.add(manifest("v1/Secret", "login", stringData=login))
        await lab.add(manifest(VCENTER, "lab", spec=spec))
        await kube.patch(
            POOL, name, {"spec": {"healthGates": [{"kind": "VCenter", "name": "lab"}]}}
        )
        assert "rejection" in await look_again("LoginRefused")
        await lab.queue("gated", saying="health gate VCenter", vcpus=1, memory=1)
        await lab.release("gated")
        await kube.patch("v1/Secret", "login", {"stringData": {"password": "secret\n"}})
        assert "drift" not in await look_again("Read")

        # The session is kept, and replaced when it has expired.
        [session] = simulator.sessions() - own
        await look_again("Read")
        assert simulator.sessions() - own == {session}
        simulator.content.sessionManager.TerminateSession([session])
        await look_again("Read")

        # A port group goes, another gets a VLAN, and one host of three goes into maintenance.
        groups = simulator.all(vim.dvs.DistributedVirtualPortgroup)
        WaitForTask(groups["DC0_DVPG2"].Destroy_Task())
        switch = vim.dvs.VmwareDistributedVirtualSwitch
        setting = switch.VmwarePortConfigPolicy(vlan=switch.VlanIdSpec(vlanId=7, inherited=False))
        change = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(
            name="DC0_DVPG1", defaultPortConfig=setting
        )
        WaitForTask(groups["DC0_DVPG1"].ReconfigureDVPortgroup_Task(change))
        WaitForTask(simulator.all(vim.HostSystem)["DC0_C0_H0"].EnterMaintenanceMode_Task(0))
        status = await look_again("Read", followCapacity=True)
        assert [it["reason"] for it in status["drift"]] == ["PortGroupGone", "OtherVLAN"]
        left = status["capacity"][name]
        assert (left["vcpus"], left["memory"] < memory) == (vcpus * 2 // 3, True)
        await lab.shows(name, left["vcpus"], left["memory"], 2)
        assert await service.metric("watchbill_lease_vcenter_drift") == 2
        with pytest.raises(LocalKubeError, match="DC0_DVPG2"):
            await discover("--diff")

        # The service logs out when it stops, and a dead vCenter's last findings stay.
        assert await service.stop() == 0
        assert simulator.sessions() == own
        simulator.process.kill()
        await serve(release)
        assert (await look_again("Unreachable"))["drift"] == status["drift"]
