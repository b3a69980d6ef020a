"""The lease service with a long queue: what a release costs among many holders and waiters."""

import asyncio

from benchmarks.lease import settled, site
from benchmarks.report import main
from tests.harness import until
from tests.lease.objects import lease, share
from watchbill_lease.api import Lease


async def long_queue(bench, pools, accounts=0):
    """Returns the CPU seconds for a release and the grant that follows it."""
    count, releases = pools * 20, 100
    async with site(bench) as here:
        await here.stock(pools, count, 20)
        if accounts:
            await here.kube.create(share(limits={"leases": 2 * count // accounts}))

        def create(prefix, number):
            team = accounts and f"t{number % accounts}"
            return here.create(Lease, lease(f"{prefix}{number}", team=team))

        async with bench.serving(f"--namespace={here.namespace}") as service:
            await settled(service)
            start = service.cpu_seconds() * 1000 / count
            bench.figure(
                f"Starting with {pools} Pools and {count} Networks, CPU for each", "ms", start
            )
            await here.timed([create("h", n) for n in range(count)])
            await asyncio.gather(*(create("w", n) for n in range(count)))
            await until(lambda: all_have_status(here), 1200)
            await service.idle()
            await until(lambda: has_stopped_writing(service), 600)  # the waiters' Events
            holders = [
                await here.client.get(Lease, (here.namespace, f"h{n}"))
                for n in range(min(releases, count))
            ]
            before = service.cpu_seconds()
            waits = [await here.timed([here.client.delete(holder)]) * 1000 for holder in holders]
            cpu = (service.cpu_seconds() - before) * 1000 / len(holders)
            memory = service.resident_mib()
    name = f"{pools} pools, {count} holders and waiters" + f", {accounts} accounts" * bool(accounts)
    bench.figure(f"{name}: release to next grant", "ms", waits, 100)
    bench.figure(f"{name}: CPU for both", "ms", cpu)
    bench.figure(f"{name}: memory", "MiB", memory)
    return cpu


async def unsuitable_waiters(bench, pools, waiters):
    """Each Pool has a VLAN of its own, and the waiters, all of different sizes, want two Pools."""
    releases = 10
    async with site(bench) as here:
        await here.stock(pools, pools, 20)
        async with bench.serving(f"--namespace={here.namespace}") as service:
            await service.idle()
            holders = [await here.create(Lease, lease(f"h{n}")) for n in range(releases)]
            sizes = [(1 + n, waiters - n) for n in range(waiters)]
            await asyncio.gather(
                *(here.create(Lease, lease(f"w{size[0]}", *size, pools=2)) for size in sizes)
            )
            await until(lambda: all_have_status(here), 1200)
            await until(lambda: has_stopped_writing(service), 600)
            cpu = []
            for holder in holders:
                before = service.cpu_seconds()
                await here.client.delete(holder)
                await asyncio.sleep(1.5)  # so that each release has a summary of its own
                cpu.append((service.cpu_seconds() - before) * 1000)
    bench.figure(f"{pools} pools, {waiters} waiters that none suit: CPU a release", "ms", cpu, 100)


async def all_have_status(here):
    await asyncio.sleep(1)
    return all(obj.status for obj in await here.client.list(Lease, here.namespace))


async def has_stopped_writing(service):
    before = await service.writes()
    await asyncio.sleep(2)
    return await service.writes() == before


async def measure(bench):
    await bench.cluster("lease")
    small = await long_queue(bench, max(round(10 * bench.scale), 1))
    large = await long_queue(bench, round(100 * bench.scale))
    bench.figure("CPU a grant, against a tenth of the size", "x", large / small, 2)
    await long_queue(bench, round(100 * bench.scale), accounts=100)
    await unsuitable_waiters(bench, round(1000 * bench.scale), round(400 * bench.scale))


if __name__ == "__main__":
    main(measure)
