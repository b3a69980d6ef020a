"""Leases come and go on two pools that are too small for them all."""

from collections import Counter

from tests.faults.arena import require
from tests.faults.workloads.workload import Workload
from tests.lease import objects as lease


class Lease(Workload):
    group = "vspherecapacitymanager.splat.io"
    spoilable = lease.LEASE, "memory"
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
