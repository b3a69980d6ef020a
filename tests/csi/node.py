"""The Node service of CSI, and the registration with the kubelet."""

import os
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from localkube.node.isolation import NODE_NAME
from tests.csi import FOLDER, NAME
from tests.csi.messages import MESSAGES

SOCKET = f"/var/lib/kubelet/plugins_registry/{NAME}.sock"
STAGE_UNSTAGE_VOLUME, EXPAND_VOLUME = 1, 3
DISK_GROUP = 6
_faults = {}


def run(*argv):
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode:
        raise OSError(f"{argv[0]}: {done.stderr}")
    return done.stdout.strip()


def attached(volume):
    return run("losetup", "--noheadings", "--output=NAME", "--associated", FOLDER / volume)


def stage(request):
    volume = request.volume_id
    _faults[volume] = {it.key: it.value for it in request.context}.get("fault")
    if _faults[volume] == "hang-stage":
        time.sleep(30)
        raise OSError("the storage does not answer")
    if request.capability.HasField("block") or os.path.ismount(request.staging_path):
        return
    if subprocess.run(
        ["blkid", "-p", FOLDER / volume], capture_output=True, check=False
    ).returncode:
        run("mkfs.ext4", "-qF", "-m0", "-O", "^has_journal", FOLDER / volume)
    run("mount", "-o", "loop", FOLDER / volume, request.staging_path)


def unstage(request):
    if os.path.ismount(request.path):
        run("umount", request.path)
    elif device := attached(request.volume_id):
        run("losetup", "--detach", device)
    if _faults.get(request.volume_id) == "lose-data":
        wipe(request.volume_id)


def wipe(volume):
    size = (FOLDER / volume).stat().st_size
    os.truncate(FOLDER / volume, 0)
    os.truncate(FOLDER / volume, size)


def publish(request):
    volume, target = request.volume_id, Path(request.path)
    if _faults.get(volume) == "fail-publish":
        raise OSError("the driver was told to fail")
    if not request.capability.HasField("block"):
        target.mkdir(exist_ok=True)
        if not target.is_mount():
            run("mount", "--bind", request.staging_path, target)
    elif not target.exists():
        device = attached(volume) or run("losetup", "--find", "--show", FOLDER / volume)
        os.mknod(target, stat.S_IFBLK, Path(device).stat().st_rdev)
        os.chown(target, 0, DISK_GROUP)  # as udev leaves a disk
        target.chmod(0o660)


def unpublish(request):
    target = Path(request.path)
    if target.is_dir():
        subprocess.run(["umount", target], check=False)
        target.rmdir()
    else:
        target.unlink(missing_ok=True)


def expand(request):
    """Unmounted, because growing a mounted ext4 needs a capability that containers lack."""
    if _faults.get(request.volume_id) == "no-resize":
        return
    disk, paths = FOLDER / request.volume_id, dict.fromkeys([request.staging_path, request.path])
    run("umount", *reversed(paths))
    run("resize2fs", "-f", disk)
    run("mount", "-o", "loop", disk, request.staging_path)
    for path in list(paths)[1:]:
        run("mount", "--bind", request.staging_path, path)


def _method(function, takes="Empty", gives="Empty"):
    def handle(request, context):
        try:
            return MESSAGES[gives](**function(request) or {})
        except OSError as error:
            return context.abort(grpc.StatusCode.INTERNAL, str(error))

    return grpc.unary_unary_rpc_method_handler(
        handle, MESSAGES[takes].FromString, MESSAGES[gives].SerializeToString
    )


def serve():
    plugin = {
        "type": "CSIPlugin",
        "name": NAME,
        "endpoint": SOCKET,
        "supported_versions": ["1.0.0"],
    }
    able = {"capabilities": [{"rpc": {"type": it}} for it in (STAGE_UNSTAGE_VOLUME, EXPAND_VOLUME)]}
    services = {
        "pluginregistration.Registration": {
            "GetInfo": _method(lambda _: plugin, gives="PluginInfo"),
            "NotifyRegistrationStatus": _method(lambda _: None),
        },
        "csi.v1.Node": {
            "NodeGetInfo": _method(lambda _: {"node_id": NODE_NAME}, gives="NodeInfo"),
            "NodeGetCapabilities": _method(lambda _: able, gives="NodeCapabilities"),
            "NodeStageVolume": _method(stage, "Stage"),
            "NodeUnstageVolume": _method(unstage, "Undo"),
            "NodePublishVolume": _method(publish, "Publish"),
            "NodeUnpublishVolume": _method(unpublish, "Undo"),
            "NodeExpandVolume": _method(expand, "Expand"),
        },
    }
    handlers = [grpc.method_handlers_generic_handler(*it) for it in services.items()]
    server = grpc.server(ThreadPoolExecutor(16), handlers)
    server.add_insecure_port(f"unix://{SOCKET}")
    server.start()
    return server
