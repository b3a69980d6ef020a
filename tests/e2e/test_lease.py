"""The lease service's main job, which test_charts.py runs through a release's whole life."""

import asyncio

from tests.e2e.cluster import until

GROUP = "vspherecapacitymanager.splat.io"
LEASES = f"leases.{GROUP}"
PORT_GROUPS = ("vlan-101", "vlan-102")


def resource(kind, name, spec):
    return {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def inventory():
    topology = {
        "datacenter": "dc",
        "computeCluster": "/dc/host/rack",
        "datastore": "/dc/datastore/disks",
        "networks": [f"/dc/network/{group}" for group in PORT_GROUPS],
    }
    pool = {
        "name": "rack",
        "server": "vcenter.example",
        "region": "east",
        "zone": "east-1",
        "vcpus": 96,
        "memory": 384,
        "storage": 0,
        "overCommitRatio": "1.0",
        "exclude": False,
        "ibmPoolSpec": {"pod": "pod1", "datacenter": "site"},
        "topology": topology,
    }
    site = {"datacenterName": "site", "podName": "pod1"}
    networks = [
        resource("Network", group, {"portGroupName": group, "vlanId": group[-3:], **site})
        for group in PORT_GROUPS
    ]
    return [resource("Pool", "rack", pool), *networks]


async def main_job(release, name):
    """Three jobs compete for two networks. Each is served, and no network ever has two holders."""
    await release.apply(*inventory())

    async def job(lease):
        await release.apply(resource("Lease", lease, {"vcpus": 24, "memory": 96, "networks": 1}))

        async def is_fulfilled():
            leases = {item["metadata"]["name"]: item for item in await release.get(LEASES)}
            held = [
                owner["name"]
                for item in leases.values()
                if "deletionTimestamp" not in item["metadata"]
                for owner in item["metadata"].get("ownerReferences", [])
                if owner["kind"] == "Network"
            ]
            if len(held) != len(set(held)):
                raise RuntimeError(f"a network has two holders: {leases}")
            return leases[lease]["status"]["phase"] == "Fulfilled" and leases[lease]

        granted = await until(is_fulfilled)
        assert "vcenter.example" in granted["status"]["envVars"]
        await release.kubectl("delete", LEASES, lease, "--timeout=240s")

    await asyncio.gather(*(job(f"{name}-{number}") for number in range(3)))
