"""Members of two roles die, and each must be power-cycled back to the spares."""

import asyncio
import re
import signal
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from tests.faults.arena import require
from tests.faults.history import recorded
from tests.faults.workloads.workload import Workload
from tests.harness import OUTAGES, until
from tests.nodes import machines
from tests.nodes import objects as nodes
from tests.nodes.machines import OUT_OF_SERVICE, REPAIR

NAMES, ROLES, REPLACES = "abcdef", ("db", "web"), "watchbill.dev/replaces"
_OUT_OF_TIME = re.compile("no method of repair is left|not drained in time|it may still be off")


def _fault(name, answer, methods=("GET", "POST")):
    async def fault(arena, leader, standby):
        controller, hits = arena.workload.controller, []

        async def intercept(request, usual):
            if request.method not in methods:
                return await usual(request)
            hits.append(request)
            return await answer(request, usual, leader)

        controller.intercept = intercept
        await asyncio.sleep(4)
        controller.intercept = None
        return bool(hits)

    fault.__name__ = name
    return fault


async def _fail(request, usual, leader):
    return web.Response(status=503)


controller_fails = _fault("controller_fails", _fail)


async def _dawdle(request, usual, leader):
    await asyncio.sleep(1)
    return await usual(request)


async def _garble(request, usual, leader):
    return web.Response(text='{"PowerState": "Off", "UUID": ')


async def _lose_the_reply(request, usual, leader):
    reply = await usual(request)
    request.transport.close()
    return reply


async def _kill(request, usual, leader):
    await request.read()
    leader.signal(signal.SIGKILL)
    return await usual(request)


async def switch_a_member_off_by_hand(arena, leader, standby):
    """A person cordons a member and switches it off, to work on it."""
    workload = arena.workload
    async with workload.calm() as (name, _):
        await workload.fleet.edit_node(name, unschedulable=True)
        workload.controller.power[name] = "Off"
        workload.in_hand.add(name)
        workload.dead.add(name)
        await workload.until_step(name, "Quarantined")
        require(not workload.wrongs, workload.wrongs)
        await nodes.watchbill(arena.release.plane, "return", name)
        is_cordoned = (await workload.fleet.node(name))["spec"].get("unschedulable")
        require(is_cordoned, f"a person's cordon was taken off {name}")
        workload.in_hand.remove(name)
        workload.revive(name)
        await workload.fleet.edit_node(name, unschedulable=False)


async def cut_the_network(arena, leader, standby):
    """The one member of each role and a spare look dead, and run."""
    workload = arena.workload
    async with workload.calm() as members:
        # A Node's `for` gives the others time to show the same. Here that is 0s, so a pause does.
        for role in ROLES:
            await workload.fleet.edit(role, paused=True)
            await workload.fleet.settled(role)
        workload.cut_off = {*members, min(set(NAMES) - set(members))}
        await workload.kubelets_report()
        await asyncio.sleep(1)
        for role in ROLES:
            await workload.fleet.edit(role, paused=False)
        await asyncio.sleep(4)
        workload.cut_off = set()


async def delete_a_node_that_is_off(arena, leader, standby):
    workload = arena.workload
    async with workload.calm() as (name, _), workload.while_off(name):
        leader.signal(signal.SIGKILL)
        await workload.kube.delete(nodes.NODE, name)
    await until(lambda: workload.controller.power[name] == "On")
    await workload.kube.create(machines.machine(name, workload.controller.url))


async def abort_a_repair(arena, leader, standby):
    workload, plane = arena.workload, arena.release.plane
    async with workload.calm() as (name, _), workload.while_off(name):
        await nodes.watchbill(plane, "abort", name)
        require(workload.controller.power[name] == "On", f"the abort left {name} off")
        await nodes.watchbill(plane, "return", name)


async def change_the_password_while_a_machine_is_off(arena, leader, standby):
    workload = arena.workload
    async with workload.calm() as (name, _), workload.while_off(name):
        workload.controller.login = "another"

        async def is_told():
            cycle = await workload.kube.get(nodes.POWER_CYCLE, name)
            return "refuses the login" in cycle["status"]["message"]

        await until(is_told)
        workload.controller.login = machines.LOGIN["Authorization"]
        # The service waits before it tries a refused login again, which is part of the fault.
        await until(lambda: workload.controller.power[name] == "On", 90)


class Repair(Workload):
    interventions = (
        switch_a_member_off_by_hand,
        cut_the_network,
        delete_a_node_that_is_off,
        abort_a_repair,
        change_the_password_while_a_machine_is_off,
    )
    service, values = "nodes", machines.VALUES
    alone = True  # it needs the cluster's Nodes
    group = "nyallocator.cybozu.io"
    spoilable = nodes.TEMPLATE, "priority"
    faults = {
        controller_fails: 6,
        _fault("controller_is_slow", _dawdle): 6,
        _fault("controller_garbles", _garble): 6,
        _fault("controller_loses_replies", _lose_the_reply, ["POST"]): 6,
        _fault("kill_at_a_reset", _kill, ["POST"]): 6,
    }

    def reset(self):
        self.wrongs, self.cuts, self.tainted = [], Counter(), Counter()
        self.has_jumped = False

    async def setup(self):
        self.dead, self.cut_off, self.in_hand, self.is_calm = set(), set(), set(), False
        self.fleet = nodes.Fleet(self.kube)
        self.stack = AsyncExitStack()
        self.controller = await self.stack.enter_async_context(
            machines.management_controller(NAMES)
        )
        self.controller.on_reset = self.on_reset
        await self.kube.within(self.arena.release.namespace).create(machines.SECRET)
        for name in NAMES:
            await self.kube.create(machines.machine(name, self.controller.url))
        for name in ROLES:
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
        elif name in self.in_hand:
            self.wrongs.append(f"{name}, that a person had switched off, was switched on")
        else:
            with suppress(*OUTAGES):
                self.switched_on(await self.kube.get(nodes.NODE, name))
            self.dead.discard(name)

    def fault(self, name):
        super().fault(name)
        self.has_jumped |= "jump_the_wall_clock" in name

    @recorded
    def lost_power(self, name, was_dead):
        self.cuts[name] += 1
        if not was_dead:
            self.wrongs.append(f"the healthy machine {name} lost power")

    @recorded
    def switched_on(self, node):
        if OUT_OF_SERVICE in str(nodes.taints_of(node)):
            self.wrongs.append(f"{node['metadata']['name']} was switched on while out of service")

    @asynccontextmanager
    async def calm(self):
        """All repairs have ended, and no member dies by chance. Gives the members."""
        self.is_calm = True
        await self.arena.converged(60)
        members = await until(self.both_members)
        yield self.rng.sample(members, 2)
        self.is_calm = False

    async def both_members(self):
        members = [name for role in ROLES for name in await self.fleet.members(role)]
        return len(members) == 2 and members

    @asynccontextmanager
    async def while_off(self, name):
        """That member dies, and a Pod that does not go keeps its machine off."""
        await machines.run_slow_pod(self.fleet, name)
        self.dead.add(name)
        await self.until_step(name, "PoweredOff")
        yield
        await self.kube.delete("v1/Pod", gracePeriodSeconds=0)

    async def until_step(self, name, step):
        await self.fleet.until_node(name, lambda it: nodes.labels_of(it).get(REPAIR) == step)

    def revive(self, name):
        self.dead.discard(name)
        self.controller.power[name] = "On"

    async def churn(self):
        fleet = await self.kubelets_report()
        members = [it["metadata"]["name"] for it in fleet if nodes.MEMBER in nodes.labels_of(it)]
        if len(members) == 2 and len(self.dead) < 2 and not self.is_calm:
            self.dead.add(self.rng.choice(members))

    async def kubelets_report(self):
        fleet = await self.kube.list(nodes.NODE, f"{nodes.OURS}=true")
        for node in fleet:
            name = node["metadata"]["name"]
            wanted = machines.DOWN if name in self.dead | self.cut_off else machines.READY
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
        """Only a clock that jumps past the time limits may end a repair in quarantine."""
        require(not self.wrongs, self.wrongs)
        for node in await self.kubelets_report():
            name, step = node["metadata"]["name"], nodes.labels_of(node).get(REPAIR)
            if step == "Quarantined":
                note = machines.repair_of(node)["note"]
                is_excused = self.has_jumped and _OUT_OF_TIME.search(note)
                require(is_excused, f"{name} was quarantined with no cause: {note}")
                self.revive(name)
                if await self.kube.absent(nodes.POWER_CYCLE, name):
                    await nodes.watchbill(self.arena.release.plane, "return", name)
            assert not step, f"{name} is stranded in {step}"
            assert nodes.labels_of(node).keys() & {nodes.MEMBER, nodes.SPARE}
        assert (self.dead, set(self.controller.power.values())) == (set(), {"On"})
        assert not await self.kube.list(nodes.POWER_CYCLE)
        self.has_jumped = False
