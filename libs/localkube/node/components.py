"""The command line and configuration of each program that makes a control plane a cluster."""

import json
import resource
from pathlib import Path

from localkube.credentials import NODE_IP
from localkube.node.images import PAUSE
from localkube.node.isolation import NODE_NAME
from localkube.plane import CONTEXT

COREDNS = ("coredns=1.8.4",)
POD_CIDR = "10.94.0.0/16"


def containerd(folder: Path, socket: Path) -> list[str]:
    bridge = {
        "type": "bridge",
        "bridge": "pods0",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "subnet": POD_CIDR},
    }
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
    networks = _write(folder / "cni" / "pods.conflist", json.dumps(network)).parent
    config = f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # it would create /opt/containerd
grpc.address = {json.dumps(str(socket), ensure_ascii=False)}
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
disable_apparmor = true
restrict_oom_score_adj = true  # lowering a score takes a capability that even root may lack
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = {json.dumps(str(networks), ensure_ascii=False)}
"""
    return [f"--config={_write(folder / 'containerd.toml', config)}"]


def kubelet(folder: Path, kubeconfig: Path, socket: Path) -> list[str]:
    signals = ("memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available")
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{socket}",
        # Safe only because nothing outside the node's network can reach the kubelet.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": "/pods",
        "failCgroupV1": False,
        "failSwapOn": False,
        "protectKernelDefaults": True,
        "oomScoreAdj": 0,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "enforceNodeAllocatable": [],
        "evictionHard": dict.fromkeys(signals, "0%"),
        "imageGCHighThresholdPercent": 100,  # a collected image could not be pulled again
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "resolvConf": "",
        "clusterDNS": [NODE_IP],
        "clusterDomain": "cluster.local",
        "volumeStatsAggPeriod": "10s",
        "syncFrequency": "10s",  # how soon a changed ConfigMap or Secret reaches a Pod
    }
    return [
        f"--config={_write(folder / 'kubelet.json', json.dumps(config))}",
        f"--kubeconfig={kubeconfig}",
        f"--node-ip={NODE_IP}",
        f"--hostname-override={NODE_NAME}",
    ]


def scheduler(kubeconfig: Path) -> list[str]:
    return [f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]


def proxy(kubeconfig: Path) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        f"--cluster-cidr={POD_CIDR}",
        "--proxy-mode=iptables",
        # Zero leaves each of these as the machine has it.
        "--oom-score-adj=0",
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
    ]


def coredns(folder: Path, kubeconfig: Path) -> list[str]:
    config = f"""\
.:53 {{
    bind {NODE_IP}
    errors
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig "{kubeconfig}" {CONTEXT}
    }}
}}
"""
    return ["-conf", str(_write(folder / "Corefile", config))]


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
