"""For each service: its churn, the invariants checked at every event, and what settled means.

Names come from small sets, so objects are often deleted and made again under the same name.
"""

import asyncio
from collections import Counter

from aiohttp import web

from localkube.processes import free_port
from tests.faults.arena import Violation
from tests.harness import OUTAGES, manifest
from tests.lease import objects as lease
from tests.monitoring import objects as monitoring
from tests.nodes import objects as nodes
from tests.storage import objects as storage


def require(holds, complaint):
    if not holds:
        raise Violation(complaint)


class Workload:
    def __init__(self, kube, rng):
        self.kube = kube
        self.rng = rng

    def flags(self, folder):
        return [f"--namespace={self.kube.namespace}"]

    def is_decisive(self, request):
        return True

    async def toggle(self, kind, obj):
        name = obj["metadata"]["name"]
        await (
            self.kube.create(obj)
            if await self.kube.absent(kind, name)
            else self.kube.delete(kind, name)
        )

    async def follow(self, kind, check):
        """Calls `check(all objects by uid, old, new)` at every event. A list bridges a gap."""
        while True:
            try:
                listed = await self.kube.request("GET", await self.kube.path(kind))
                state = {obj["metadata"]["uid"]: obj for obj in listed["items"]}
                check(state, None, None)
                async for type, obj in self.kube.watch(kind, listed["metadata"]["resourceVersion"]):
                    if type == "ERROR":
                        break
                    old = state.pop(obj["metadata"]["uid"], None)
                    if type != "DELETED":
                        state[obj["metadata"]["uid"]] = obj
                        check(state, old, obj)
            except OUTAGES:
                await asyncio.sleep(0.2)


class Lease(Workload):
    group = "vspherecapacitymanager.splat.io"
    VCPUS, NETWORKS = 96, 6

    async def setup(self):
        pools = [lease.pool(name, range(self.NETWORKS), vcpus=self.VCPUS) for name in "ab"]
        await lease.Lab(self.kube).add(*pools, *map(lease.network, range(self.NETWORKS)))
        self.told = {}

    def is_decisive(self, request):
        return b"ownerReferences" in request.body

    async def churn(self):
        pick = self.rng.choice
        fields = {
            "job": pick([None, None, None, "j"]),
            "pools": pick([1, 1, 1, 2]),
            "priority": pick([0, 0, 1, 2]),
        }
        await self.toggle(
            lease.LEASE, lease.lease(f"l{self.rng.randrange(12)}", pick([24, 24, 48]), **fields)
        )

    def watchers(self):
        return [self.follow(lease.LEASE, self.check)]

    def check(self, leases, old, new):
        used, jobs = Counter(), {}
        for uid, obj in leases.items():
            grant = lease.owners(obj, "Pool"), lease.owners(obj, "Network")
            job = obj["metadata"].get("labels", {}).get("boskos-lease-id", uid)
            used.update(dict.fromkeys(grant[0], obj["spec"]["vcpus"]))
            for network in grant[1]:
                require(jobs.setdefault(network, job) == job, f"two jobs hold {network}")
            if grant[0] or uid in self.told:
                require(self.told.setdefault(uid, grant) == grant, f"a grant changed to {grant}")
        require(max(used.values(), default=0) <= self.VCPUS, f"a pool is overdrawn: {used}")

    async def check_converged(self):
        leases = await self.kube.list(lease.LEASE)
        assert not any("deletionTimestamp" in obj["metadata"] for obj in leases)
        assert all(
            lease.phase(o) == ("Fulfilled" if lease.owners(o, "Pool") else "Pending")
            for o in leases
        )
        free = self.NETWORKS - len({n for obj in leases for n in lease.owners(obj, "Network")})
        room = []
        for pool in await self.kube.list(lease.POOL):
            held = [o for o in leases if pool["metadata"]["name"] in lease.owners(o, "Pool")]
            room.append(self.VCPUS - sum(obj["spec"]["vcpus"] for obj in held))
            assert (pool["status"]["vcpus-available"], pool["status"]["network-available"]) == (
                room[-1],
                free,
            )
        for first in (obj["spec"] for obj in leases if obj["status"].get("queuePosition") == 1):
            assert not free or sum(left >= first["vcpus"] for left in room) < first["pools"]


class Nodes(Workload):
    group = "nyallocator.cybozu.io"
    SIZES = {"web": 3, "db": 2}

    async def setup(self):
        for name, size in self.SIZES.items():
            await self.kube.create(nodes.template(name, size, taints=[nodes.taint(name)]))

    def flags(self, folder):
        return []

    def is_decisive(self, request):
        return nodes.MEMBER.encode() in request.body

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
        assert len(fleet) - members[None] == min(len(fleet), sum(self.SIZES.values()))
        for template in await self.kube.list(nodes.TEMPLATE):
            assert template["status"]["currentNodes"] == members[template["metadata"]["name"]]


class Storage(Workload):
    group = "pie.topolvm.io"

    async def setup(self):
        self.lab, self.pods, self.counted = storage.Lab(self.kube), set(), (None, 0, 0)
        await self.lab.storage_class()
        await self.kube.create(storage.pie_probe())

    def flags(self, folder):
        return [*super().flags(folder), *storage.FLAGS, "--receiver-bind-address=127.0.0.1:0"]

    async def churn(self):
        if self.rng.random() < 0.5:
            name = f"disks-{self.rng.randrange(3)}"
            labels = {storage.DISKS: "yes", "kubernetes.io/hostname": name}
            await self.toggle(storage.NODE, manifest(storage.NODE, name, labels))
        elif not await self.start_pods():
            for cron_job in await self.kube.list(storage.CRON_JOB, "storage-class,!node"):
                job = cron_job["spec"]["jobTemplate"]
                job["metadata"]["generateName"] = "provision-"
                await self.kube.create({"apiVersion": "batch/v1", "kind": "Job", **job})

    async def start_pods(self):
        pods = await self.kube.list(storage.POD)
        self.pods.update(pod["metadata"]["uid"] for pod in pods)
        for pod in pods:
            if "containerStatuses" not in pod["status"]:
                await self.lab.start(pod)
        return pods

    def watchers(self):
        return [self.follow(storage.POD, lambda pods, old, new: self.pods.update(pods))]

    async def check_converged(self):
        assert "pie.topolvm.io/pod" not in str(
            [pod["metadata"].get("finalizers") for pod in await self.start_pods()]
        )
        selected = await self.kube.list(storage.NODE, storage.DISKS)
        assert len(await self.kube.list(storage.CRON_JOB)) == 1 + len(selected)
        leaders = [replica.service for replica in self.arena.replicas if replica.leads]
        assert len(leaders) == 1
        [leader] = leaders
        count = await leader.metric("pie_provision_probe_total") or 0
        process, before, known = self.counted
        if process is leader:  # it may also count those that were under way the last time
            require(count - before <= len(self.pods) - known, "a probe was counted twice")
        under_way = await self.kube.list(storage.POD)
        self.counted = leader, count, len(self.pods - {pod["metadata"]["uid"] for pod in under_way})


class Canary(Workload):
    group = "canaries.flanksource.com"
    KIND = f"{group}/v1/Canary"

    async def setup(self):
        self.visits = Counter()

        async def answer(request):
            self.visits[request.path[1:]] += 1
            return web.Response()

        self.port = free_port()
        self.server = web.ServerRunner(web.Server(answer, access_log=None))
        await self.server.setup()
        await web.TCPSite(self.server, "127.0.0.1", self.port).start()
        await self.kube.create(
            manifest("v1/ConfigMap", "target", data={"url": f"http://127.0.0.1:{self.port}"})
        )
        await self.kube.create(self.canary("steady"))

    def flags(self, folder):
        return [*super().flags(folder), "--api-bind-address=127.0.0.1:0"]

    def canary(self, name):
        # The address comes through the API, so a fault of ours could pass for the target's.
        env = {"target": {"configMapKeyRef": {"name": "target", "key": "url"}}}
        check = {"name": "up", "url": f"$(target)/{name}"}
        return manifest(
            self.KIND, name, spec={"schedule": "@every 1s", "env": env, "http": [check]}
        )

    async def churn(self):
        await self.toggle(self.KIND, self.canary(f"c{self.rng.randrange(4)}"))

    def watchers(self):
        return [self.follow(self.KIND, self.check)]

    def check(self, canaries, old, new):
        status = (new or {}).get("status", {})
        require(status.get("status") != "Failed", f"a healthy target was blamed: {status}")

    async def check_converged(self):
        for canary in await self.kube.list(self.KIND):
            assert "deletionTimestamp" not in canary["metadata"]
            assert canary["status"]["status"] == "Passed"

    async def check_at_rest(self):
        """One runner visits once a second. Starting anew after a lost election adds a visit."""
        for _ in range(10):
            before = self.visits["steady"]
            await asyncio.sleep(4)
            if 3 <= (visits := self.visits["steady"] - before) <= 5:
                return
        raise Violation(f"{visits} runs in 4 s")


class Monitoring(Workload):
    group = "monitoring.watchbill.dev"
    BAD = "groups: [{name: broken, rules: [{alert: A, expr: 'sum('}]}]"

    async def setup(self):
        data = monitoring.encoded({"value": monitoring.kubeconfig()})
        await self.kube.create(manifest("v1/Secret", "admin", data=data))
        idle = {"replicas": 0}
        for name in "ab":
            await self.kube.create(monitoring.monitor(name, kubeStateMetrics=idle))

    def flags(self, folder):
        return []

    async def churn(self):
        name = self.rng.choice("ab")
        if self.rng.random() < 0.3:
            await self.kube.delete(
                self.rng.choice(["v1/Service", "v1/ConfigMap"]), f"{name}-prometheus"
            )
            return
        rules = self.rng.choice(
            [self.BAD, monitoring.RULES.replace("mine", f"g{self.rng.random()}")]
        )
        await self.kube.patch(
            monitoring.MONITOR, name, {"spec": {"monitoring": {"customRules": rules}}}
        )

    def watchers(self):
        def no_roll(workloads, old, new):
            require(
                all(it["metadata"]["generation"] == 1 for it in workloads.values()),
                "a needless roll",
            )

        def valid(configs, old, new):
            require("broken" not in str(new), "invalid rules were written")

        return [self.follow(monitoring.STATEFUL_SET, no_roll), self.follow("v1/ConfigMap", valid)]

    async def check_converged(self):
        for obj in await self.kube.list(monitoring.MONITOR):
            name, rules = (
                f"{obj['metadata']['name']}-prometheus",
                obj["spec"].get("monitoring", {}).get("customRules"),
            )
            assert obj["status"]["observedGeneration"] == obj["metadata"]["generation"]
            await self.kube.get("v1/Service", name)
            files = (await self.kube.get("v1/ConfigMap", name))["data"]
            assert rules in (self.BAD, files.get("rules-custom.yaml"))


WORKLOADS = {it.__name__.lower(): it for it in (Lease, Nodes, Storage, Canary, Monitoring)}
