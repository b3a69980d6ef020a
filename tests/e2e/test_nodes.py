"""The nodes service's main job, which test_charts.py runs through a release's whole life."""

from tests.e2e.cluster import until
from tests.nodes.objects import MEMBER, SPARE, ZONE, labels_of, node, taint, template


async def main_job(release, name):
    """Two of three spares get a role, one in each zone. No kubelet backs these Nodes."""
    batch = {"test.watchbill.dev/batch": name}
    spares = [node(f"{name}-{spare}", batch, zone=spare[0]) for spare in ("a1", "a2", "b1")]
    await release.apply(*spares)
    try:
        # The template comes through another watch, and could overtake the last spare.
        await until(lambda: release.get("nodes", selector=f"{SPARE},{ZONE}=b"))
        await release.apply(template(name, 2, batch, taints=[taint("no-kubelet")]))

        async def sufficient():
            status = (await release.get("nodetemplates", name)).get("status", {})
            return status.get("currentNodes") == 2

        await until(sufficient)
        members = await release.get("nodes", selector=f"{MEMBER}={name}")
        assert [it["metadata"]["name"] for it in members] == [f"{name}-a1", f"{name}-b1"]
        assert all(f"node-role.kubernetes.io/{name}" in labels_of(it) for it in members)
    finally:
        await release.kubectl("delete", "nodes", f"--selector=test.watchbill.dev/batch={name}")
