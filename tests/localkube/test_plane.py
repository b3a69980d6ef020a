import socket
import stat
from contextlib import aclosing

import pytest

from localkube import LocalKubeError, control_plane
from localkube.processes import output_of
from localkube.programs import KUBECTL, fetch
from tests.harness import admin, manifest


async def kubectl(kubeconfig, command):
    program = await fetch(*KUBECTL) / "kubectl"
    cache = f"--cache-dir={kubeconfig.parent / 'cache'}"
    return await output_of([program, cache, "--kubeconfig", kubeconfig, *command.split()])


async def test_objects_and_tokens_outlive_restarts_and_runs(tmp_path):
    async with control_plane(tmp_path) as plane:
        assert stat.S_IMODE(plane.kubeconfig.stat().st_mode) == 0o600
        await kubectl(plane.kubeconfig, "create configmap kept")
        token = (await kubectl(plane.kubeconfig, "create token default")).strip()
        with pytest.raises(LocalKubeError, match="in use by another run"):
            async with control_plane(tmp_path):
                pass
        await plane.restart("etcd")
        assert "kept" in await kubectl(plane.kubeconfig, "get configmaps")
    port = int(plane.url.rpartition(":")[2])

    async with control_plane(tmp_path, port=port) as again:
        assert (again.url, again.token) == (plane.url, plane.token)
        assert "kept" in await kubectl(again.kubeconfig, "get configmaps")
        account = again.write_kubeconfig(tmp_path / "account", token=token)
        with pytest.raises(LocalKubeError, match='serviceaccount:default:default" cannot list'):
            await kubectl(account, "get configmaps")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


async def test_old_versions_expire_with_compaction_and_a_restart(tmp_path):
    async with control_plane(tmp_path) as plane, admin(plane) as kube:
        old = (await kube.create(manifest("v1/ConfigMap", "a")))["metadata"]["resourceVersion"]
        for name in "bc":
            await kube.create(manifest("v1/ConfigMap", name))
        await plane.compact()
        await plane.restart("kube-apiserver")
        async with admin(plane) as anew, aclosing(anew.watch("v1/ConfigMap", old)) as changes:
            type, status = await anext(changes)
    assert (type, status["code"]) == ("ERROR", 410)


async def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(LocalKubeError, match=f"port {port}: address already in use"):
            async with control_plane(tmp_path, port=port):
                pass


async def test_a_component_that_cannot_start_says_why_each_time(tmp_path):
    (tmp_path / "etcd").touch()
    for _ in range(2):
        with pytest.raises(LocalKubeError, match=r"^etcd exited .*not a directory.*etcd\.log\)$"):
            async with control_plane(tmp_path):
                pass
