"""Injects seeded faults into every service side by side, and fails at the first violation."""

import argparse
import asyncio
import logging
import random
import re
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from k8score.errors import first_cause
from localkube import control_plane
from tests import harness
from tests.faults.admission import ADMISSION_FAULTS
from tests.faults.arena import Arena, SharedPlane, Violation, require
from tests.faults.faults import FAULTS, doubled
from tests.faults.history import check_again
from tests.faults.injection import inject
from tests.faults.mutations import MUTATIONS
from tests.faults.soak import FORGET_SOONER, soak
from tests.faults.workloads import WORKLOADS

_TRIES_OF_A_PROOF = 60


async def run(options, folder, services, work, prelude="", settings=()):
    async with control_plane(folder / "plane") as plane, harness.admin(plane) as admin:
        arenas, shared = [], SharedPlane()
        for service in services:
            rng = random.Random(f"{options.seed} {service}")
            workload = WORKLOADS[service](await admin.new_namespace(service), rng)
            vars(workload).update(settings)
            release = await harness.install(plane, workload.service or service, workload.values)
            arenas.append(Arena(release, shared, workload, folder / service, rng, prelude))
        async with asyncio.TaskGroup() as tasks:
            for arena in arenas:
                tasks.create_task(work(arena))


async def side_by_side(options, runs):
    """Each of these functions starts a control plane, and `--planes` of them run at once."""

    async def take_turns():
        while runs:
            await runs.pop(0)()

    async with asyncio.TaskGroup() as tasks:
        for _ in range(options.planes):
            tasks.create_task(take_turns())


async def prove(options, folder):
    unproven = []

    async def prove_one(number, mutation):
        outcomes, found, started = [], "no violation", time.monotonic()
        work = partial(inject, faults=[mutation.fault] * _TRIES_OF_A_PROOF, outcomes=outcomes)
        changes = mutation.prelude, mutation.settings
        try:
            await run(options, folder / str(number), [mutation.workload], work, *changes)
        except* Violation as caught:
            found = str(first_cause(caught))
        name = f"{mutation.workload} without {mutation.safeguard}"
        seconds = time.monotonic() - started
        print(f"Proof {number}, {name}, by fault {len(outcomes)} in {seconds:.0f} s: {found}")
        if not re.search(mutation.complaint, found):
            unproven.append(f"{name} did not give {mutation.complaint!r}")

    chosen = [it for it in enumerate(MUTATIONS) if it[1].workload in options.services]
    if options.share:
        part, parts = options.share
        chosen = chosen[part % parts :: parts]
    await side_by_side(options, [partial(prove_one, *it) for it in chosen])
    require(not unproven, "; ".join(unproven))
    print(f"Each of {len(chosen)} removals was noticed")


async def soak_all(options, folder):
    """The shards have a control plane of their own, since they use canary's CRDs."""
    work = partial(soak, minutes=options.soak, grown=(grown := []))
    together = [name for name in options.services if not WORKLOADS[name].alone]
    sharded = [name for name in options.services if WORKLOADS[name].sharded]
    async with asyncio.TaskGroup() as tasks:
        for services in filter(None, (together, sharded)):
            tasks.create_task(run(options, folder / services[0], services, work, FORGET_SOONER))
    require(not grown, "; ".join(grown))
    print("Nothing grew")


async def inject_all(options, folder):
    rng, outcomes, runs = random.Random(options.seed), [], []
    alone = [name for name in options.services if WORKLOADS[name].alone]
    others = [name for name in options.services if name not in alone]
    share = options.faults // len(options.services)
    turns = [(others, options.faults - share * len(alone))] if others else []
    for services, count in turns + [([name], share) for name in alone]:
        own = {} if services is others else WORKLOADS[services[0]].faults
        weights = own | ADMISSION_FAULTS | FAULTS
        faults = [*weights, *rng.choices(list(weights), weights.values(), k=count)][:count]
        rng.shuffle(faults)
        if options.faults >= 100:
            faults = [
                doubled(it, rng) if it in FAULTS and rng.random() < 0.1 else it for it in faults
            ]
        if faults:
            work = partial(
                inject,
                faults=faults,
                outcomes=outcomes,
                each_write=options.faults >= 100,
                intervene=True,
            )
            runs.append(partial(run, options, folder / services[0], services, work))
    await side_by_side(options, runs)
    real = [it for it in outcomes if it.took_effect]
    shares = ", ".join(f"{name} {n}" for name, n in Counter(it.service for it in real).items())
    slowest = max(outcomes, key=lambda it: it.seconds)
    print(f"{len(real)} faults ({shares}), no violation")
    print(f"{len(outcomes) - len(real)} more took no effect")
    print(f"Slowest to settle: {slowest.fault} on {slowest.service}: {slowest.seconds:.1f} s")


def check_histories(folder):
    if not (paths := sorted(folder.glob("**/history.jsonl.gz"))):
        return f"there is no history under {folder}; make one with --dir"
    for path in paths:
        print(f"{path}: {check_again(path, WORKLOADS)} entries, no violation")
    return 0


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=1, help="fixes the choices, though not the timing")
parser.add_argument(
    "--faults",
    type=int,
    default=1000,
    help="from 100 on, there are kills at each write too, and two faults at once",
)
parser.add_argument("--services", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
parser.add_argument(
    "--soak", type=float, metavar="MINUTES", help="only churn, and expect flat usage"
)
parser.add_argument(
    "--prove", action="store_true", help="remove each safeguard, and expect a violation"
)
parser.add_argument(
    "--share",
    type=int,
    nargs=2,
    metavar=("TURN", "TURNS"),
    help="make only the proofs of this turn, where so many turns in a row make them all",
)
parser.add_argument("--planes", type=int, default=2, help="how many control planes run at once")
parser.add_argument("--dir", type=Path, help="keep the logs and the histories here")
parser.add_argument(
    "--check", type=Path, metavar="DIR", help="check the invariants again, from a run's histories"
)
arguments = parser.parse_args()
sys.stdout.reconfigure(line_buffering=True)
logging.disable(logging.ERROR)  # the proxies' cut connections are the point
if arguments.check:
    sys.exit(check_histories(arguments.check))
with tempfile.TemporaryDirectory() as temporary:
    main = prove if arguments.prove else soak_all if arguments.soak else inject_all
    asyncio.run(main(arguments, arguments.dir or Path(temporary)))
