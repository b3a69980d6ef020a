"""Members of two roles die, and each must be power-cycled back to the spares."""

import asyncio
import signal
from collections import Counter
from contextlib import AsyncExitStack, suppress

from aiohttp import web

from tests.faults.arena import require
from tests.faults.history import recorded
from tests.faults.workloads.workload import Workload
from tests.harness import OUTAGES
from tests.nodes import machines
from tests.nodes import objects as nodes
from tests.nodes.machines import OUT_OF_SERVICE, REPAIR

NAMES, REPLACES = "abcdef", "watchbill.dev/replaces"


def _fault(name, answer):
    async def fault(arena, leader, standby):
        controller = arena.workload.controller
        controller.intercept = lambda request, usual: answer(request, usual, leader)
        await asyncio.sleep(4)
        controller.intercept = None

    fault.__name__ = name
    return fault


async def _fail(request, usual, leader):
    return web.Response(status=503)


async def _dawdle(request, usual, leader):
    await asyncio.sleep(1)
    return await usual(request)


async def _garble(request, usual, leader):
    return web.Response(text='{"PowerState": "Off", "UUID": ')


async def _lose_the_reply(request, usual, leader):
    reply = await usual(request)
    if request.method == "POST":
        request.transport.close()
    return reply


async def _kill(request, usual, leader):
    if request.method == "POST":
        await request.read()
        leader.signal(signal.SIGKILL)
    return await usual(request)


class Repair(Workload):
    service, values = "nodes", machines.VALUES
    alone = True  # it needs the cluster's Nodes
    group = "nyallocator.cybozu.io"
    spoilable = nodes.TEMPLATE, "priority"
    faults = {
        _fault("controller_fails", _fail): 6,
        _fault("controller_is_slow", _dawdle): 6,
        _fault("controller_garbles", _garble): 6,
        _fault("controller_loses_replies", _lose_the_reply): 6,
        _fault("kill_at_a_reset", _kill): 6,
    }

    def reset(self):
        self.wrongs, self.cuts, self.tainted = [], Counter(), Counter()

    async def setup(self):
        self.dead = set()
        self.stack = AsyncExitStack()
        self.controller = await self.stack.enter_async_context(
            machines.management_controller(NAMES)
        )
        self.controller.on_reset = self.on_reset
        await self.kube.within(self.arena.release.namespace).create(machines.SECRET)
        for name in NAMES:
            await self.kube.create(machines.machine(name, self.controller.url))
        for name in ("db", "web"):
            policy = machines.repairing(*[{"redfish": {}}] * 2, maxRounds=10**6)
            await self.kube.create(nodes.template(name, 1, remediation=policy))

    def flags(self, folder):
        return machines.FLAGS

    def is_decisive(self, request):
        return REPAIR.encode() in request.body

    def sample(self, name):
        return nodes.node(name, {nodes.OURS: "false"})

    def is_served(self, node):
        return nodes.SPARE in nodes.labels_of(node)

    async def on_reset(self, name, type):
        if type == "ForceOff":
            self.lost_power(name, name in self.dead)
        elif type == "On":
            with suppress(*OUTAGES):
                self.switched_on(await self.kube.get(nodes.NODE, name))
            self.dead.discard(name)

    @recorded
    def lost_power(self, name, was_dead):
        self.cuts[name] += 1
        if not was_dead:
            self.wrongs.append(f"the healthy machine {name} lost power")

    @recorded
    def switched_on(self, node):
        if OUT_OF_SERVICE in str(nodes.taints_of(node)):
            self.wrongs.append(f"{node['metadata']['name']} was switched on while out of service")

    async def churn(self):
        fleet = await self.kubelets_report()
        members = [it["metadata"]["name"] for it in fleet if nodes.MEMBER in nodes.labels_of(it)]
        if len(members) == 2 and len(self.dead) < 2:
            self.dead.add(self.rng.choice(members))

    async def kubelets_report(self):
        fleet = await self.kube.list(nodes.NODE, f"{nodes.OURS}=true")
        for node in fleet:
            name = node["metadata"]["name"]
            wanted = machines.DOWN if name in self.dead else machines.READY
            if node["status"]["conditions"][0]["status"] != wanted["status"]:
                await self.kube.patch(
                    nodes.NODE, name, {"status": {"conditions": [wanted]}}, "status"
                )
            # Here every replacement falls ill within the day, so an operator has to insist.
            if '"done":true' in node["metadata"].get("annotations", {}).get(REPLACES, ""):
                await self.kube.patch(
                    nodes.NODE, name, {"metadata": {"annotations": {REPLACES: None}}}
                )
        return fleet

    def watchers(self):
        return [self.follow(nodes.NODE, self.check)]

    def check(self, fleet, old, new):
        require(not self.wrongs, self.wrongs)
        steps = [nodes.labels_of(node).get(REPAIR) for node in fleet.values()]
        under_way = [it for it in steps if it not in (None, "Waiting", "Quarantined")]
        require(len(under_way) <= 1, f"over the cap: {under_way}")
        if old and [OUT_OF_SERVICE in str(nodes.taints_of(it)) for it in (old, new)] == [
            False,
            True,
        ]:
            self.tainted[name := new["metadata"]["name"]] += 1
            was_off = self.tainted[name] <= self.cuts[name]
            require(was_off, f"{name} ran, and was marked out of service")

    async def check_converged(self):
        """Only a clock that jumps past the time limits may end a round in quarantine."""
        require(not self.wrongs, self.wrongs)
        for node in await self.kubelets_report():
            name, step = node["metadata"]["name"], nodes.labels_of(node).get(REPAIR)
            if step == "Quarantined":
                self.dead.discard(name)
                self.controller.power[name] = "On"
                await nodes.watchbill(self.arena.release.plane, "return", name)
            assert not step, f"{name} is stranded in {step}"
            assert nodes.labels_of(node).keys() & {nodes.MEMBER, nodes.SPARE}
        assert (self.dead, set(self.controller.power.values())) == (set(), {"On"})
