"""What a service with nothing to do asks of the API server, counted over one long wait."""

import asyncio
from contextlib import AsyncExitStack

from benchmarks.processes import IDLE_MIB, OWN_FLAGS
from benchmarks.report import main
from tests.harness import install

# Each watch is renewed at least once in this time.
_SECONDS = 620


async def calls(service):
    """Reads, which are watches once the caches are full, and writes, which renew the election."""
    reads = await service.metric("rest_client_requests_total", method="GET")
    return reads, await service.metric("rest_client_requests_total") - reads


async def measure(bench):
    await bench.cluster()
    async with AsyncExitStack() as stack:
        services = {}
        for name in IDLE_MIB:
            bench.release = await install(bench.plane, name)
            serving = bench.serving("--leader-elect", *OWN_FLAGS.get(name, ()))
            services[name] = await stack.enter_async_context(serving)
        await asyncio.sleep(5)
        before = {name: await calls(service) for name, service in services.items()}
        await asyncio.sleep(_SECONDS)
        for name, service in services.items():
            counts = zip(("reads", "writes"), before[name], await calls(service), strict=True)
            for sort, earlier, later in counts:
                bench.figure(f"{name}: {sort} an hour", "", (later - earlier) * 3600 / _SECONDS)


if __name__ == "__main__":
    main(measure)
