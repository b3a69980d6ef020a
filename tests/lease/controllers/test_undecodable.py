"""A stored object that our types reject affects only itself."""

import pytest

from tests import harness
from tests.faults import crds
from tests.harness import KubeError
from tests.lease.objects import (
    LEASE,
    NETWORK,
    POOL,
    SHARE,
    pool,
    share,
)


@pytest.fixture(scope="module")
def plane(own_plane):
    """Its CRDs get a version that takes anything."""
    return own_plane


@pytest.fixture(scope="module")
def release(plane, session_loop):
    async def install():
        installed = await harness.install(plane, "lease")
        async with harness.admin(plane) as kube:
            for group in ("vspherecapacitymanager.splat.io", "lease.watchbill.dev"):
                for definition in await crds.uninstall(kube, group):
                    await harness.install_crd(plane, crds.with_a_lax_version(definition))
        return installed

    return session_loop.run_until_complete(install())


async def test_what_does_not_decode_keeps_its_grant_and_can_be_deleted(kube, lab, start):
    first = await start()
    await lab.stock(pool("p", [1]), pool("spoilt", [2]))
    await lab.grant("holder", required_pool="p")
    await first.stop()
    await kube.patch(crds.lax(LEASE), "holder", {"spec": {"vcpus": "many"}})
    await kube.patch(LEASE, "holder", {"spec": {"vcpus": 24}})
    with pytest.raises(KubeError, match="cannot change once"):
        await kube.patch(LEASE, "holder", {"spec": {"vcpus": 48}})
    spoilt = (
        (LEASE, "holder", "vcpus"),
        (POOL, "spoilt", "memory"),
        (NETWORK, "net-2", "cidr"),
    )
    for kind, name, field in spoilt:
        await kube.patch(crds.lax(kind), name, {"spec": {field: ["?"]}})

    await start()
    await lab.queue("waiter", saying="short of free networks")
    for kind, name, _ in spoilt:
        await kube.delete(kind, name)
        await lab.gone(kind, name)
    await lab.fulfilled("waiter")


async def test_a_lease_that_is_mended_is_not_taken_for_a_restored_one(kube, lab, start):
    first = await start()
    await lab.stock(pool("p", [1]))
    await lab.grant("holder")
    await lab.queue("waiter")
    await first.stop()
    await kube.patch(crds.lax(LEASE), "waiter", {"spec": {"priority": ["?"]}})

    await start("--restore-grace=1h")
    await kube.patch(crds.lax(LEASE), "waiter", {"spec": {"priority": 0}})
    await lab.release("holder")
    await lab.fulfilled("waiter")


async def test_a_share_that_cannot_be_applied_is_refused_or_holds_its_leases(kube, lab, start):
    for operator, values in (("in", ["a"]), ("Equals", ["a"]), ("In", []), ("Exists", ["a"])):
        wrong = {"key": "team", "operator": operator, "values": values}
        with pytest.raises(KubeError, match="matchExpressions"):
            await lab.add(share(selector={"matchExpressions": [wrong]}))
    await lab.add(share(selector={"matchLabels": {"team": "a"}}))
    await kube.patch(crds.lax(SHARE), "teams", {"spec": {"limits": {"leases": "one"}}})

    await start()
    await lab.stock(pool("p", [1, 2]))
    await lab.queue("held", "InvalidShare", "spec.limits.leases", team="a")
    await lab.grant("free", team="b")
    await kube.patch(SHARE, "teams", {"spec": {"limits": {"leases": 1}}})
    await lab.fulfilled("held")
