"""Spares come and go, and others taint them, while two roles want members."""

import signal
from collections import Counter

from tests.faults.arena import require
from tests.faults.workloads.workload import Workload
from tests.harness import until
from tests.nodes import objects as nodes


async def shrink_a_role_that_has_data(arena, leader, standby):
    """Each member has a Pod with no controller, and the leader dies while it decides."""
    kube = arena.workload.kube
    fleet, ours = nodes.Fleet(kube), {"test.watchbill.dev/role": "data"}
    names = [f"data-{number}" for number in range(2)]

    async def has_decided():
        found = await kube.get(nodes.TEMPLATE, "data")
        reason = nodes.condition(found, "ScaledDown")["reason"]
        return reason == "DataWouldBeLost" or await fleet.evicted()

    async with arena.plane_lock:  # an outage halfway would leave the role behind
        for name in names:
            await fleet.add(nodes.node(name, ours | {nodes.OURS: "false"}))
            await fleet.run_pod(name, name, [{"name": "scratch", "emptyDir": {}}])
        await fleet.add(nodes.template("data", 2, ours, scaleDown=True))
        await fleet.settled("data")
        await fleet.edit("data", nodes=1)
        leader.signal(signal.SIGKILL)
        await until(has_decided)
        require(not await fleet.evicted(), "a Pod was evicted with its data")
        await kube.delete("v1/Pod", gracePeriodSeconds=0)
        for name in names:
            await kube.delete(nodes.NODE, name)
        await kube.delete(nodes.TEMPLATE, "data")
        await until(lambda: kube.absent(nodes.TEMPLATE, "data"))


class Nodes(Workload):
    interventions = (shrink_a_role_that_has_data,)
    group = "nyallocator.cybozu.io"
    spoilable = nodes.TEMPLATE, "priority"
    SIZES = {"web": 3, "db": 2}

    async def setup(self):
        for name, size in self.SIZES.items():
            await self.kube.create(nodes.template(name, size, taints=[nodes.taint(name)]))

    def flags(self, folder):
        return []

    def is_decisive(self, request):
        return nodes.MEMBER.encode() in request.body

    def sample(self, name):
        return nodes.node(name)

    def is_served(self, node):
        return nodes.labels_of(node).keys() & {nodes.SPARE, nodes.MEMBER}

    async def churn(self):
        name = f"n{self.rng.randrange(12)}"
        if self.rng.random() < 0.7:
            taints = [nodes.SPARE_TAINT, nodes.taint("foreign")]
            await self.toggle(
                nodes.NODE, nodes.node(name, zone=self.rng.choice("ab"), taints=taints)
            )
            return
        node = await self.kube.get(nodes.NODE, name)
        taints = [*nodes.taints_of(node), nodes.taint(f"foreign-{self.rng.randrange(10**9)}")]
        metadata = {"resourceVersion": node["metadata"]["resourceVersion"]}
        await self.kube.patch(nodes.NODE, name, {"metadata": metadata, "spec": {"taints": taints}})

    def watchers(self):
        return [self.follow(nodes.NODE, self.check)]

    def check(self, fleet, old, new):
        members = Counter(nodes.labels_of(node).get(nodes.MEMBER) for node in fleet.values())
        require(
            all(members[name] <= size for name, size in self.SIZES.items()), f"too many: {members}"
        )
        if old:
            owner = nodes.labels_of(old).get(nodes.MEMBER)
            require(owner in (None, nodes.labels_of(new).get(nodes.MEMBER)), "a Node changed owner")
            lost = [
                t
                for t in nodes.taints_of(old)
                if "foreign" in t["key"] and t not in nodes.taints_of(new)
            ]
            require(not lost, f"a Node lost {lost}")

    async def check_converged(self):
        fleet = await self.kube.list(nodes.NODE, nodes.OURS)
        members = Counter(nodes.labels_of(node).get(nodes.MEMBER) for node in fleet)
        assert len(fleet) - members[None] == min(len(fleet), sum(self.SIZES.values())), members
        for template in await self.kube.list(nodes.TEMPLATE):
            assert template["status"]["currentNodes"] == members[template["metadata"]["name"]]
