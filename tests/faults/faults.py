"""The faults. Each begins when called and has ended when it returns.

One that has found nothing to hit returns False, and is not counted.
"""

import asyncio
import signal
from collections import defaultdict
from contextlib import suppress
from functools import partial

from aiohttp import web

from tests.faults import clock, crds
from tests.faults.arena import is_work
from tests.harness import until

_BINDING = "rbac.authorization.k8s.io/v1/ClusterRoleBinding"


async def _intercepting(replicas, intercept, seconds):
    for replica in replicas:
        replica.proxy.intercept = intercept
    await asyncio.sleep(seconds)
    for replica in replicas:
        replica.proxy.intercept = None


async def _briefly(event, seconds=3):
    with suppress(TimeoutError):  # the churn may happen to cause no write
        await asyncio.wait_for(event.wait(), seconds)


async def kill_at_a_write(arena, leader, standby):
    left, lands, killed = arena.rng.randrange(4), arena.rng.random() < 0.5, asyncio.Event()

    async def intercept(request, forward):
        nonlocal left
        left -= is_work(request)
        if left >= 0:
            return await forward()
        if lands and not killed.is_set():
            await forward()
        killed.set()
        return leader.proxy.drop()

    leader.proxy.intercept = intercept
    await _briefly(killed)
    leader.signal(signal.SIGKILL)
    leader.proxy.intercept = None


async def terminate(arena, leader, standby):
    leader.signal(signal.SIGTERM)
    await leader.service.process.wait()


async def freeze_past_the_lease(arena, leader, standby):
    leader.signal(signal.SIGSTOP)
    await until(arena.has_new_leader, 120)
    leader.signal(signal.SIGCONT)


async def hold_writes_through_a_takeover(arena, leader, standby):
    """They are let go at the worst moment: just after the successor has decided."""
    held, decided, let_go = asyncio.Event(), asyncio.Event(), asyncio.Event()
    delay = arena.rng.choice([0.1, 0.5, 1.5])

    async def intercept(request, forward):
        if is_work(request) and arena.workload.is_decisive(request):
            held.set()
            await let_go.wait()
        return await forward()

    async def slowly(request, forward):
        if is_work(request):
            if arena.workload.is_decisive(request):
                decided.set()
            await asyncio.sleep(delay)  # so that the held writes may arrive first
        return await forward()

    leader.proxy.intercept, standby.proxy.intercept = intercept, slowly
    await _briefly(held)
    await asyncio.sleep(0.5)
    leader.signal(signal.SIGSTOP)
    with arena.slow_churn():  # else the objects of the held writes would be gone
        await until(lambda: decided.is_set() or arena.has_new_leader(), 120, longest_pause=0.02)
        await _briefly(decided, 0.5)
    let_go.set()
    leader.signal(signal.SIGCONT)
    await asyncio.sleep(delay)
    leader.proxy.intercept = standby.proxy.intercept = None
    return held.is_set()


async def take_over_with_a_stale_cache(arena, leader, standby):
    standby.proxy.silence_watches(arena.workload.group)
    await asyncio.sleep(1.5)
    await terminate(arena, leader, standby)
    await until(arena.has_new_leader, 120)
    await asyncio.sleep(0.5)
    standby.proxy.cut_watches()


async def partition_the_leader(arena, leader, standby):
    async def drop(request, forward):
        return leader.proxy.drop()

    leader.proxy.intercept = drop
    leader.proxy.silence_watches()
    await until(arena.has_new_leader, 120)
    leader.proxy.intercept = None
    leader.proxy.cut_watches()


async def jump_the_wall_clock(arena, leader, standby):
    clock.set_offset(arena.clock, arena.rng.choice([7200, -7200]))
    await asyncio.sleep(2.5)
    clock.set_offset(arena.clock, 0)


async def restart_the_control_plane(arena, leader, standby):
    async with arena.plane_down() as plane:
        await plane.restart(arena.rng.choice(["etcd", "kube-apiserver"]))


async def compact_past_the_watches(arena, leader, standby):
    """Only with its own cache gone too does the API server have to refuse an old version."""
    for replica in arena.replicas:
        replica.proxy.silence_watches()
    await asyncio.sleep(1)
    async with arena.plane_down() as plane:
        await plane.compact()
        await plane.restart("kube-apiserver")


async def expire_the_watches(arena, leader, standby):
    """The proxy refuses by itself. Asked for version 1, a young server replays all its events."""
    as_a_status = arena.rng.random() < 0.5

    async def gone(request, forward):
        if not request.is_watch:
            return await forward()
        refusal = leader.proxy.failure(410, "Expired")
        if as_a_status:
            return refusal
        return web.Response(text=f'{{"type":"ERROR","object":{refusal.text}}}\n')

    leader.proxy.intercept = gone
    leader.proxy.cut_watches()
    await _intercepting([leader], gone, 1.5)


async def silence_the_watches(arena, leader, standby):
    leader.proxy.silence_watches()  # for good: the service has to notice
    await asyncio.sleep(0.5)


async def lag_the_watches(arena, leader, standby):
    leader.proxy.delay_watches(arena.rng.uniform(0.5, 2))
    await asyncio.sleep(2.5)
    leader.proxy.delay_watches(0)


def _sometimes(name, answer):
    async def fault(arena, leader, standby):
        hits = []

        async def intercept(request, forward):
            hits.append(hit := not request.is_watch and arena.rng.random() < 0.5)
            return await (answer(leader.proxy, forward) if hit else forward())

        await _intercepting([leader], intercept, 1.5)
        return any(hits)

    fault.__name__ = name
    return fault


async def _throttle(proxy, forward):
    return proxy.failure(429, "TooManyRequests", retry_after=1)


async def _fail(proxy, forward):
    return proxy.failure(503)


answer_503 = _sometimes("answer_503", _fail)


async def _dawdle(proxy, forward):
    await asyncio.sleep(0.4)
    reply = await forward()
    await asyncio.sleep(0.4)
    return reply


async def _lose_the_reply(proxy, forward):
    await forward()
    return proxy.drop()


async def rotate_the_token(arena, leader, standby):
    kube, release, config = arena.workload.kube, arena.release, leader.service.folder / "config"
    path = await kube.path(
        "v1/ServiceAccount", release.namespace, "token", namespace=release.namespace
    )
    token = (await kube.request("POST", path, {"spec": {}}))["status"]["token"]
    release.plane.write_kubeconfig(config, token=token, server=leader.proxy.url)

    async def only_the_new_one(request, forward):
        known = request.headers.get("Authorization") == f"Bearer {token}"
        return await forward() if known else leader.proxy.failure(401, "Unauthorized")

    await _intercepting([leader], only_the_new_one, 1.5)


async def withdraw_rbac(arena, leader, standby):
    kube, name = arena.workload.kube, f"{arena.release.namespace}-{arena.release.namespace}"

    async def owns_up():
        for replica in arena.replicas:
            replica.proxy.cut_watches()  # rights are checked only when a watch begins
        return any([await replica.owns_up("forbidden") for replica in arena.replicas])

    async with arena.plane_lock:
        subjects = (await kube.get(_BINDING, name))["subjects"]
        await kube.patch(_BINDING, name, {"subjects": None})
        await arena.expect(owns_up, "no rights")
        await asyncio.sleep(1)
        await kube.patch(_BINDING, name, {"subjects": subjects})


async def start_while_lists_are_slow(arena, leader, standby):
    """The caches of the next leader fill one by one, in any order."""
    delays = defaultdict(lambda: arena.rng.choice([0, 1.5]))

    async def intercept(request, forward):
        if "limit" in request.query:
            await asyncio.sleep(delays[request.path])
        return await forward()

    old = [replica.service for replica in arena.replicas]
    for replica in (standby, leader):
        replica.proxy.intercept = intercept
        replica.signal(signal.SIGKILL if replica is standby else signal.SIGTERM)
    await until(lambda: any(it.leads and it.service not in old for it in arena.replicas), 120)
    await _intercepting(arena.replicas, intercept, 1)


async def store_what_our_types_reject(arena, leader, standby):
    """Half the time, a leader follows that has never seen the object in a readable state."""
    kube, (kind, field) = arena.workload.kube, arena.workload.spoilable
    async with arena.plane_lock:
        if not (objects := await kube.list(kind)):
            return False
        obj = arena.rng.choice(objects)
        spoil = partial(kube.patch, crds.lax(kind), obj["metadata"]["name"])
        await spoil({"spec": {field: ["?"]}})
        if arena.rng.random() < 0.5:
            await _replace(standby)
            await terminate(arena, leader, standby)
            await until(lambda: any(it.leads for it in arena.replicas), 120)
        await asyncio.sleep(1.5)
        await spoil({"spec": {field: obj["spec"].get(field)}})
    return True


async def _replace(replica):
    old = replica.service
    replica.signal(signal.SIGKILL)
    await until(lambda: replica.service is not old and replica.service.log, 120)


# With their weights. The rare ones are slow, or hit every service at once.
FAULTS = {
    kill_at_a_write: 6,
    terminate: 4,
    freeze_past_the_lease: 2,
    hold_writes_through_a_takeover: 4,
    take_over_with_a_stale_cache: 3,
    partition_the_leader: 2,
    jump_the_wall_clock: 3,
    restart_the_control_plane: 0.3,
    compact_past_the_watches: 0.15,
    expire_the_watches: 4,
    silence_the_watches: 1,
    lag_the_watches: 6,
    _sometimes("answer_429", _throttle): 8,
    answer_503: 8,
    _sometimes("answer_slowly", _dawdle): 8,
    _sometimes("lose_replies", _lose_the_reply): 12,
    rotate_the_token: 4,
    withdraw_rbac: 2,
    start_while_lists_are_slow: 2,
    store_what_our_types_reject: 2,
}


def doubled(fault, rng):
    """The fault, with another at the same time. The second does not need the proxies' hook."""
    second = rng.choice([jump_the_wall_clock, lag_the_watches, silence_the_watches])
    delay = rng.uniform(0, 1)

    async def later(*arguments):
        await asyncio.sleep(delay)
        await second(*arguments)

    async def both(*arguments):
        other = asyncio.create_task(later(*arguments))
        try:
            return await fault(*arguments)
        finally:
            await other

    both.__name__ = f"{fault.__name__}+{second.__name__}"
    return both
