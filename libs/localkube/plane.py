"""A real etcd, kube-apiserver and kube-controller-manager, run as plain processes."""

import base64
import contextlib
import os
import ssl
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import aiohttp
import yaml

from localkube.credentials import NODE_IP, SERVICE_CIDR, Credentials, credentials_in, write_private
from localkube.errors import LocalKubeError
from localkube.processes import free_port, require_free, running, until_ready
from localkube.programs import CONTROL_PLANE, fetch, try_lock

CONTEXT = "localkube"
_GO_TUNING = ("GOGC", "GOMAXPROCS")

# Nothing here judges a Node by its heartbeat, so Nodes that no kubelet backs stay as written.
_CONTROLLERS = (
    "clusterrole-aggregation,cronjob,daemonset,deployment,disruption,endpoint,endpointslice,"
    "ephemeral-volume,garbagecollector,job,namespace,persistentvolume-binder,pv-protection,"
    "pvc-protection,replicaset,resourcequota,root-ca-cert-publisher,serviceaccount,"
    "serviceaccount-token,statefulset,ttl-after-finished"
)


@dataclass
class _Component:
    flags: list[str]
    ready: Callable[[], Awaitable[bool]]
    grace: float = 0  # only etcd has state worth a clean stop
    lifetime: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)


class ControlPlane:
    """A running control plane. `token` and `kubeconfig` are the administrator's."""

    def __init__(
        self, directory: Path, programs: Path, credentials: Credentials, port: int, for_node: bool
    ) -> None:
        self.directory = directory
        self.url = f"https://127.0.0.1:{port}"
        self.ca_file = credentials.certificate
        self.token = credentials.token
        self.kubeconfig = self.write_kubeconfig(directory / "kubeconfig", token=self.token)
        self._programs = programs
        self.processes: dict[str, Process] = {}
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        self._etcd = etcd = f"http://127.0.0.1:{free_port()}"
        self._components = {
            "etcd": _Component(
                _etcd_flags(directory, etcd), partial(self._answers, f"{etcd}/health"), grace=5
            ),
            "kube-apiserver": _Component(
                _apiserver_flags(credentials, etcd, port, for_node),
                partial(self._answers, f"{self.url}/readyz"),
            ),
            "kube-controller-manager": _Component(
                _controller_manager_flags(credentials, self.kubeconfig),
                partial(
                    self._answers, f"{self.url}/api/v1/namespaces/default/serviceaccounts/default"
                ),
            ),
        }

    def write_kubeconfig(self, path: Path, *, token: str, server: str | None = None) -> Path:
        """Write a kubeconfig for the bearer of `token`. `server` points it at a proxy instead."""
        cluster = {"server": server or self.url}
        if cluster["server"].startswith("https:"):
            authority = base64.b64encode(self.ca_file.read_bytes()).decode()
            cluster["certificate-authority-data"] = authority
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": {"token": token}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
            "current-context": CONTEXT,
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, yaml.safe_dump(config))
        return path

    async def restart(self, component: str) -> None:
        """Restart "etcd", "kube-apiserver" or "kube-controller-manager" on the same port and data.

        The garbage collector looks for new kinds every 30 s. Restarting the controller manager
        after installing CRDs spares that wait.
        """
        await self.stop(component)
        await self._start(component)
        if component == "etcd":
            await self._wait_for("kube-apiserver")

    async def stop(self, component: str) -> None:
        """Stop a component until `restart`."""
        await self._components[component].lifetime.aclose()

    async def compact(self) -> None:
        """Make etcd forget every version but the present one."""
        async with aiohttp.ClientSession(self._etcd, raise_for_status=True) as session:
            async with session.post("/v3/maintenance/status", json={}) as status:
                revision = (await status.json())["header"]["revision"]
            await session.post("/v3/kv/compaction", json={"revision": revision, "physical": True})

    async def _start(self, name: str) -> None:
        component = self._components[name]
        # etcd refuses to start if an ETCD_* variable repeats a flag. GOGC trades memory for CPU.
        env = {"PATH": os.defpath, "GOGC": "200", "ETCD_UNSUPPORTED_ARCH": "arm64"}
        env |= {setting: os.environ[setting] for setting in _GO_TUNING if setting in os.environ}
        argv = [str(self._programs / name), *component.flags]
        self.processes[name] = await component.lifetime.enter_async_context(
            running(argv, log=self._log(name), env=env, grace=component.grace)
        )
        await self._wait_for(name)

    async def _wait_for(self, name: str) -> None:
        ready = self._components[name].ready
        await until_ready(name, self.processes[name], self._log(name), ready)

    def _log(self, name: str) -> Path:
        return self.directory / "logs" / f"{name}.log"

    async def _answers(self, url: str) -> bool:
        headers = {"Authorization": f"Bearer {self.token}"} if url.startswith(self.url) else {}
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session,
                session.get(url, headers=headers, ssl=self._tls) as response,
            ):
                return response.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False


@contextlib.asynccontextmanager
async def control_plane(
    directory: Path, *, port: int | None = None, for_node: bool = False
) -> AsyncIterator[ControlPlane]:
    """Run a control plane on loopback, with its data, logs and kubeconfig in `directory`.

    Starting again on the same directory keeps the objects and the credentials. `for_node` is for
    `localkube.node`, inside whose network namespace Pods must reach the API server too.
    """
    directory = directory.absolute()  # noqa: ASYNC240
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(exclusive(directory))
        if port:
            require_free(port)
        programs = await fetch(*CONTROL_PLANE)
        credentials = await credentials_in(directory / "credentials", programs / "openssl")
        plane = ControlPlane(directory, programs, credentials, port or free_port(), for_node)
        for name, component in plane._components.items():
            stack.push_async_callback(component.lifetime.aclose)
            await plane._start(name)
        yield plane


@contextlib.contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """Create `directory` if need be, and keep other runs out of it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = (directory / "lock").open("w")
    except OSError as error:
        raise LocalKubeError(f"cannot use {directory}: {error.strerror}") from error
    with lock:
        if not try_lock(lock):
            raise LocalKubeError(f"{directory} is in use by another run: stop it, or use another")
        yield


def _etcd_flags(directory: Path, url: str) -> list[str]:
    return [
        f"--data-dir={directory / 'etcd'}",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        "--listen-peer-urls=http://127.0.0.1:0",
        "--unsafe-no-fsync",
        # A lone member still waits out an election before it serves.
        "--heartbeat-interval=50",
        "--election-timeout=250",
        "--logger=zap",
        "--log-level=warn",
    ]


def _apiserver_flags(credentials: Credentials, etcd: str, port: int, for_node: bool) -> list[str]:
    return [
        f"--etcd-servers={etcd}",
        f"--secure-port={port}",
        f"--bind-address={'0.0.0.0' if for_node else '127.0.0.1'}",
        f"--advertise-address={NODE_IP if for_node else '127.0.0.1'}",
        f"--endpoint-reconciler-type={'lease' if for_node else 'none'}",
        f"--service-cluster-ip-range={SERVICE_CIDR}",
        f"--tls-cert-file={credentials.certificate}",
        f"--tls-private-key-file={credentials.key}",
        f"--token-auth-file={credentials.token_file}",
        f"--service-account-key-file={credentials.service_account_key}",
        f"--service-account-signing-key-file={credentials.service_account_key}",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--authorization-mode=RBAC",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        # It taints new Nodes as not ready, which only the node lifecycle controller would undo.
        "--disable-admission-plugins=TaintNodesByCondition",
        "--kubelet-preferred-address-types=InternalIP",
        "--allow-privileged",
        "--profiling=false",
    ]


def _controller_manager_flags(credentials: Credentials, kubeconfig: Path) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        f"--controllers={_CONTROLLERS}",
        f"--service-account-private-key-file={credentials.service_account_key}",
        f"--root-ca-file={credentials.certificate}",
        f"--flex-volume-plugin-dir={kubeconfig.parent / 'volume-plugins'}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
        "--pvclaimbinder-sync-period=2s",
    ]
