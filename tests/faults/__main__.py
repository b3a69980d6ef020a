"""Injects seeded faults into every service side by side, and fails at the first violation."""

import argparse
import asyncio
import logging
import random
import sys
import tempfile
from collections import Counter
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import k8score
from localkube import control_plane
from tests import harness
from tests.faults.arena import Arena, Violation
from tests.faults.faults import FAULTS
from tests.faults.workloads import WORKLOADS

# Each removes one safeguard from the lease service, and names the fault that must then be caught.
MUTATIONS = {
    "the fencing": (
        "import asyncio; k8score.fence = lambda *_: asyncio.sleep(0)",
        "hold_writes_through_a_takeover",
    ),
    "the preconditions": (
        "import k8score.client as c; send = c.Client.request\n"
        "def request(self, method, path, **o):\n"
        "    if method == 'PATCH' and 'splat.io' in path:\n"
        "        del o['body']['metadata']['resourceVersion']\n"
        "    return send(self, method, path, **o)\n"
        "c.Client.request = request",
        "hold_writes_through_a_takeover",
    ),
}


@asynccontextmanager
async def churning(workload):
    stop = asyncio.Event()

    async def churn():
        while not stop.is_set():
            with suppress(*harness.OUTAGES):
                await workload.churn()
            await asyncio.sleep(0.15)

    task = asyncio.create_task(churn())
    try:
        yield
    finally:
        stop.set()
        await task


async def inject(arena, faults, tally):
    workload = arena.workload
    async with arena.running():
        while faults:  # shared between the arenas, so that none stands idle
            fault = faults.pop()
            roles = await arena.roles()
            try:
                async with churning(workload):
                    with suppress(*harness.OUTAGES):
                        await fault(arena, *roles)
                    await asyncio.sleep(0.3)
                seconds = await arena.converged(30)
                if not faults or arena.rng.random() < 0.1:
                    await getattr(workload, "check_at_rest", arena.silent)()
            except Violation as error:
                raise Violation(f"{arena.release.service}, {fault.__name__}: {error}") from error
            tally.append((arena.release.service, fault.__name__, seconds))
            print(
                f"{len(tally):5} {tally[-1][0]:<11}{fault.__name__:<32}settled in {seconds:.1f} s"
            )


async def soak(arena, minutes):
    async def sample(service):
        _, text = await service.fetch(service.metrics_port, "/metrics")
        tasks, files = [
            await service.metric(name) for name in ("watchbill_tasks", "process_open_fds")
        ]
        series = sum(not line.startswith("#") for line in text.splitlines())
        memory = service.resident_mib()
        return f"{memory:.1f} MiB, {tasks:.0f} tasks, {files:.0f} descriptors, {series} series"

    async with arena.running(election=["--leader-elect"]), churning(arena.workload):
        leader, _ = await arena.roles()
        service = leader.service
        for quarter in range(1, 5):
            await asyncio.sleep(minutes * 15)
            leader.proxy.requests.clear()
            when = f"after {minutes * quarter / 4:g} min"
            print(f"{arena.release.service:<11}{when}: {await sample(service)}")


async def run(options, folder, services, work, prelude=""):
    async with control_plane(folder / "plane") as plane, harness.admin(plane) as admin:
        arenas = []
        for service in services:
            rng = random.Random(f"{options.seed} {service}")
            release = await harness.install(plane, service)
            workload = WORKLOADS[service](await admin.new_namespace(service), rng)
            await workload.setup()
            arenas.append(Arena(release, workload, folder / service, rng, prelude))
        async with asyncio.TaskGroup() as tasks:
            for arena in arenas:
                tasks.create_task(work(arena))


async def prove(options, folder):
    for number, (safeguard, (prelude, name)) in enumerate(MUTATIONS.items()):
        faults, tally = [fault for fault in FAULTS if fault.__name__ == name] * 40, []
        try:
            work = lambda arena: inject(arena, faults, tally)  # noqa: B023, E731
            await run(options, folder / str(number), ["lease"], work, prelude)
        except* Violation as caught:
            print(
                f"Without {safeguard}, fault {len(tally) + 1} shows: {k8score.first_cause(caught)}"
            )
        else:
            raise Violation(f"removing {safeguard} went unnoticed")


async def main(options, folder):
    if options.prove:
        return await prove(options, folder)
    if options.soak:
        return await run(options, folder, options.services, lambda arena: soak(arena, options.soak))
    rng, tally = random.Random(options.seed), []
    faults = [*FAULTS, *rng.choices(list(FAULTS), FAULTS.values(), k=options.faults)][
        : options.faults
    ]
    rng.shuffle(faults)
    await run(options, folder, options.services, lambda arena: inject(arena, faults, tally))
    by_service = ", ".join(f"{name} {n}" for name, n in Counter(row[0] for row in tally).items())
    slowest = max(seconds for *_, seconds in tally)
    print(
        f"{len(tally)} faults ({by_service}), no violation; the slowest settled in {slowest:.1f} s"
    )
    return None


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=1, help="fixes the choices, though not the timing")
parser.add_argument(
    "--faults", type=int, default=1000, help="in all; each kind comes at least once"
)
parser.add_argument("--services", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
parser.add_argument(
    "--soak", type=float, metavar="MINUTES", help="only churn, and sample the usage"
)
parser.add_argument(
    "--prove", action="store_true", help="remove each safeguard, and expect a violation"
)
parser.add_argument("--dir", type=Path, help="keep the logs here")
arguments = parser.parse_args()
sys.stdout.reconfigure(line_buffering=True)
logging.disable(logging.ERROR)  # the proxies' cut connections are the point
with tempfile.TemporaryDirectory() as temporary:
    asyncio.run(main(arguments, arguments.dir or Path(temporary)))
