"""Jobs leave machines on their networks, and the lease service destroys those and no others."""

import asyncio
import re
import signal
from contextlib import AsyncExitStack
from itertools import count

from aiohttp import web

from tests.faults.arena import Violation, require
from tests.faults.history import recorded
from tests.faults.workloads.workload import Workload
from tests.harness import until
from tests.lease import objects as lease
from tests.lease.objects import LEASE, NETWORK
from tests.lease.vcenter import VCENTER, proxied, simulated_vcenter

GROUPS = [f"DC0_DVPG{number}" for number in range(3)]
OFFICE = "DC0_DVPG3"  # no Pool lists it
USED_BY, CLEANUP = "watchbill.dev/used-by", "watchbill.dev/cleanup"
_REMOVAL = re.compile(r"<(?:PowerOffVM|Destroy)_Task .*?>(vm-\d+)</_this>")


def _fault(name, answer, only_removals=False):
    async def fault(arena, leader, standby):
        proxy, hits = arena.workload.proxy, []

        async def intercept(request, body, forward):
            if only_removals and not _REMOVAL.search(body):
                return await forward()
            hits.append(request)
            return await answer(request, body, forward, leader)

        proxy.intercept = intercept
        await asyncio.sleep(4)
        proxy.intercept = None
        return bool(hits)

    fault.__name__ = name
    return fault


async def _drop(request, body, forward, leader):
    request.transport.close()
    return web.Response(status=503)


async def _dawdle(request, body, forward, leader):
    await asyncio.sleep(0.3)
    return await forward()


async def _fail_the_task(request, body, forward, leader):
    """The simulator's tasks hardly fail, so a task that has worked is made to say that it did."""
    reply = await forward()
    reply.body = reply.body.replace(b">success<", b">error<")
    return reply


async def _refuse(request, body, forward, leader):
    fault = '<TaskInProgressFault xmlns="urn:vim25" xsi:type="TaskInProgress"/>'
    envelope = (
        '<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"'
        ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><e:Body><e:Fault>'
        "<faultcode>ServerFaultCode</faultcode><faultstring>Another task runs.</faultstring>"
        f"<detail>{fault}</detail></e:Fault></e:Body></e:Envelope>"
    )
    return web.Response(status=500, text=envelope, content_type="text/xml")


async def _lose_the_reply(request, body, forward, leader):
    reply = await forward()
    request.transport.close()
    return reply


async def _kill(request, body, forward, leader):
    leader.signal(signal.SIGKILL)
    return await forward()


kill_at_a_removal = _fault("kill_at_a_removal", _kill, only_removals=True)


async def vcenter_ends_the_sessions(arena, leader, standby):
    simulator, has_ended = arena.workload.simulator, False
    for _ in range(8):
        await asyncio.sleep(0.4)
        if others := simulator.sessions() - arena.workload.own_sessions:
            simulator.content.sessionManager.TerminateSession(list(others))
            has_ended = True
    return has_ended


async def freeze_at_a_removal(arena, leader, standby):
    """Its call arrives when its successor has long lent the network again."""
    held, let_go = asyncio.Event(), asyncio.Event()

    async def intercept(request, body, forward):
        if _REMOVAL.search(body) and not held.is_set():
            leader.signal(signal.SIGSTOP)
            held.set()
            await let_go.wait()
        return await forward()

    arena.workload.proxy.intercept = intercept
    await asyncio.wait([waiting := asyncio.create_task(held.wait())], timeout=10)
    waiting.cancel()
    if held.is_set():
        await until(arena.has_new_leader, 120)
        await asyncio.sleep(4)
    let_go.set()
    leader.signal(signal.SIGCONT)
    arena.workload.proxy.intercept = None
    return held.is_set()


async def make_machines_beside_a_job(arena, leader, standby):
    """A shared image, a bastion with a second card, a database, and a near miss of the mark."""
    workload = arena.workload
    job, number = await until(workload.running_job, 120), next(workload.numbers)
    group, create = workload.groups[job], workload.simulator.create
    create(f"rhcos-{number}", group, running=False)
    create(f"stranger-gate-{number}", group, OFFICE)
    create(f"stranger-db-{number}", group, folder="prod")
    create(f"stranger-{job}x", group)
    await asyncio.sleep(4)


async def delete_a_lease_by_mistake(arena, leader, standby):
    """Its job runs on, so nothing may be removed during the grace."""
    workload = arena.workload
    job = await until(workload.running_job, 120)
    workload.jobs = {slot: it for slot, it in workload.jobs.items() if it != job}
    try:
        await workload.set_cleanup(grace="30m")
        await workload.kube.delete(LEASE, job)  # it fails if the churn has just ended the job
        await asyncio.sleep(4)
    finally:
        workload.ends(job)
        await workload.set_cleanup(grace="0s")


async def misspell_a_protection(arena, leader, standby):
    workload = arena.workload
    job = await until(workload.running_job, 120)
    workload.simulator.create(f"bastion-{job}-{next(workload.numbers)}", workload.groups[job])
    await workload.set_cleanup(protect=["bastoin-*"])
    await asyncio.sleep(4)
    await workload.set_cleanup(protect=["bastion-*"])


class Cleaning(Workload):
    service = "lease"
    alone = True  # the other workload of this service installs the same CRDs
    group = "vspherecapacitymanager.splat.io"
    spoilable = LEASE, "memory"
    interventions = (make_machines_beside_a_job, delete_a_lease_by_mistake, misspell_a_protection)
    faults = {
        _fault("vcenter_is_down", _drop): 6,
        _fault("vcenter_is_slow", _dawdle): 6,
        _fault("vcenter_fails_tasks", _fail_the_task): 6,
        _fault("vcenter_refuses_tasks", _refuse, only_removals=True): 6,
        _fault("vcenter_loses_replies", _lose_the_reply, only_removals=True): 6,
        kill_at_a_removal: 6,
        vcenter_ends_the_sessions: 6,
        freeze_at_a_removal: 6,
    }

    @property
    def values(self):
        return {"vcenterSecrets": [f"{self.kube.namespace}/login"]}

    def reset(self):
        self.makers, self.ended = {}, set()

    async def setup(self):
        self.numbers, self.jobs, self.checked = count(), {}, set()
        self.groups = {}
        self.violations = asyncio.Queue()
        self.stack, folder = AsyncExitStack(), self.arena.folder
        self.simulator = await self.stack.enter_async_context(simulated_vcenter(folder, 4))
        self.proxy = await self.stack.enter_async_context(proxied(self.simulator))
        self.proxy.on_forward, self.own_sessions = self.on_call, self.simulator.sessions()
        self.simulator.create("bastion-0", *GROUPS)
        pool = lease.pool("p", [], server=self.proxy.server)
        pool["spec"]["topology"] = {
            "datacenter": "DC0",
            "computeCluster": "/DC0/host/DC0_C0",
            "datastore": "/DC0/datastore/LocalDS_0",
            "networks": [f"/DC0/network/{group}" for group in GROUPS],
        }
        networks = [lease.network(n, portGroupName=group) for n, group in enumerate(GROUPS)]
        login = self.simulator.manifests(
            self.proxy.server, mode="Destroy", protect=["bastion-*"], grace="0s"
        )
        for obj in (*login, pool, *networks):
            await self.kube.create(obj)
        await until(self.is_read, 120)

    async def is_read(self):
        return "lastReadTime" in str(await self.kube.list(VCENTER))

    async def set_cleanup(self, **settings):
        """Returns when the leader has seen it."""
        written = await self.kube.patch(VCENTER, "lab", {"spec": {"cleanup": settings}})

        async def is_seen():
            shown = lease.condition(await self.kube.get(VCENTER, "lab"), "Reachable")
            return shown["observedGeneration"] >= written["metadata"]["generation"]

        await until(is_seen, 120)

    async def running_job(self):
        await self.end_quarantines()
        return next(
            (it for it in self.jobs.values() if it in self.groups and it not in self.ended), None
        )

    def is_decisive(self, request):
        return b"ownerReferences" in request.body or USED_BY.encode() in request.body

    def sample(self, name):
        return lease.lease(name, network_type="disconnected")

    def is_served(self, obj):
        return lease.phase(obj) == "Pending"

    def on_call(self, body):
        if removal := _REMOVAL.search(body):
            try:
                self.removed(removal[1])
            except Violation as violation:  # raised in the proxy, it would only fail this call
                self.violations.put_nowait(violation)

    @recorded
    def made(self, machine, job):
        self.makers[machine] = job

    @recorded
    def ends(self, job):
        self.ended.add(job)

    @recorded
    def removed(self, machine):
        whose = self.makers.get(machine, "nobody's job")
        require(whose in self.ended, f"the machine {machine} of {whose} was removed")

    @recorded
    def granted(self, job, machines):
        left = [it for it in machines if it.startswith("job-")]
        require(not left, f"{job} was granted a dirty network, with {left}")

    async def churn(self):
        """One of four jobs takes its next step: it asks, or makes machines, or ends."""
        slot = self.rng.randrange(4)
        name = self.jobs.setdefault(slot, f"job-{next(self.numbers)}")
        if await self.kube.absent(LEASE, name):
            if name in self.ended:
                del self.jobs[slot]
            else:
                await self.kube.create(lease.lease(name, 1, 1))
        elif name in self.makers.values():
            self.ends(name)
            await self.kube.delete(LEASE, name)
        elif lease.phase(obj := await self.kube.get(LEASE, name)) == "Fulfilled":
            self.check_is_clean(obj)
            self.make_machines(name, _group_of(obj))

    def make_machines(self, job, group):
        self.groups[job] = group
        for number in range(self.rng.choice([1, 2])):
            machine = self.simulator.create(f"{job}.{number}", group, running=number == 0)
            self.made(machine._moId, job)
        if self.rng.random() < 0.1:
            self.simulator.create(f"bastion-{job}", group)
        if self.rng.random() < 0.1:
            self.simulator.create(
                f"template-{next(self.numbers)}", group, running=False
            ).MarkAsTemplate()

    def watchers(self):
        return [self.follow(LEASE, self.check), self.raise_violations()]

    async def raise_violations(self):
        raise await self.violations.get()

    def check(self, leases, old, new):
        # A history needs no simulator, since it has the calls of `granted`.
        if self.kube and new and lease.phase(new) == "Fulfilled":
            self.check_is_clean(new)

    def check_is_clean(self, obj):
        if (name := obj["metadata"]["name"]) not in self.checked:
            self.checked.add(name)
            self.granted(name, sorted(self.simulator.on(_group_of(obj))))

    async def check_converged(self):
        """A quarantine is right after a lost time of grant, a failure, or an operator's act."""
        leases = await self.kube.list(LEASE)
        held = {_group_of(it) for it in leases if lease.phase(it) == "Fulfilled"}
        assert len(held) == min(len(leases), len(GROUPS)) or await self.end_quarantines()
        for network in await self.kube.list(NETWORK):
            group, notes = network["spec"]["portGroupName"], network["metadata"]["annotations"]
            assert (USED_BY in notes) == (group in held) or await self.end_quarantines()
            assert "bastion-0" in self.simulator.on(group)

    async def end_quarantines(self):
        for network in await self.kube.list(NETWORK):
            record = network["metadata"]["annotations"].get(CLEANUP, "")
            if '"quarantine"' in record:
                require(
                    re.search("older than the grant|keeps failing|stranger-|bastoin", record),
                    record,
                )
                print(f"      cleaning   quarantined: {record.partition('quarantine')[2]}")
                for machine in self.simulator.on(network["spec"]["portGroupName"]):
                    if machine.startswith(("job-", "stranger-")):
                        self.simulator.remove(machine)
                clean = {"metadata": {"annotations": {USED_BY: None, CLEANUP: None}}}
                await self.kube.patch(NETWORK, network["metadata"]["name"], clean)


def _group_of(obj):
    return obj["status"]["topology"]["networks"][0].rpartition("/")[2]
