"""The faults. Each begins when called and has ended when it returns."""

import asyncio
import math
import signal
import time
from contextlib import suppress

from tests.faults.arena import Arena, is_work
from tests.harness import until

_BINDING = "rbac.authorization.k8s.io/v1/ClusterRoleBinding"


async def _intercepting(replicas, intercept, seconds):
    for replica in replicas:
        replica.proxy.intercept = intercept
    await asyncio.sleep(seconds)
    for replica in replicas:
        replica.proxy.intercept = None


async def _briefly(event):
    with suppress(TimeoutError):  # the churn may happen to cause no write
        await asyncio.wait_for(event.wait(), 3)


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
    await until(lambda: standby.leads, 120)
    leader.signal(signal.SIGCONT)


async def hold_writes_through_a_takeover(arena, leader, standby):
    held, let_go = asyncio.Event(), asyncio.Event()

    async def intercept(request, forward):
        if is_work(request) and arena.workload.is_decisive(request):
            held.set()
            await let_go.wait()
        return await forward()

    async def slowly(request, forward):
        if is_work(request) and arena.workload.is_decisive(request):
            await asyncio.sleep(0.3)  # long enough for the held writes to arrive first
        return await forward()

    leader.proxy.intercept, standby.proxy.intercept = intercept, slowly
    await _briefly(held)
    leader.signal(signal.SIGSTOP)
    await until(lambda: standby.leads, 120)
    await asyncio.sleep(arena.rng.uniform(0, 0.6))
    let_go.set()
    leader.signal(signal.SIGCONT)
    await asyncio.sleep(0.5)
    leader.proxy.intercept = standby.proxy.intercept = None


async def take_over_with_a_stale_cache(arena, leader, standby):
    standby.proxy.silence_watches(arena.workload.group)
    await asyncio.sleep(1.5)
    await terminate(arena, leader, standby)
    await until(lambda: standby.leads, 120)
    await asyncio.sleep(0.5)
    standby.proxy.cut_watches()


async def partition_the_leader(arena, leader, standby):
    async def drop(request, forward):
        return leader.proxy.drop()

    leader.proxy.intercept = drop
    leader.proxy.silence_watches()
    await until(lambda: standby.leads, 120)
    leader.proxy.intercept = None
    leader.proxy.cut_watches()


async def jump_the_wall_clock(arena, leader, standby):
    arena.clock.write_text(arena.rng.choice(["+2h", "-2h"]))
    await asyncio.sleep(2.5)
    arena.clock.write_text("+0")


async def restart_the_control_plane(arena, leader, standby):
    async with Arena.plane_lock:
        Arena.plane_back_at = math.inf
        await arena.release.plane.restart(arena.rng.choice(["etcd", "kube-apiserver"]))
        Arena.plane_back_at = time.monotonic()


async def expire_the_watches(arena, leader, standby):
    async def gone(request, forward):
        return leader.proxy.failure(410, "Expired") if request.is_watch else await forward()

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
        async def intercept(request, forward):
            hit = not request.is_watch and arena.rng.random() < 0.5
            return await (answer(leader.proxy, forward) if hit else forward())

        await _intercepting([leader], intercept, 1.5)

    fault.__name__ = name
    return fault


async def _throttle(proxy, forward):
    return proxy.failure(429, "TooManyRequests", retry_after=1)


async def _fail(proxy, forward):
    return proxy.failure(503)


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
    async with Arena.plane_lock:
        subjects = (await kube.get(_BINDING, name))["subjects"]
        await kube.patch(_BINDING, name, {"subjects": None})
        leader.proxy.cut_watches()
        await asyncio.sleep(1.5)
        await kube.patch(_BINDING, name, {"subjects": subjects})


async def start_before_the_crd(arena, leader, standby):
    async def not_served(request, forward):
        missing = request.path.startswith(f"/apis/{arena.workload.group}")
        return leader.proxy.failure(404, "NotFound") if missing else await forward()

    for replica in (standby, leader):
        replica.signal(signal.SIGKILL)
    await _intercepting(arena.replicas, not_served, 5)


# With their weights. The rare ones are slow, or hit every service at once.
FAULTS = {
    kill_at_a_write: 6,
    terminate: 4,
    freeze_past_the_lease: 2,
    hold_writes_through_a_takeover: 4,
    take_over_with_a_stale_cache: 3,
    partition_the_leader: 2,
    jump_the_wall_clock: 3,
    restart_the_control_plane: 0.4,
    expire_the_watches: 4,
    silence_the_watches: 1,
    lag_the_watches: 6,
    _sometimes("answer_429", _throttle): 8,
    _sometimes("answer_503", _fail): 8,
    _sometimes("answer_slowly", _dawdle): 8,
    _sometimes("lose_replies", _lose_the_reply): 12,
    rotate_the_token: 4,
    withdraw_rbac: 2,
    start_before_the_crd: 1,
}
