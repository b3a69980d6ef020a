"""Discovery, drift, the health gate and cleaning, against govmomi's simulator."""

import json
import os
import sys
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from pyVmomi import vim

from localkube import LocalKubeError, control_plane
from localkube.processes import output_of
from tests import harness
from tests.harness import KubeError, manifest, until
from tests.lease.objects import LEASE, NETWORK, POOL, Lab, condition
from tests.lease.vcenter import VCENTER, finish, simulated_vcenter

SUBNETS = "DC0_DVPG0: {machineNetworkCidr: 10.0.0.0/24, gateway: 10.0.0.1}"

pytestmark = pytest.mark.timeout(3000)  # the first run builds the simulator


@pytest.fixture
async def simulator(tmp_path):
    async with simulated_vcenter(tmp_path, port_groups=3) as simulator:
        yield simulator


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
        assert pool["spec"]["topology"]["networks"][0] == "/DC0/network/DC0_DVPG0"
        assert first["spec"]["ipAddresses"][2] == "10.0.0.2"
        assert "gateway" in second["metadata"]["annotations"]["watchbill.dev/unknown"]
        await lab.grant("first", vcpus=1, memory=1)
        await lab.queue("second", saying="short of free networks", vcpus=1, memory=1)
        await lab.release("second"), await lab.release("first")
        assert await discover("--diff") == "No differences.\n"

        # Another discovery, by GOVC_URL's spelling and with no subnets, changes nothing.
        await kube.patch(NETWORK, second["metadata"]["name"], {"spec": {"gateway": "10.0.1.1"}})
        await kube.patch(POOL, name, {"spec": {"exclude": True, "vcpus": 1}})
        before = [it["spec"] for kind in (POOL, NETWORK) for it in await kube.list(kind)]
        printed = await discover(f"--server=https://{simulator.server}/sdk")
        (tmp_path / "found.yaml").write_text(printed)
        await harness.kubectl(plane, "apply", "-f", tmp_path / "found.yaml")
        assert [it["spec"] for kind in (POOL, NETWORK) for it in await kube.list(kind)] == before
        await kube.patch(POOL, name, {"spec": {"exclude": False, "vcpus": vcpus}})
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
        finish(groups["DC0_DVPG2"].Destroy_Task())
        switch = vim.dvs.VmwareDistributedVirtualSwitch
        setting = switch.VmwarePortConfigPolicy(vlan=switch.VlanIdSpec(vlanId=7, inherited=False))
        change = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(
            name="DC0_DVPG1", defaultPortConfig=setting
        )
        finish(groups["DC0_DVPG1"].ReconfigureDVPortgroup_Task(change))
        finish(simulator.all(vim.HostSystem)["DC0_C0_H0"].EnterMaintenanceMode_Task(0))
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
        await kube.patch(POOL, name, {"spec": {"healthGates": None}})
        await lab.queue("late", saying="on an unreachable vCenter", vcpus=1, memory=1)


async def test_the_next_job_gets_an_empty_network(simulator, serve, tmp_path):
    async with control_plane(tmp_path / "plane") as plane, harness.admin(plane) as kube:
        lab, group = Lab(kube), "DC0_DVPG0"
        env = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "GOVC_USERNAME": "watchbill"}

        def run(*words):
            argv = [sys.executable, "-m", "watchbill", "lease", *words]
            return output_of(argv, env=env | {"GOVC_PASSWORD": "secret"})

        async def cleanup(**changes):
            await kube.patch(VCENTER, "lab", {"spec": {"cleanup": changes}})

            async def read():
                obj = await kube.get(VCENTER, "lab")
                shown = condition(obj, "Reachable")
                assert shown["status"] == "True"
                return shown["observedGeneration"] == obj["metadata"]["generation"]

            await until(read)

        async def job(name, *machines):
            """Waits for the network, leaves these machines on it, and ends."""
            await lab.fulfilled(name)
            for machine in machines:
                simulator.create(machine, group)
            await lab.release(name)

        async def quarantined(saying):
            async def shown():
                return condition(await kube.get(NETWORK, net), "Quarantined")["message"]

            assert saying in await until(shown)

        async def events(reason):
            return [it["message"] for it in await kube.list("v1/Event") if it["reason"] == reason]

        release = await harness.install(plane, "lease", {"vcenterSecrets": ["default/login"]})
        service = await serve(release)
        server = [f"--server={simulator.server}", f"--ca-file={simulator.authority}"]
        (tmp_path / "subnets.yaml").write_text(SUBNETS)
        flags = [f"--port-group={group}", f"--subnets={tmp_path}/subnets.yaml"]
        (tmp_path / "found.yaml").write_text(await run("discover", *server, *flags))
        await harness.kubectl(plane, "apply", "-f", tmp_path / "found.yaml")
        [net] = [it["metadata"]["name"] for it in await kube.list(NETWORK)]
        simulator.create("bastion-1", group)
        simulator.create("elsewhere", "DC0_DVPG1")
        simulator.create("dns", group, folder="infra")
        simulator.tag(simulator.create("ntp", group), "keep")
        kept, protect = {"bastion-1", "dns", "ntp"}, ["bastion-*", "/DC0/vm/infra", "tag:keep"]
        await lab.add(*simulator.manifests(mode="Report", protect=protect, grace="0s"))
        await cleanup()
        small = {"vcpus": 1, "memory": 1}
        await lab.grant("a", **small)
        await lab.queue("b", **small)

        # Report holds nothing back, and destroys nothing.
        await job("a", "a-0")
        await lab.fulfilled("b")

        async def reported():
            return (await kube.get(VCENTER, "lab"))["status"]["leftovers"]

        [report] = await until(reported)
        assert (report["job"], report["machines"], report.get("quarantine")) == ("a", ["a-0"], None)
        assert await until(lambda: events("Leftovers")) == [
            "after the job a, Destroy would remove a-0"
        ]

        # The machine of the job before is older than this grant, so nothing at all is destroyed.
        await cleanup(mode="Destroy")
        await job("b", "b-0")
        await quarantined("a-0 is older than the grant")
        await lab.queue("c", saying="(quarantined) must be cleaned first", **small)
        assert simulator.on(group) == {*kept, "a-0", "b-0"}
        assert await service.metric("watchbill_lease_quarantined_networks") == 1
        await cleanup(maxMachines=12)
        for verb in (["status"], ["networks"], ["explain", "c"]):
            assert "a-0 is older" in await run(*verb)
        overview = json.loads(await run("status", "-o", "json"))
        assert [it["machines"] for it in overview["realUse"]] == [6]
        assert overview["strays"][0]["machines"] == ["a-0", "b-0", "ntp"]
        simulator.remove("a-0")
        await run("clean", net, "--retry")
        await lab.fulfilled("c")
        assert simulator.on(group) == kept

        # Machines that are new and protected stay too. Each that goes has an Event of its own.
        simulator.create("bastion-c", group)
        simulator.tag(simulator.create("c-debugged", group), "keep")
        simulator.create("image", group, running=False).MarkAsTemplate()
        kept |= {"bastion-c", "c-debugged", "image"}
        await lab.queue("d", **small)
        await job("c", *(f"c-{number}" for number in range(12)))
        await lab.fulfilled("d")
        assert (simulator.on(group), simulator.on("DC0_DVPG1")) == (kept, {"elsewhere"})
        assert len(await events("Destroying")) == len(service.logged("destroyed ")) == 13
        assert await service.metric("watchbill_lease_destroyed_machines_total") == 13
        assert await service.metric("watchbill_lease_cleaning_seconds_count") == 2

        # A Lease goes by force while no replica runs, and has left more than the cap.
        await cleanup(maxMachines=1)
        await service.stop()
        await kube.patch(LEASE, "d", {"metadata": {"finalizers": None}})
        await job("d", "d-0", "d-1")
        await serve(release)
        await quarantined("2 machines are more than the 1")
        await lab.queue("e", saying="must be cleaned first", **small)
        await run("clean", net, "--done")
        await lab.fulfilled("e")
        assert simulator.on(group) == {*kept, "d-0", "d-1"}


async def test_destroy_with_nothing_else_set_needs_evidence_and_waits(simulator, serve, tmp_path):
    async with control_plane(tmp_path / "plane") as plane, harness.admin(plane) as kube:
        lab, group, small = Lab(kube), "DC0_DVPG0", {"vcpus": 1, "memory": 1}
        env = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "GOVC_USERNAME": "watchbill"}

        def run(*words):
            argv = [sys.executable, "-m", "watchbill", "lease", *words]
            return output_of(argv, env=env | {"GOVC_PASSWORD": "secret"})

        async def discover(*flags):
            server = [f"--server={simulator.server}", f"--ca-file={simulator.authority}"]
            (tmp_path / "subnets.yaml").write_text(SUBNETS)
            flags += (f"--port-group={group}", f"--subnets={tmp_path}/subnets.yaml")
            printed = await run("discover", *server, *flags)
            (tmp_path / "found.yaml").write_text(printed)
            await harness.kubectl(plane, "apply", "-f", tmp_path / "found.yaml")
            await lab.adopted()
            return list(yaml.safe_load_all(printed))

        async def record(field):
            notes = (await kube.get(NETWORK, net))["metadata"]["annotations"]
            return json.loads(notes["watchbill.dev/cleanup"])[field]

        async def is_read():
            return (await kube.get(VCENTER, "lab"))["status"]["lastReadTime"]

        await serve(await harness.install(plane, "lease", {"vcenterSecrets": ["default/login"]}))
        _, network = await discover()
        net = network["metadata"]["name"]
        await lab.add(*simulator.manifests(mode="Destroy"))
        await until(is_read)
        for entry in ("DC0/vm/infra", "a,b", "^bastion-.*"):
            with pytest.raises(KubeError, match="must be one name"):
                await kube.patch(VCENTER, "lab", {"spec": {"cleanup": {"protect": [entry]}}})

        # A job that leaves no machine frees its network at once.
        await lab.grant("tidy", **small)
        await lab.release("tidy")
        await lab.grant("a", metadata={"labels": {"cluster-id": "ci-1"}}, **small)
        simulator.tag(simulator.create("node", group), "ci-1-x7k2p", "openshift-ci-1-x7k2p")
        simulator.create("worker", group, folder="ci-1-x7k2p")
        simulator.create("ci-1-x7k2p-rhcos", group, running=False).MarkAsTemplate()
        simulator.create("rhcos-4.19", group, running=False)
        simulator.create("ci-12-db", group, folder="prod")
        simulator.tag(simulator.create("ci-12-node", "DC0_DVPG1"), "ci-12", "openshift-ci-12")
        root = simulator.all(vim.ClusterComputeResource)["DC0_C0"].resourcePool
        root.CreateResourcePool(
            "ci-1",
            vim.ResourceConfigSpec(
                cpuAllocation=root.config.cpuAllocation,
                memoryAllocation=root.config.memoryAllocation,
            ),
        )
        simulator.create_volume("pvc-ours", "ci-1-x7k2p")
        simulator.create_volume("pvc-theirs", "ci-12-b4n9q")
        everything = simulator.on(group)

        # A second discovery under another pod does not lend the port group again.
        await discover("--pod=east")
        await lab.queue("b", saying="short of free networks", **small)

        # A stranger stops it all. Without the stranger the grace begins, and a person can end it.
        await lab.release("a")
        assert "ci-12-db does not carry" in await until(lambda: record("quarantine"))
        await kube.patch(VCENTER, "lab", {"spec": {"cleanup": {"protect": ["/DC0/vm/prod"]}}})
        await run("clean", net, "--retry")
        await until(lambda: record("due"))
        [plan] = json.loads(await run("status", "-o", "json"))["toBeDestroyed"]
        assert plan["names"] == [
            *("ci-1-x7k2p-rhcos", "node", "worker", "volume pvc-ours"),
            "resource pool /DC0/host/DC0_C0/Resources/ci-1",
            *("folder /DC0/vm/ci-1-x7k2p", "tag ci-1-x7k2p", "tag category openshift-ci-1-x7k2p"),
        ]
        assert "clean NETWORK --stop" in await run("status")
        due = datetime.fromisoformat(plan["at"]) - datetime.now(UTC)
        assert timedelta(minutes=25) < due < timedelta(minutes=31)
        await run("clean", net, "--stop")
        await kube.patch(VCENTER, "lab", {"spec": {"cleanup": {"grace": "2s"}}})
        assert "a person has stopped" in await run("networks")
        await lab.waiting("b")
        assert simulator.on(group) == everything

        await run("clean", net, "--retry")
        await lab.fulfilled("b")
        assert simulator.on(group) == {"rhcos-4.19", "ci-12-db"}
        assert simulator.volumes() == {"pvc-theirs"}
        assert (simulator.tagging("tag"), simulator.tagging("category")) == (
            {"ci-12"},
            {"openshift-ci-12"},
        )
        assert "ci-1-x7k2p" not in simulator.all(vim.Folder)
        assert "ci-1" not in simulator.all(vim.ResourcePool)


async def test_discover_writes_real_paths_and_refuses_a_name_that_nsx_has_twice(simulator):
    def discover(pattern):
        argv = [sys.executable, "-m", "watchbill", "lease", "discover", f"--port-group={pattern}"]
        argv += [f"--server={simulator.server}", f"--ca-file={simulator.authority}"]
        login = {"GOVC_USERNAME": "watchbill", "GOVC_PASSWORD": "secret"}
        return output_of(argv, env=os.environ | login | {"KUBECONFIG": os.devnull})

    folder = simulator.content.rootFolder.CreateFolder("europe")
    finish(folder.MoveIntoFolder_Task([simulator.all(vim.Datacenter)["DC0"]]))
    pool, _ = yaml.safe_load_all(await discover("DC0_DVPG0"))
    assert pool["spec"]["topology"]["networks"] == ["/europe/DC0/network/DC0_DVPG0"]

    [switch] = simulator.all(vim.DistributedVirtualSwitch).values()
    segment = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(name="NSX-ci", type="ephemeral")
    for _ in range(2):
        finish(switch.AddDVPortgroup_Task([segment]))
    with pytest.raises(LocalKubeError, match="several port groups are named NSX-ci"):
        await discover("NSX-*")
