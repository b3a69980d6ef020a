"""10,000 Canaries of one check each, on four shards that keep their history in PostgreSQL."""

import asyncio
import re
import time
from contextlib import AsyncExitStack

from benchmarks.canary import Fleet, delay, period_of, scrape, writes
from benchmarks.report import main
from tests import harness
from tests.canary import servers
from tests.harness import peak_mib, until

SHARDS = 4
VALUES = {"sharded": True, "replicaCount": SHARDS, "history": {"postgres": {"secretName": "db"}}}

_PAUSES = re.compile(rb'watchbill_garbage_collection_seconds_bucket{le="(.*)"} (.*)')


async def longest_pause(shard):
    """The bound of the first bucket that holds every collection since the start, in ms."""
    buckets = [it async for lines in scrape(shard) for it in _PAUSES.findall(lines)]
    return 1000 * next(float(bound) for bound, count in buckets if count == buckets[-1][1])


async def measure(bench):
    await bench.cluster()
    bench.release = await harness.install(bench.plane, "canary", VALUES)
    fleet, period = await Fleet.create(bench, int(10_000 * bench.scale), 1), period_of(bench)
    async with servers.postgres_at_a_url() as db, AsyncExitStack() as stack:
        flags = "--sharded", f"--db={db}", "--api-bind-address=0"
        started = time.monotonic()
        shards = await asyncio.gather(
            *(stack.enter_async_context(bench.serving(*flags)) for _ in range(SHARDS))
        )
        await until(lambda: len(fleet.arrivals) == fleet.checks, 3000)
        bench.figure(f"{fleet.name}: until each has run", "s", time.monotonic() - started)

        async def have_statuses():
            await asyncio.sleep(3 * bench.scale)  # each scrape is large
            return sum([await writes(shard) for shard in shards]) >= fleet.canaries

        await until(have_statuses, 3000)
        started, before = time.monotonic(), [shard.cpu_seconds() for shard in shards]
        await asyncio.sleep(period + 1)
        cpu = sum(shard.cpu_seconds() for shard in shards) - sum(before)
        assert all(shard.process.returncode is None for shard in shards), "a shard has exited"
        memory = [peak_mib(shard.process.pid) for shard in shards]
        pause = max([await longest_pause(shard) for shard in shards])
    visits = fleet.arrivals.values()
    missed = sum(times[-1] < started for times in visits)
    late = sum(delay(times, period) > 1 for times in visits)
    bench.figure(f"{fleet.name}: runs missed in a period", "%", 100 * missed / fleet.checks, 1)
    bench.figure(f"{fleet.name}: runs over a second late", "%", 100 * late / fleet.checks, 1)
    bench.figure(f"{fleet.name}: CPU of all shards for a check", "ms", cpu * 1000 / fleet.checks)
    bench.figure(f"{fleet.name}: peak memory of a shard", "MiB", memory)
    bench.figure(f"{fleet.name}: no garbage collection took more than", "ms", pause, 100)


if __name__ == "__main__":
    main(measure)
