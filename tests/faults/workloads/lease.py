"""Jobs of one to three Leases come and go on two Pools that are too small for them all."""

import asyncio
import sys
from collections import Counter
from contextlib import suppress
from itertools import count

from localkube.processes import output_of
from tests.faults.arena import is_work, require
from tests.faults.history import recorded
from tests.faults.workloads.workload import Workload
from tests.harness import KubeError, until
from tests.lease import objects as lease
from tests.lease.objects import LEASE, NETWORK, POOL, RESOURCE

JOB, NUMBER = "test.watchbill.dev/job", "test.watchbill.dev/number"
VCPUS, VLANS, RESTORE_GRACE = 96, range(6), 3
WANTS = [[], [{"type": "board"}], [{"type": "board"}, {"type": "quota", "count": 2}]]
CAPACITIES = {"left": 1, "right": 1, "quota": 3}


async def replace_the_holders(arena, leader, standby):
    """As `kubectl replace` with the first manifest, after a Pool's `spec.name` was edited."""
    workload, kube = arena.workload, arena.workload.kube
    pool = arena.rng.choice(await kube.list(POOL))["metadata"]["name"]
    await kube.patch(POOL, pool, {"spec": {"name": arena.rng.choice(["a", "b", "other"])}})
    if arena.rng.random() < 0.5:  # so that a leader follows that has never seen the record
        await leader.service.stop()
    async with workload.pause:
        for obj in await kube.list(LEASE):
            if lease.phase(obj) == "Fulfilled" and "deletionTimestamp" not in obj["metadata"]:
                stripped = dict.fromkeys(["annotations", "ownerReferences", "finalizers"])
                await kube.patch(LEASE, obj["metadata"]["name"], {"metadata": stripped})


async def rename_the_inventory(arena, leader, standby):
    workload, kube = arena.workload, arena.workload.kube
    async with arena.plane_lock:
        for kind in (POOL, NETWORK):
            old = arena.rng.choice(live(await kube.list(kind)))
            name = f"{old['metadata']['name'].partition('.')[0]}.{next(workload.numbers)}"
            await kube.delete(kind, old["metadata"]["name"])
            await kube.create(lease.as_restored(old) | {"metadata": {"name": name}})
    await asyncio.sleep(1)


async def discover_under_another_pod(arena, leader, standby):
    """Both vCenters move together, or their port groups of one name would be two networks."""
    workload, kube = arena.workload, arena.workload.kube
    pod = f"pod{next(workload.numbers)}"
    async with arena.plane_lock:
        pools = [it["metadata"]["name"] for it in await kube.list(POOL)]
        site = {"ibmPoolSpec": {"pod": pod, "datacenter": "site1"}}
        for old in live(await kube.list(NETWORK)):
            name = f"{old['metadata']['name'].partition('.')[0]}.{pod}"
            spec = old["spec"] | {"podName": pod}
            await kube.create(lease.as_restored(old) | {"metadata": {"name": name}, "spec": spec})
            await kube.delete(NETWORK, old["metadata"]["name"])
        for change in ({"noSchedule": True}, site, {"noSchedule": False}):
            for name in pools:
                with suppress(KubeError):  # one that was being deleted has gone
                    await kube.patch(POOL, name, {"spec": change})
    await asyncio.sleep(2)


async def copy_the_inventory_to_another_namespace(arena, leader, standby):
    workload, kube = arena.workload, arena.workload.kube
    async with workload.pause, arena.plane_lock:
        other = lease.Lab(await kube.new_namespace())
        for obj in live(await kube.list(POOL) + await kube.list(NETWORK)):
            await other.add(
                lease.as_restored(obj) | {"metadata": {"name": obj["metadata"]["name"]}}
            )
        await other.add(*(lease.lease(f"guest-{number}") for number in VLANS))
        await asyncio.sleep(3)
        # Nothing is released meanwhile, so all these are held at once.
        leases = live(await other.kube.list(LEASE) + await kube.list(LEASE))
        grants = [(it, told(it)) for it in leases if lease.phase(it) == "Fulfilled"]
        require(not (collision := workload.collision(grants)), collision)
        await other.clear()


async def restore_from_a_backup(arena, leader, standby):
    """Everything is lost, and comes back in any order and with a pause while the service runs."""
    workload, kube = arena.workload, arena.workload.kube

    async def down(request, forward):
        return leader.proxy.failure(503) if is_work(request) else await forward()

    async def renames_are_over():
        inventory = await kube.list(POOL) + await kube.list(NETWORK)
        for obj in await kube.list(LEASE):
            if {*lease.owners(obj, "Pool")} - {it["metadata"]["name"] for it in live(inventory)}:
                await kube.delete(LEASE, obj["metadata"]["name"])
        return not [it for it in inventory if it["kind"] == "Pool" and it not in live(inventory)]

    async def holders_are_noted():
        noted = [
            it["metadata"]["annotations"]
            for it in live(await kube.list(POOL) + await kube.list(NETWORK))
        ]
        lists = [it.get("watchbill.dev/restore-with", "").split() for it in noted]
        holders = [it for it in await kube.list(LEASE) if lease.owners(it, "Pool")]
        named = [name for names in lists for name in names]
        for it in await kube.list(RESOURCE):
            listed = it["metadata"]["annotations"].get("watchbill.dev/restore-with", "").split()
            own = (
                obj for obj in await kube.list(LEASE) if it["metadata"]["name"] in lease.held(obj)
            )
            if any(f"Lease/{obj['metadata']['name']}" not in listed for obj in own):
                return False
        return all(named.count(f"Lease/{it['metadata']['name']}") >= 2 for it in holders)

    async with workload.pause, arena.plane_lock:
        await until(renames_are_over)  # a backup leaves out a Pool that is being deleted
        await asyncio.sleep(2)  # the jobs that are being gathered get their grants
        await until(holders_are_noted)
        leader.proxy.intercept = standby.proxy.intercept = down
        await asyncio.sleep(0.5)
        backup = []
        for kind in (LEASE, POOL, NETWORK, RESOURCE):
            objects = await kube.list(kind)
            backup += live(objects)
            for obj in objects:
                await kube.patch(kind, obj["metadata"]["name"], {"metadata": {"finalizers": None}})
            await kube.delete(kind)
        leader.proxy.intercept = standby.proxy.intercept = None
        pause_at = arena.rng.randrange(len(backup))
        for number, obj in enumerate(arena.rng.sample(backup, len(backup))):
            await asyncio.sleep((RESTORE_GRACE + 2) * (number == pause_at))
            await kube.create(lease.as_restored(obj))
        # A Lease that had just been released may be awaited still.
        argv = [
            sys.executable,
            "-m",
            "watchbill",
            "lease",
            "restore",
            "--done",
            "-n",
            kube.namespace,
        ]
        await output_of([*argv, f"--kubeconfig={arena.release.plane.kubeconfig}"])


def live(objects):
    return [it for it in objects if "deletionTimestamp" not in it["metadata"]]


def owned(obj):
    """The hardware and the port groups, whatever their objects are called by now."""
    return tuple(
        frozenset(name.partition(".")[0] for name in lease.owners(obj, kind))
        for kind in ("Pool", "Network")
    )


def told(obj):
    domains = obj["status"].get("poolInfo", ())
    paths = [path for it in domains for path in it["topology"]["networks"]]
    pools = frozenset(it["server"] for it in domains)
    return pools, frozenset(f"net-{path.rpartition('-')[2]}" for path in paths)


def over_a_limit(grants, limits):
    for team in ("red", "blue"):
        own = [
            (obj, it)
            for obj, it in grants
            if it[0] and obj["metadata"].get("labels", {}).get("team") == team
        ]
        held = {
            "vcpus": sum(obj["spec"].get("vcpus", 0) * len(pools) for obj, (pools, _) in own),
            "networks": len({network for _, (_, networks) in own for network in networks}),
            "leases": len(own),
        }
        if any(held[it] > limits[it] for it in limits):
            return f"the team {team} holds {held}, which is over its limits"
    return ""


class Lease(Workload):
    group = "vspherecapacitymanager.splat.io"
    spoilable = LEASE, "memory"
    limits = {"vcpus": 144, "networks": 3, "leases": 3}
    """For each of two teams. The largest job just fits."""
    lone_vcpus = (24, 24, 48)
    """What a job of one Lease may ask for."""
    interventions = (
        replace_the_holders,
        rename_the_inventory,
        discover_under_another_pod,
        copy_the_inventory_to_another_namespace,
        restore_from_a_backup,
    )

    def reset(self):
        self.told, self.told_resources, self.collision_on_record = {}, {}, ""

    async def setup(self):
        pools = [lease.pool(name, VLANS, VCPUS, server=name) for name in "ab"]
        resources = [
            lease.resource(name, "board" if n == 1 else name, capacity=n)
            for name, n in CAPACITIES.items()
        ]
        await lease.Lab(self.kube).add(
            lease.share(limits=self.limits), *pools, *resources, *map(lease.network, VLANS)
        )
        self.to_create = {}
        self.numbers, self.pause = count(), asyncio.Lock()

    def flags(self, folder):
        return ["--job-window=1s", f"--restore-grace={RESTORE_GRACE}s"]

    def is_decisive(self, request):
        return b"ownerReferences" in request.body

    def sample(self, name):
        """No Pool has its type of network, so it takes nothing and is served by being told so."""
        return lease.lease(name, network_type="disconnected")

    def is_served(self, obj):
        return lease.phase(obj) == "Pending"

    async def churn(self):
        """One job takes its next step: it creates a Lease, or ends, or begins anew."""
        job = f"j{self.rng.randrange(8)}"
        async with self.pause:
            if self.to_create.get(job):
                await self.create_next(job)
            elif existing := await self.kube.list(LEASE, f"{JOB}={job}"):
                done = all(lease.phase(it) == "Fulfilled" for it in existing)
                if done or self.rng.random() < 0.3:
                    path = await self.kube.path(LEASE)
                    await self.kube.request("DELETE", path, labelSelector=f"{JOB}={job}")
            else:
                self.to_create[job] = self.new_job(job)
                await self.create_next(job)

    async def create_next(self, job):
        try:
            await self.kube.create(self.to_create[job][0])
        except KubeError as error:
            if error.status != 409:  # else the reply to the last try was lost
                raise
        del self.to_create[job][0]

    def new_job(self, job):
        pick, leases = self.rng.choice, []
        size = pick([1, 1, 1, 2, 3])
        grouping = {"job": job, "of": pick([size, None])} if size > 1 else {}
        grouping["team"] = pick(["red", "red", "blue"])
        for number in range(size):
            fields = {"pools": pick([1, 1, 1, 2]), "priority": pick([0, 0, 1, 2]), **grouping}
            vcpus = pick(self.lone_vcpus if size == 1 else [0, 24])
            fields |= {"vcpus": vcpus, "memory": vcpus}
            if size == 1 and (wants := pick(WANTS)):
                fields |= pick([{"resources": wants}, lease.asking(*wants, pools=1)])
            leases.append(lease.lease(f"{job}-{number}", **fields))
            leases[-1]["metadata"]["labels"] |= {JOB: job, NUMBER: str(next(self.numbers))}
        return leases

    def watchers(self):
        return [self.follow(LEASE, self.check)]

    def check(self, leases, old, new):
        ours = {it["metadata"].get("labels", {}).get(NUMBER): it for it in leases.values()}
        ours.pop(None, None)
        for number, obj in ours.items():
            if lease.phase(obj) == "Fulfilled":
                grant = told(obj)
                require(self.told.setdefault(number, grant) == grant, f"a grant became {grant}")
                held = lease.held(obj)
                is_same = self.told_resources.setdefault(number, held) == held
                require(is_same, f"a grant became {held}")
        slices = Counter(name for number in ours for name in self.told_resources.get(number, ()))
        for name, held in slices.items():
            require(held <= CAPACITIES[name], f"the Resource {name} has {held} holders")
        announced = [
            (obj, self.told[number]) for number, obj in ours.items() if number in self.told
        ]
        require(not (collision := self.collision(announced)), collision)
        unannounced = [(obj, owned(obj)) for number, obj in ours.items() if number not in self.told]
        if collision := self.collision(announced + unannounced):
            self.collision_on_record = collision

    @recorded
    def saw_the_fence(self, has_gaps):
        """A grant may be recorded on a Lease that could not be fenced, but is never announced."""
        require(has_gaps, self.collision_on_record)
        self.collision_on_record = ""

    def collision(self, grants):
        used, jobs = Counter(), {}
        for obj, (pools, networks) in grants:
            job = obj["metadata"].get("labels", {}).get(JOB, obj["metadata"]["name"])
            used.update(dict.fromkeys(pools, obj["spec"].get("vcpus", 0)))
            for network in networks:
                if jobs.setdefault(network, job) != job:
                    return f"two jobs hold {network}"
        if max(used.values(), default=0) > VCPUS:
            return f"a pool is overdrawn: {used}"
        return over_a_limit(grants, self.limits)

    async def check_converged(self):
        if self.collision_on_record:
            logs = (path.read_text() for path in self.arena.folder.glob("*/log"))
            self.saw_the_fence(any("not fenced yet" in log for log in logs))
        leases = await self.kube.list(LEASE)
        assert leases == live(leases)
        holders = [it for it in leases if lease.owners(it, "Pool") or lease.held(it)]
        for obj in leases:
            has_ended_a_deadlock = "as the youngest" in str(obj.get("status"))
            waiting = ("Pending", "Failed") if has_ended_a_deadlock else ("Pending",)
            assert lease.phase(obj) in (("Fulfilled",) if obj in holders else waiting)
            assert obj in holders or obj["metadata"].get("labels", {}).get(NUMBER) not in self.told
            assert lease.condition(obj).get("reason") != "Restoring"
        free = len(VLANS) - len({network for obj in holders for network in owned(obj)[1]})
        room = []
        for pool in live(await self.kube.list(POOL)):
            held = [obj for obj in holders if pool["spec"]["server"] in owned(obj)[0]]
            room.append(VCPUS - sum(obj["spec"].get("vcpus", 0) for obj in held))
            shown = pool["status"]["vcpus-available"], pool["status"]["network-available"]
            assert shown == (room[-1], free)
        self.expect_progress(
            [it for it in leases if JOB in it["metadata"].get("labels", {})], room, free
        )

    def expect_progress(self, leases, room, free):
        """The first in the queue does not fit, and a job that has all its Leases can finish."""
        for obj in leases:
            if (
                obj["status"].get("queuePosition") == 1
                and "boskos-lease-id" not in obj["metadata"]["labels"]
                and lease.condition(obj)["reason"] not in ("AtLimit", "NoAvailableResource")
                and obj["spec"]["networks"]
            ):
                spec = obj["spec"]
                assert not free or sum(left >= spec["vcpus"] for left in room) < spec["pools"]
        jobs = {}
        for obj in leases:
            jobs.setdefault(obj["metadata"]["labels"][JOB], []).append(obj)
        waiting = [
            job
            for job, its in jobs.items()
            if not self.to_create.get(job) and "more lease" not in str([it["status"] for it in its])
        ]
        running = any(all(lease.phase(it) == "Fulfilled" for it in its) for its in jobs.values())
        assert running or not waiting or "Deadlocked" in str(leases)
