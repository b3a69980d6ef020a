"""Getting images into a node, which can reach no registry."""

import hashlib
import io
import json
import platform
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from localkube.processes import output_of

PAUSE = "localhost/pause:1"
_OCI = "application/vnd.oci.image"


def socket_in(directory: Path) -> Path:
    return directory / "containerd.sock"


async def load_images(directory: Path, layout: Path) -> None:
    """Give the node that runs in `directory` every image in the OCI layout folder `layout`.

    Each must be named in full there, as in `docker.io/library/name:tag`.
    """
    ctr = ["ctr", f"--address={socket_in(directory)}", "--namespace=k8s.io"]
    # Images share most of their layers, and containerd does not miss those that it has.
    known = (await output_of([*ctr, "content", "list", "--quiet"])).split()
    with tempfile.NamedTemporaryFile() as archive:
        leave_out = [f"--exclude={digest.removeprefix('sha256:')}" for digest in known]
        await output_of(["tar", "-cf", archive.name, *leave_out, "-C", layout, "."], timeout=600)
        await output_of([*ctr, "images", "import", archive.name], timeout=600)


def write_pause_image(layout: Path) -> None:
    """Write the image that holds each Pod's namespaces: catatonit, which is static, pausing."""
    blobs = layout / "blobs" / "sha256"
    blobs.mkdir(parents=True)

    def blob(kind: str, content: bytes | dict[str, Any]) -> dict[str, Any]:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(data).hexdigest()
        (blobs / digest).write_bytes(data)
        return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    files = io.BytesIO()
    with tarfile.open(fileobj=files, mode="w", dereference=True) as archive:
        archive.add(str(shutil.which("catatonit")), "pause")
    layer = blob("layer.v1.tar", files.getvalue())
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"Entrypoint": ["/pause", "-P"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    image = {"schemaVersion": 2, "config": blob("config.v1+json", config), "layers": [layer]}
    entry = blob("manifest.v1+json", image)
    entry["annotations"] = {"org.opencontainers.image.ref.name": PAUSE}
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    (layout / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
