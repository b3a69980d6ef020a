"""Arranging new namespaces so that a kubelet feels at home and cannot touch the machine."""

import os
import socket
import subprocess
from pathlib import Path

from localkube.credentials import NODE_IP, SERVICE_CIDR
from localkube.errors import LocalKubeError
from localkube.node import cgroups

NODE_NAME = "localkube"
HIDDEN = ("/run", "/var/lib", "/var/log")

# No namespace contains these, and the kubelet insists on them. It is shown files instead.
_KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25000000,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def isolate(state: Path) -> None:
    """Give this process's namespaces their own folders, cgroups, sysctls and network."""
    if os.getppid() != 1 or os.getpid() != 2:
        raise LocalKubeError("refusing to rearrange namespaces that the launcher did not make")
    socket.sethostname(NODE_NAME)
    _mount_folders(state)
    _mount_cgroups()
    _shield_sysctls(state / "sysctls")
    _run("mount --make-rshared /")
    _set_up_network()


def _mount_folders(state: Path) -> None:
    _run("mount -t tmpfs tmpfs /run")
    for hidden in ("/var/lib", "/var/log"):
        own = state / Path(hidden).name
        own.mkdir(parents=True)
        _run("mount --bind", own, hidden)


def _mount_cgroups() -> None:
    hierarchies = cgroups.hierarchies()
    _run("mount -t sysfs -o ro sysfs /sys")
    if not hierarchies[0].controllers:
        _mount_cgroup_v2()
        return
    _run("mount -t tmpfs tmpfs", cgroups.ROOT)
    for hierarchy in hierarchies:
        hierarchy.mount.mkdir()
        _run(f"mount -t cgroup -o {hierarchy.controllers} cgroup", hierarchy.mount)
        cgroups.create(hierarchy.mount / "pods")
        if "," in hierarchy.controllers:
            for controller in hierarchy.controllers.split(","):
                (cgroups.ROOT / controller).symlink_to(hierarchy.mount)


def _mount_cgroup_v2() -> None:
    _run("mount -t cgroup2 cgroup2", cgroups.ROOT)
    (cgroups.ROOT / "pods").mkdir()
    available = (cgroups.ROOT / "cgroup.controllers").read_text().split()
    for group in (cgroups.ROOT, cgroups.ROOT / "pods"):
        (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))


def _shield_sysctls(folder: Path) -> None:
    _run("mount --bind /proc/sys /proc/sys")
    _run("mount --bind /proc/sys/net /proc/sys/net")  # these belong to our network namespace
    _run("mount -o remount,bind,ro /proc/sys")
    folder.mkdir()
    for name, value in _KUBELET_SYSCTLS.items():
        file = folder / name.replace("/", ".")
        file.write_text(f"{value}\n")
        _run("mount --bind", file, f"/proc/sys/{name}")


def _set_up_network() -> None:
    _run("ip link set lo up")
    _run("ip link add node0 up type bridge")
    _run(f"ip address add {NODE_IP}/32 dev node0")
    _run(f"ip route add {SERVICE_CIDR} dev node0")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    bridged = Path("/proc/sys/net/bridge/bridge-nf-call-iptables")
    if not bridged.exists():
        raise LocalKubeError("Services need a kernel module: run `modprobe br_netfilter`")
    bridged.write_text("1")


def _run(command: str, *paths: str | Path) -> None:
    argv = [*command.split(), *map(str, paths)]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    if result.returncode:
        raise LocalKubeError(f"`{' '.join(argv)}` failed: {' '.join(result.stderr.split())}")
