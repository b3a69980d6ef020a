"""What each service costs with nothing to do, and how soon it starts and hands over."""

import asyncio
import os
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from benchmarks.report import main
from localkube.processes import output_of
from tests.harness import OUTAGES, install, until
from tests.storage.objects import FLAGS

IDLE_MIB = {"lease": 50, "nodes": 50, "storage": 50, "canary": 70, "monitoring": 70}
OWN_FLAGS = {
    "storage": [*FLAGS, "--receiver-bind-address=127.0.0.1:0"],
    "canary": ["--api-bind-address=127.0.0.1:0"],
}


async def ready(service):
    async def answers():
        with suppress(*OUTAGES):
            return (await service.fetch(service.probe_port, "/readyz"))[0] == 200

    await until(answers, longest_pause=0.02)


async def lifecycle(bench, name):
    bench.release = await install(bench.plane, name)
    flags = ["--leader-elect", *OWN_FLAGS.get(name, ())]
    starts, sizes, handovers = [], [], []
    for _ in range(bench.rounds):
        await asyncio.sleep(1)  # the last round's processes have just ended
        started = time.perf_counter()
        async with bench.serving(*flags, wait=False) as leader:
            await ready(leader)
            starts.append(time.perf_counter() - started)
            async with bench.serving(*flags) as standby:
                await asyncio.sleep(1)
                await leader.idle()
                sizes.append(leader.resident_mib())
                signalled = time.time()
                await leader.stop()
                line = await standby.until_logged("leading")
                handovers.append(datetime.fromisoformat(line["ts"]).timestamp() - signalled)
    bench.figure(f"{name}: process start to ready", "s", starts, 1)
    bench.figure(f"{name}: idle", "MiB", sizes, IDLE_MIB[name])
    bench.figure(f"{name}: hand-over on SIGTERM", "s", handovers, 1)


async def measure(bench):
    times = []
    for _ in range(bench.rounds * 2):
        started = time.perf_counter()
        await output_of([Path(sys.executable).with_name("watchbill"), "--help"], env=os.environ)
        times.append(time.perf_counter() - started)
    bench.figure("watchbill --help", "s", times, 0.2)
    await bench.cluster()
    for name in IDLE_MIB:
        await lifecycle(bench, name)


if __name__ == "__main__":
    main(measure)
