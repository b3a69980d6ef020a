"""The node's main process, which runs in its namespaces: `inside DIRECTORY SOCKET_FD`."""

import asyncio
import contextlib
import socket
import ssl
import sys
from asyncio import StreamReader, StreamWriter
from functools import partial
from pathlib import Path

import aiohttp

from localkube.errors import LocalKubeError
from localkube.node import components, images, volumes
from localkube.node.isolation import NODE_NAME, isolate
from localkube.plane import ControlPlane, control_plane
from localkube.processes import cause_in, running
from localkube.programs import CONTROL_PLANE, fetch


async def serve(directory: Path, state: Path, door: socket.socket) -> None:
    """Run the cluster until a part of it dies. Writing the kubeconfig tells that it is ready."""
    port = door.getsockname()[1]  # the same on both sides, so one kubeconfig serves both
    (state / "plane").mkdir()
    (state / "plane" / "logs").symlink_to(directory / "logs")
    runtime, kubernetes = images.socket_in(directory), await fetch(*CONTROL_PLANE)
    dns = await fetch(*components.COREDNS)

    async with (
        control_plane(state / "plane", port=port, for_node=True) as plane,
        _session(plane) as api,
        asyncio.TaskGroup() as tasks,
    ):

        def start(program: Path, flags: list[str]) -> None:
            tasks.create_task(_keep(program, flags, directory / "logs" / f"{program.name}.log"))

        start(Path("containerd"), components.containerd(state, runtime))
        start(kubernetes / "kube-scheduler", components.scheduler(plane.kubeconfig))
        start(dns / "coredns", components.coredns(state, plane.kubeconfig))
        images.write_pause_image(state / "pause")
        await images.load_images(directory, state / "pause")  # ctr waits for containerd
        start(kubernetes / "kubelet", components.kubelet(state, plane.kubeconfig, runtime))
        await volumes.create_default_class(api)
        tasks.create_task(volumes.provision_forever(api))
        while not await _node_is_ready(api):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        start(kubernetes / "kube-proxy", components.proxy(plane.kubeconfig))
        await asyncio.start_server(partial(_relay, port), sock=door)
        plane.write_kubeconfig(directory / "kubeconfig", token=plane.token)


def _session(plane: ControlPlane) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        plane.url,
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.ca_file)),
        headers={"Authorization": f"Bearer {plane.token}"},
        timeout=aiohttp.ClientTimeout(total=60),
        raise_for_status=True,
    )


async def _keep(program: Path, flags: list[str], log: Path) -> None:
    async with running([program, *flags], log=log, grace=0) as process:
        status = await process.wait()
    raise LocalKubeError(f"{program.name} exited with status {status}: {cause_in(log)}")


async def _node_is_ready(api: aiohttp.ClientSession) -> bool:
    async with api.get(f"/api/v1/nodes/{NODE_NAME}", raise_for_status=False) as response:
        conditions = (await response.json())["status"]["conditions"] if response.ok else []
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


async def _relay(port: int, reader: StreamReader, writer: StreamWriter) -> None:
    """Carry a connection from the machine's loopback to the API server, TLS and all."""

    async def pour(source: StreamReader, sink: StreamWriter) -> None:
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while data := await source.read(2**16):
                sink.write(data)
                await sink.drain()

    with contextlib.closing(writer), contextlib.suppress(OSError):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pour(reader, server_writer), pour(server_reader, writer))


def main(directory: Path, door: socket.socket) -> None:
    state = directory / "node-state"
    try:
        isolate(state)
        asyncio.run(serve(directory, state, door))
    except* LocalKubeError as errors:
        print(f"error: {errors.exceptions[0]}", file=sys.stderr)
    sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
