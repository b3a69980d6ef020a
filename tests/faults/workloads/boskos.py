"""Boskos' clients and a janitor share three boards. Exclusion is judged by what they were told."""

import asyncio
import time
from contextlib import suppress
from itertools import count

from localkube.processes import free_port
from tests.faults.arena import require
from tests.faults.history import recorded
from tests.faults.workloads.workload import Workload
from tests.harness import OUTAGES, until
from tests.lease import objects as lease
from tests.lease.boskos import VALUES, caller, token_of
from tests.lease.objects import LEASE
from watchbill_lease_boskos.records import HOLD_STATE, OWNER

BOARDS = ("left", "middle", "right")
CLIENTS = ("a", "b", "c", "janitor")
EXPIRE, PATIENCE = 3, 2


async def clients_hang_up(arena, leader, standby):
    return await arena.workload.misbehaving("hang up")


async def clients_call_twice(arena, leader, standby):
    return await arena.workload.misbehaving("call twice")


async def a_stranger_releases(arena, leader, standby):
    workload = arena.workload
    async with workload.pause:
        for name in workload.holders:
            status, _ = await workload.call("release", name=name, owner="stranger", dest="free")
            require(status != 200, f"a stranger has released {name}")
        return bool(workload.holders)


async def a_client_dies(arena, leader, standby):
    """The reaper ends its hold, and none that is being kept alive."""
    workload = arena.workload
    async with workload.pause:
        busy = [name for name, owner in workload.holders.items() if state_of(owner) == "busy"]
        if not busy:
            return False
        workload.let_go(dead := arena.rng.choice(busy))
        await asyncio.sleep(EXPIRE + 0.1)
        renewed = time.monotonic()
        await workload.renew_all()
        states = {"state": "busy", "dest": "dirty"}
        status, ended = await workload.call("reset", type="board", expire=f"{EXPIRE}s", **states)
        require(status == 200 and dead in ended, f"the reaper left {dead}: {ended}")
        for name in ended.keys() & workload.holders.keys():
            require(time.monotonic() - renewed > EXPIRE, f"the reaper took {name}, which was alive")
            workload.let_go(name)
    return True


def state_of(owner):
    return "cleaning" if owner.startswith("janitor") else "busy"


class Boskos(Workload):
    service, values = "lease", VALUES
    alone = True  # the other workloads of this service install the same CRDs
    group = "vspherecapacitymanager.splat.io"
    spoilable = LEASE, "memory"
    faults = {clients_hang_up: 8, clients_call_twice: 8, a_stranger_releases: 3, a_client_dies: 4}

    def reset(self):
        self.holders, self.dirty, self.wrongs = {}, set(), []
        self.ports, self.grants = {}, 0

    @recorded
    def was_given(self, name, owner):
        if name in self.holders:
            self.wrongs.append(f"{name} was given to {owner} while {self.holders[name]} held it")
        if name in self.dirty and state_of(owner) == "busy":
            self.wrongs.append(f"{name} was given to {owner} while it was dirty")
        self.holders[name] = owner
        self.grants += 1

    @recorded
    def let_go(self, name):
        del self.holders[name]
        self.dirty.discard(name)

    @recorded
    def was_left_dirty(self, name):
        self.dirty.add(name)

    async def setup(self):
        self.numbers, self.pause = count(), asyncio.Lock()
        self.owners = {client: f"{client}-{next(self.numbers)}" for client in CLIENTS}
        self.manner, self.misbehaved = "", False
        self.token = await token_of(self.kube, "runner", "create", "delete")
        await lease.Lab(self.kube).add(*(lease.resource(name, "board") for name in BOARDS))

    def flags(self, folder):
        self.ports[folder] = free_port()
        return [*super().flags(folder), f"--boskos-bind-address=127.0.0.1:{self.ports[folder]}"]

    def is_decisive(self, request):
        return b"watchbill.dev/grant" in request.body

    def sample(self, name):
        return lease.lease(name, network_type="disconnected")

    def is_served(self, obj):
        return bool(lease.phase(obj))

    async def call(self, path, **params):
        """Through either replica, as a Service would send it."""
        port = self.ports[self.rng.choice(self.arena.replicas).service.folder]
        async with asyncio.timeout(10):
            return await caller(f"http://127.0.0.1:{port}", self.token)(path, **params)

    async def misbehaving(self, manner):
        self.manner, self.misbehaved = manner, False
        await asyncio.sleep(2)
        self.manner = ""
        return self.misbehaved

    async def ask(self, path, **params):
        """The bodies of the calls that have succeeded, made in the present manner."""
        times = 2 if self.manner == "call twice" else 1
        patience = self.rng.uniform(0, 0.03) if self.manner == "hang up" else PATIENCE
        calls = (asyncio.wait_for(self.call(path, **params), patience) for _ in range(times))
        replies = await asyncio.gather(*calls, return_exceptions=True)
        self.misbehaved |= times == 2 or isinstance(replies[0], TimeoutError)
        return [it[1] for it in replies if not isinstance(it, OUTAGES) and it[0] == 200]

    async def churn(self):
        async with self.pause:
            await asyncio.gather(*map(self.step, self.rng.sample(CLIENTS, 2)))

    async def step(self, client):
        owner, is_janitor = self.owners[client], client == "janitor"
        held = (name for name, it in self.holders.items() if it.startswith(f"{client}-"))
        if name := next(held, None):
            owner = self.holders[name]
            self.let_go(name)
            # A release that arrives late must not meet a new hold of the same owner.
            self.owners[client] = f"{client}-{next(self.numbers)}"
            dest = "free" if is_janitor else self.rng.choice(["free", "dirty"])
            if await self.ask("release", name=name, owner=owner, dest=dest) and dest == "dirty":
                self.was_left_dirty(name)
            return
        states = {"state": "dirty" if is_janitor else "free", "dest": state_of(owner)}
        queued = {"request_id": owner} if client == "a" else {}
        for given in await self.ask("acquire", type="board", owner=owner, **states, **queued):
            self.was_given(given["name"], owner)

    async def renew_all(self):
        for name, owner in list(self.holders.items()):
            reply = await self.call("update", name=name, owner=owner, state=state_of(owner))
            assert reply[0] == 200, f"{owner} has lost {name}: {reply}"

    def watchers(self):
        return [self.follow(LEASE, self.check)]

    def check(self, leases, old, new):
        require(not self.wrongs, self.wrongs)

    async def check_converged(self):
        """A call that got no answer may have left a hold, which its owner can release."""
        require(not self.wrongs, self.wrongs)
        await self.renew_all()
        for obj in await self.kube.list(LEASE):
            assert lease.phase(obj) and "deletionTimestamp" not in obj["metadata"]
            notes = obj["metadata"].get("annotations", {})
            for name in lease.held(obj) if HOLD_STATE in notes else ():
                if self.holders.get(name) != notes[OWNER]:
                    await self.call("release", name=name, owner=notes[OWNER], dest="dirty")
                    raise AssertionError(f"{name} is held by a call that got no answer")

    async def check_at_rest(self):
        """Boards are still being lent."""
        before = self.grants

        async def is_lent():
            with suppress(*OUTAGES):
                await self.churn()
            return self.grants > before

        await until(is_lent, 60)
        await self.arena.silent()
