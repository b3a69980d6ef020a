"""The repair and the commands around it, under the chart's own rights and policies."""

import json

import pytest

from localkube import LocalKubeError
from tests import harness
from tests.harness import manifest, until
from tests.nodes import machines
from tests.nodes.machines import (
    ADDRESS,
    OUT_OF_SERVICE,
    READY,
    REPAIR,
    fall_ill,
    reaches,
)
from tests.nodes.objects import (
    NODE,
    OUT,
    POWER_CYCLE,
    SPARE,
    TEMPLATE,
    labels_of,
    node,
    taints_of,
    template,
    watchbill,
)


@pytest.fixture(scope="module")
def service(allowing_repairs, module_serve):
    return module_serve(allowing_repairs, *machines.FLAGS, prelude=machines.IMPATIENT)


async def test_a_dead_machine_is_drained_freed_power_cycled_and_returned(
    fleet, service, bmc, kube, plane
):
    await machines.run_slow_pod(fleet)
    await fall_ill(fleet)

    await reaches(fleet, "PoweredOff")  # although the Pod never finishes terminating
    assert (bmc.power["a"], OUT_OF_SERVICE in str(taints_of(await fleet.node("a")))) == (
        "Off",
        True,
    )
    assert "a db PoweredOff 20" in " ".join((await watchbill(plane, "status")).split())
    with pytest.raises(LocalKubeError, match="in the step PoweredOff"):
        await watchbill(plane, "return", "a")

    await kube.delete("v1/Pod", "p", gracePeriodSeconds=0)  # as Kubernetes does for that taint
    await reaches(fleet, "Recovering")
    await fleet.report("a", READY)
    spare = await fleet.until_node("a", lambda it: SPARE in labels_of(it))
    assert bmc.resets == [("a", "ForceOff"), ("a", "On")]
    assert labels_of(spare).keys().isdisjoint({"pool", OUT, REPAIR, "node-role.kubernetes.io/db"})
    assert [it["key"] for it in taints_of(spare)] == ["node.cybozu.io/spare"]
    assert "unschedulable" not in spare["spec"]
    assert await service.metric("watchbill_nodes_repair_seconds_count") >= 1
    assert "pa55" not in service.log
    assert await kube.list(POWER_CYCLE) == []


async def test_a_repair_loses_only_the_data_that_its_template_gives_up(fleet, service, bmc):
    await fleet.run_pod("p", "a", [{"name": "scratch", "emptyDir": {}}])
    await fall_ill(fleet)
    await reaches(fleet, "Draining", "spec.allowLoss lacks EmptyDir, UnmanagedPods")
    assert (await fleet.evicted(), bmc.resets) == ([], [])
    await fleet.edit("db", allowLoss=["EmptyDir", "UnmanagedPods"])
    await reaches(fleet, "PoweredOff")


@pytest.mark.parametrize(
    ("forgery", "cause", "called"),
    [
        (None, "not within", False),
        (
            {"status": {"nodeInfo": {"systemUUID": machines.uuid_of("b")}}},
            "Node b has the same",
            False,
        ),
        ({"status": {"nodeInfo": {"systemUUID": machines.uuid_of("x")}}}, "no system at", True),
    ],
)
async def test_without_proof_nothing_is_switched(
    fleet, service, bmc, plane, forgery, cause, called
):
    by_another_name = {ADDRESS: bmc.url.replace("127.0.0.1", "localhost")}
    forgery = forgery or {"metadata": {"annotations": by_another_name}}
    await fleet.kube.patch(NODE, "a", forgery, "status")
    await fall_ill(fleet)
    assert cause in (await reaches(fleet, "Quarantined"))["note"]
    assert (bmc.resets, bool(bmc.calls)) == ([], called)
    if called:
        assert await watchbill(plane, "return", "a") == "a is spare.\n"
        await fleet.until_node(
            "a", lambda it: labels_of(it).keys().isdisjoint({"pool", OUT, REPAIR})
        )


async def test_a_kubelet_cannot_change_the_address(fleet, service, bmc, plane, kube):
    rules = [{"apiGroups": [""], "resources": ["nodes", "nodes/status"], "verbs": ["get", "patch"]}]
    rbac = "rbac.authorization.k8s.io"
    await kube.create(manifest(f"{rbac}/v1/ClusterRole", "kubelet", rules=rules))
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "kubelet"}
    subjects = [{"apiGroup": rbac, "kind": "Group", "name": "system:nodes"}]
    await kube.create(
        manifest(f"{rbac}/v1/ClusterRoleBinding", "kubelet", roleRef=role, subjects=subjects)
    )

    async def annotate(key, *flags):
        patch = json.dumps({"metadata": {"annotations": {key: "mine"}}})
        kubelet = ("--as=system:node:a", "--as-group=system:nodes", "--dry-run=server")
        try:
            return await harness.kubectl(plane, "patch", "node", "a", "-p", patch, *kubelet, *flags)
        except LocalKubeError as error:
            return str(error)

    async def others_are_allowed():
        return "patched" in await annotate("example.com/mine")

    await until(others_are_allowed)
    for flags in ((), ("--subresource=status",)):
        assert "a kubelet may not" in await annotate(ADDRESS, *flags)


async def test_retire_rollout_and_a_selector_edit_by_hand(fleet, service, plane, tmp_path):
    await fleet.add(*map(node, "abcde"), template("db", 2))
    await fleet.settled("db")
    await watchbill(plane, "retire", "a")
    await fleet.until_node("a", lambda it: it["spec"]["unschedulable"] and labels_of(it)[OUT])

    foretold = await watchbill(plane, "plan", "--rollout=db")
    assert all(f"the rollout replaces {pair}" in foretold for pair in ("b by d", "c by e"))
    await watchbill(plane, "rollout", "db", "--settle=0s")
    assert await fleet.event(TEMPLATE, "db", "Moved") == "the rollout is complete"
    assert await fleet.members("db") == ["d", "e"]

    (tmp_path / "db.yaml").write_text(json.dumps(template("db", 2, {"other": "machines"})))
    assert "2 of its 2 members do not" in await watchbill(plane, "plan", "-f", tmp_path / "db.yaml")
    with pytest.raises(LocalKubeError):
        strict = ("--dry-run=server", "--warnings-as-errors")
        selector = json.dumps({"spec": {"selector": {"matchLabels": {"other": "machines"}}}})
        await harness.kubectl(
            plane, "patch", "nodetemplate", "db", "--type=merge", "-p", selector, *strict
        )
