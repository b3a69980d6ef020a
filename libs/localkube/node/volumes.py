"""A volume provisioner: each claim gets a real ext4 file system of its size, so it can fill up."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import aiohttp

from localkube.errors import LocalKubeError
from localkube.node.isolation import NODE_NAME
from localkube.processes import output_of

PROVISIONER = "localkube.watchbill.dev/loop"
_FOLDER = Path("/var/lib/volumes")
_VOLUMES = "/api/v1/persistentvolumes"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"

Object = dict[str, Any]


async def create_default_class(api: aiohttp.ClientSession) -> None:
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    storage_class = {
        "metadata": {"name": "standard", "annotations": default},
        "provisioner": PROVISIONER,
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    await _call(api, "POST", "/apis/storage.k8s.io/v1/storageclasses", storage_class)


async def provision_forever(api: aiohttp.ClientSession) -> None:
    while True:
        await asyncio.sleep(0.5)
        try:
            claims = (await _call(api, "GET", "/api/v1/persistentvolumeclaims"))["items"]
            volumes = (await _call(api, "GET", _VOLUMES))["items"]
        except (aiohttp.ClientError, TimeoutError):
            continue
        names = {volume["metadata"]["name"] for volume in volumes}
        work = [_create(api, c) for c in claims if _awaits_us(c) and _name(c) not in names]
        work += [_delete(api, volume) for volume in volumes if _is_spent(volume)]
        for job in work:
            try:
                await job
            except (aiohttp.ClientError, OSError, LocalKubeError) as error:
                print(f"volume provisioner: {error}", file=sys.stderr)


def _name(claim: Object) -> str:
    return f"pvc-{claim['metadata']['uid']}"


def _awaits_us(claim: Object) -> bool:
    annotations = claim["metadata"].get("annotations", {})
    return (
        annotations.get("volume.kubernetes.io/storage-provisioner") == PROVISIONER
        and claim["spec"]["volumeMode"] == "Filesystem"
        and not claim["spec"].get("volumeName")
        and "deletionTimestamp" not in claim["metadata"]
    )


def _is_spent(volume: Object) -> bool:
    return bool(
        volume["metadata"].get("annotations", {}).get(_PROVISIONED_BY) == PROVISIONER
        and volume["status"].get("phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    )


async def _create(api: aiohttp.ClientSession, claim: Object) -> None:
    spec, folder = claim["spec"], _FOLDER / _name(claim)
    size, class_name = spec["resources"]["requests"]["storage"], spec["storageClassName"]
    storage_class = await _call(api, "GET", f"/apis/storage.k8s.io/v1/storageclasses/{class_name}")
    if not folder.is_mount():
        disk = folder.with_suffix(".img")
        folder.mkdir(parents=True, exist_ok=True)
        in_bytes = await output_of(["numfmt", "--from=auto", size.replace("k", "K")])
        await output_of(["truncate", "--size", in_bytes.strip(), disk])
        await output_of(["mkfs.ext4", "-qF", "-m0", "-O", "^has_journal", disk])
        await output_of(["mount", "-o", "loop", disk, folder])
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]}
    volume = {
        "metadata": {"name": folder.name, "annotations": {_PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": size},
            "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
            "local": {"path": str(folder)},  # a hostPath would ignore the Pod's fsGroup
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
            "storageClassName": class_name,
        },
    }
    await _call(api, "POST", _VOLUMES, volume)


async def _delete(api: aiohttp.ClientSession, volume: Object) -> None:
    folder = _FOLDER / volume["metadata"]["name"]
    if folder.is_mount():
        await output_of(["umount", folder])
    await output_of(["rm", "-rf", folder, folder.with_suffix(".img")])
    await _call(api, "DELETE", f"{_VOLUMES}/{folder.name}")


async def _call(api: aiohttp.ClientSession, method: str, path: str, body: Any = None) -> Any:
    async with api.request(method, path, json=body) as response:
        return await response.json()
