"""One role has its members and spares to choose from. Another is short of Nodes."""

from tests.harness import manifest
from tests.upgrade.workloads.workload import Workload

TEMPLATE = "nyallocator.cybozu.io/v1/NodeTemplate"
SPARE = {"key": "node.cybozu.io/spare", "value": "true", "effect": "NoSchedule"}
KIND = "example.com/kind"


def node(kind, number):
    labels = {KIND: kind, "topology.kubernetes.io/zone": "abc"[number % 3]}
    return manifest("v1/Node", f"{kind}-{number}", labels, spec={"taints": [SPARE]})


def template(name, kind, nodes):
    role = {
        "metadata": {"labels": {"example.com/role": name}, "annotations": {"example.com/n": name}},
        "spec": {"taints": [{"key": "example.com/role", "value": name, "effect": "NoSchedule"}]},
    }
    spec = {"nodes": nodes, "selector": {"matchLabels": {KIND: kind}}, "template": role}
    return manifest(TEMPLATE, name, spec=spec)


class Nodes(Workload):
    service = "nodes"

    def flags(self, port):
        return []

    async def begin(self, replica):
        for obj in (*(node("small", number) for number in range(6)), node("big", 0)):
            await self.kube.create(obj)
        await self.kube.create(template("web", "small", 3))
        await self.kube.create(template("database", "big", 9))
        self.big = 1
        await self.until_status(TEMPLATE, "web", currentNodes=3)
        await self.until_status(TEMPLATE, "database", currentNodes=self.big)
        await replica.idle()

    async def advance(self, replica):
        """The role that waits gets the next Node that suits it."""
        await self.kube.create(node("big", self.big))
        self.big += 1
        await self.until_status(TEMPLATE, "database", currentNodes=self.big)
        await self.until_status(TEMPLATE, "web", currentNodes=3)

    async def facts(self, replica):
        return {
            it["metadata"]["name"]: (
                it["metadata"]["labels"],
                it["metadata"].get("annotations", {}).get("example.com/n"),
                it["spec"].get("taints"),
            )
            for it in await self.kube.list("v1/Node", KIND)
        }
