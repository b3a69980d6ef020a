"""Runs the real scheduler with no cluster, to say what a load would wait for and use."""

import heapq
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from k8score import Error, ObjectMeta
from watchbill_lease.api import NETWORK_FINALIZER, POOL_FINALIZER, Lease, Network, NetworkSpec, Pool
from watchbill_lease.api.resource import FREE, RESOURCE_FINALIZER, Resource
from watchbill_lease.api.share import Share
from watchbill_lease.planning.workloads import Arrival
from watchbill_lease.scheduler.accounts import Amounts, amounts_of
from watchbill_lease.scheduler.annotations import Options
from watchbill_lease.scheduler.inventory import Inventory, port_group_path
from watchbill_lease.scheduler.queue import FRONT, never_within
from watchbill_lease.scheduler.resources import pick
from watchbill_lease.scheduler.state import NamespaceState
from watchbill_lease.scheduler.withheld import Clock

RESOURCES = ("vCPUs", "memory", "networks", "Resources")
_SAMPLES = 1000

Described = Pool | Network | Share | Resource
_CAPACITY = re.compile(r"(.+)=([0-9]{1,9}),([0-9]{1,9})")


class Step(NamedTuple):
    """Times are seconds from the start."""

    now: float
    until: float
    """The state stays as it is until then. The last step has infinity."""
    granted: list[str]


class _End(NamedTuple):
    at: float
    holder: str
    at_the_latest: float


def run_forward(
    state: NamespaceState,
    arrivals: Iterable[tuple[float, Lease]],
    time_left: Callable[[str], float],
    slack: float = 0,
) -> Iterator[Step]:
    """Changes `state`. `time_left` says how much longer a holder would stay, if its end allowed.

    A holder may overstay by the share `slack` of that time, to go in one step with others.
    """
    start, coming = state.clock, deque(arrivals)
    ends: list[_End] = []
    now, running = 0.0, set[str]()

    def begin(names: Iterable[str]) -> list[str]:
        begun = [it for it in names if it in state.holdings.grants and it not in running]
        for name in begun:
            ends_at = state.holdings.grants[name].ends_at
            latest = start.seconds_until(ends_at) if ends_at else math.inf
            end = min(now + time_left(name), latest)
            overstay = slack * (end - now) if now < end < math.inf else 0
            heapq.heappush(ends, _End(end, name, end + overstay))
        running.update(begun)
        return begun

    begin(state.holdings.grants)
    while now < math.inf:
        now, leaving = _take_leaving(ends, now)
        state.clock = start.after(now)
        for name in leaving:
            networks = state.holdings.grants[name].networks
            running.remove(name)
            state.observe(name, None)
            for network in networks if state.options.network_cooldown else ():
                state.set_cooldown(network, state.options.cooldown_from(state.clock.at))
        while coming and coming[0][0] <= now:
            lease = coming.popleft()[1]
            state.observe(lease.metadata.name, lease)
        granted = begin(dict.fromkeys(state.decide()))
        following = [it[0][0] for it in (ends, coming) if it]
        if state.queue.jobs and (due := state.next_decision()) is not None:
            following.append(now + max(due, 0.001))
        step = Step(now, max(min(following, default=math.inf), now), granted)
        yield step
        now = step.until


def _take_leaving(ends: list[_End], now: float) -> tuple[float, list[str]]:
    """Pops the holders that are due and those that they can wait for. Gives when all have gone."""
    leaving, limit = list[str](), math.inf
    while ends and (ends[0].at <= now or (leaving and ends[0].at <= limit)):
        end = heapq.heappop(ends)
        now, limit = max(now, end.at), min(limit, end.at_the_latest)
        leaving.append(end.holder)
    return now, leaving


class Sample(NamedTuple):
    seconds: float
    waiting: int
    used: tuple[float, ...]
    """The fraction of each of RESOURCES. The last is left out if there are none."""


class Outcome(NamedTuple):
    waits: dict[str, float]
    """In seconds, by the name of each lease that was served."""
    used: tuple[float, ...]
    """The mean fraction of each of RESOURCES, from the first arrival to the last release."""
    lacking: Counter[str]
    """At how many samples the oldest waiter lacked each thing."""
    samples: list[Sample]
    backfilled: int


def simulate(objects: Iterable[Described], load: Sequence[Arrival], options: Options) -> Outcome:
    state = NamespaceState(_inventory(list(objects)), options)
    start = load[0].at
    state.clock = Clock(at=start)
    asked = {it.lease.metadata.name: it for it in load}
    arrivals = [((it.at - start).total_seconds(), it.lease) for it in load]
    pause = max(at + it.seconds for (at, _), it in zip(arrivals, load, strict=True)) / _SAMPLES
    for name in list(state.resource_states):  # nobody cleans here
        state.set_resource_state(name, FREE)
    waits, lacking, samples = dict[str, float](), Counter[str](), list[Sample]()
    total = state.inventory.total[: None if state.inventory.resources else -1]
    spent, backfilled, end = Amounts(), 0, 0.0
    for step in run_forward(state, arrivals, lambda name: asked[name].seconds):
        end, grants = step.now, state.holdings.grants
        for name in step.granted:
            grant, (at, _, seconds) = grants[name], asked[name]
            waits[name] = step.now - (at - start).total_seconds()
            if grant.ends_at and grant.at:
                seconds = min(seconds, (grant.ends_at - grant.at).total_seconds())
            size = grant.vcpus * len(grant.pools), grant.memory * len(grant.pools)
            taken = (*size, len(grant.networks) - grant.shared, 1, len(grant.resources))
            spent = spent.plus(Amounts(*(it * seconds for it in taken)))
            backfilled += grant.backfilled
        if len(samples) * pause < step.until < math.inf:
            used, lacks = _fractions(amounts_of(list(grants.values())), total), _lacking(state)
            while pause and len(samples) * pause < step.until:
                samples.append(Sample(len(samples) * pause, len(state.queue.by_name), used))
                lacking.update(lacks)
                if len(samples) > 2 * _SAMPLES:  # an overload lasts far beyond the last arrival
                    samples, pause = samples[::2], 2 * pause
                    lacking = Counter({it: -(-count // 2) for it, count in lacking.items()})
    used = _fractions(spent, [it * (end or 1) for it in total])
    return Outcome(waits, used, lacking, samples, backfilled)


def _inventory(objects: list[Described]) -> Inventory:
    """As if the service had taken them on."""
    finalizers = (POOL_FINALIZER, NETWORK_FINALIZER, RESOURCE_FINALIZER)
    ours = [replace(it, metadata=replace(it.metadata, finalizers=finalizers)) for it in objects]
    return Inventory(
        [it for it in ours if isinstance(it, Pool)],
        [it for it in ours if isinstance(it, Network)],
        shares=[it for it in ours if isinstance(it, Share)],
        resources=[it for it in ours if isinstance(it, Resource)],
    )


def _fractions(amounts: Amounts, total: Sequence[float]) -> tuple[float, ...]:
    return tuple(amount / whole for amount, whole in zip(amounts.hardware, total, strict=False))


def _lacking(state: NamespaceState) -> list[str]:
    """What the first waiter that can ever be served lacks, on the Pool that lacks the least."""
    free, accounts = state.free(), state.accounts
    for job in sorted(equals[0] for equals in state.queue.by_request.values())[:FRONT]:
        if never_within(job, accounts) or not state.feasibility.fits(job.request):
            continue
        if accounts.exceeded(job.accounts, job.least):
            return ["a Share's limit"]
        if not pick(free, job.request.demands):
            return [RESOURCES[-1]]
        demand = max(job.request.demands, key=lambda it: (it.vcpus, it.networks))
        if not demand.needs_a_pool:
            return []
        shortages = [
            (
                free.vcpus(offer) < demand.vcpus,
                free.memory(offer) < demand.memory,
                len(free.vlans(demand, offer)) < demand.networks,
            )
            for offer in free.matches.offers(demand)
            if offer.vcpus >= demand.vcpus and offer.memory >= demand.memory
            if not free.closed(offer, demand.duration)
        ]
        if len(shortages) < demand.pools:
            return ["an open Pool"]
        nearest = sorted(shortages, key=sum)[demand.pools - 1]
        return [name for name, short in zip(RESOURCES, nearest, strict=False) if short]
    return []


def overlaid(objects: Iterable[Described], others: Iterable[Described]) -> list[Described]:
    """As after `kubectl apply` of the others."""
    return list({(type(it), it.metadata.name): it for it in (*objects, *others)}.values())


def with_more_vlans(objects: list[Described], count: int) -> list[Described]:
    """Single-tenant ones, which every Pool of their site lists."""
    names = [f"simulated-{number}" for number in range(count)]
    pools, networks = [it for it in objects if isinstance(it, Pool)], []
    for pod in sorted({it.spec.ibm_pool_spec.pod for it in pools}):
        for name in names:
            spec = NetworkSpec(
                port_group_name=name, vlan_id=name, datacenter_name=pod, pod_name=pod
            )
            networks.append(Network(metadata=ObjectMeta(name=f"{name} of {pod}"), spec=spec))
    return overlaid(objects, [*networks, *(_listing(it, names) for it in pools)])


def with_more_capacity(objects: list[Described], text: str) -> list[Described]:
    if not (match := _CAPACITY.fullmatch(text)):
        raise Error(f"expected POOL=VCPUS,GB, as in east=128,1024, and not {text}")
    for pool in objects:
        if isinstance(pool, Pool) and pool.metadata.name == match[1]:
            vcpus, memory = pool.spec.vcpus + int(match[2]), pool.spec.memory + int(match[3])
            spec = replace(pool.spec, vcpus=vcpus, memory=memory)
            return overlaid(objects, [replace(pool, spec=spec)])
    raise Error(f"the inventory has no Pool {match[1]}")


def _listing(pool: Pool, port_groups: list[str]) -> Pool:
    topology = pool.spec.topology
    paths = (port_group_path(topology.datacenter, it) for it in port_groups)
    topology = replace(topology, networks=(*topology.networks, *paths))
    return replace(pool, spec=replace(pool.spec, topology=topology))
