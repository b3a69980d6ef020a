"""The node itself: that it is real enough, and that the machine does not notice it."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dev.debian import install_missing
from localkube.node import DEBIAN_PACKAGES, cgroups, real_node
from localkube.processes import running
from tests.e2e.cluster import Cluster, until

pytestmark = pytest.mark.own_node

# A server that reaches itself through DNS and its Service, and then fills its volume.
SCRIPT = """
import http.server, threading, time, urllib.request
server = http.server.HTTPServer(("", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever).start()
while True:
    try:
        print("service:", urllib.request.urlopen("http://self.default", timeout=2).status)
        break
    except OSError:
        time.sleep(0.2)
try:
    with open("/data/file", "wb") as file:
        file.write(bytes(32 * 2**20))
except OSError as error:
    print("volume:", error.strerror)
"""
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "16Mi"}}}
SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "self"},
    "spec": {"selector": {"app": "self"}, "ports": [{"port": 80, "targetPort": 8000}]},
}


async def run_pod_with_service_and_volume(cluster):
    container = {
        "name": "main",
        "image": await cluster.image("lease"),
        "command": ["python", "-c", SCRIPT],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "self", "labels": {"app": "self"}},
        "spec": {
            "containers": [container],
            "securityContext": {"fsGroup": 1001},
            "terminationGracePeriodSeconds": 0,
            "volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}}],
        },
    }
    await cluster.apply(SERVICE, pod)

    async def both_work():
        log = await cluster.kubectl("logs", "self")
        assert "service: 200" in log
        assert "volume: No space left on device" in log
        return True

    await until(both_work)


def machine_state():
    sysctls = [
        *("kernel/hostname", "kernel/keys/root_maxbytes", "kernel/keys/root_maxkeys"),
        *("kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "vm/panic_on_oom"),
        *("net/bridge/bridge-nf-call-iptables", "net/ipv4/conf/all/route_localnet"),
        *("net/ipv4/ip_forward", "net/netfilter/nf_conntrack_max"),
    ]
    commands = ["ip -brief address", "ip route", "ip netns", "iptables -S", "iptables -t nat -S"]
    folders = ["/etc/cni", "/opt/containerd", "/run/netns", "/var/lib/kubelet", "/var/log/pods"]
    return {
        "mounts": Path("/proc/self/mountinfo").read_text(),
        **{name: Path("/proc/sys", name).read_text() for name in sysctls},
        **{command: subprocess.check_output(command.split(), text=True) for command in commands},
        **{folder: Path(folder).exists() for folder in folders},
    }


def processes_of(owner):
    """Those in the cgroups of the nodes that this process id started."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cgroup"):
        with contextlib.suppress(OSError):
            if f"/localkube-{owner}-" in file.read_text():
                found.append(int(file.parent.name))
    return found


def cgroups_of(owner):
    return [g for h in cgroups.hierarchies() for g in h.parent.glob(f"localkube-{owner}-*")]


def loop_devices():
    return set(Path("/sys/block").glob("loop*/loop"))


@contextlib.asynccontextmanager
async def node_command(directory):
    argv = [sys.executable, "-m", "dev.node", directory]
    async with running(argv, log=directory / "output", grace=60) as owner:

        async def is_ready():
            assert owner.returncode is None, (directory / "output").read_text()
            return (directory / "kubeconfig").exists()

        await until(is_ready)
        yield owner


async def test_the_machine_is_untouched_during_and_after(tmp_path):
    install_missing(DEBIAN_PACKAGES)
    before, devices_before = machine_state(), loop_devices()
    async with node_command(tmp_path) as owner:
        cluster = await asyncio.to_thread(Cluster, tmp_path / "kubeconfig", tmp_path / "clients")
        await run_pod_with_service_and_volume(cluster)
        assert machine_state() == before
        devices = loop_devices() - devices_before
        assert devices
        assert processes_of(owner.pid)
        owner.send_signal(signal.SIGINT)
        assert await owner.wait() == 0

    # A namespace lasts only while a process or a mount holds it.
    assert processes_of(owner.pid) == []
    assert cgroups_of(owner.pid) == []
    assert machine_state() == before
    assert {file.name for file in tmp_path.iterdir()} == {"clients", "lock", "logs", "output"}

    async def devices_are_free():
        return not devices & loop_devices()

    await until(devices_are_free)


async def test_a_node_dies_with_its_owner_and_the_next_run_sweeps_up(tmp_path):
    async with node_command(tmp_path) as owner:
        assert processes_of(owner.pid)
        os.kill(owner.pid, signal.SIGKILL)

        async def all_died():
            return not processes_of(owner.pid)

        await until(all_died)
    async with real_node(tmp_path) as node:
        assert cgroups_of(owner.pid) == []
        assert "default" not in await node.run("ip", "route")


async def test_a_volume_goes_with_its_claim(cluster):
    await run_pod_with_service_and_volume(cluster)
    volume = (await cluster.get("pvc", "self-data"))["spec"]["volumeName"]
    assert volume in await cluster.node.run("ls", "/var/lib/volumes")
    await cluster.kubectl("delete", "pod,service", "self")
    await cluster.kubectl("wait", "--for=delete", f"pv/{volume}", "--timeout=240s")
    assert volume not in await cluster.node.run("ls", "/var/lib/volumes")
