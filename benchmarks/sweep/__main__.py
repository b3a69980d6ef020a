"""Runs the sweep, and fails if anything cannot be run or grows faster than its input."""

import sys

from rich.console import Console
from rich.table import Table

from benchmarks.report import console, main
from benchmarks.sweep import commands, routes, views
from benchmarks.sweep.world import World

GROWTH = 10
MOST_GROWTH = 15
"""Sorting, and the processor's caches, make even plain work cost a little more than ten times."""
NOISE_SECONDS = 0.03

faults = []


async def timed(world):
    """The CPU seconds of each thing by its name, or why it could not be run."""
    async with world.served() as costs:
        costs |= await routes.timed(world)
        costs |= await views.timed(world)
        costs |= await commands.timed(world)
    return costs


def compare(small, large):
    table = Table("CPU, ms", "Small", "Large", "Growth", "", box=None)
    failed = {name: it for name, it in [*small.items(), *large.items()] if isinstance(it, str)}
    faults.extend(f"{name} could not be run: {why}" for name, why in failed.items())
    growths = {name: large[name] / small[name] for name in small if name not in failed}
    steep = [it for it in growths if growths[it] > MOST_GROWTH and large[it] > NOISE_SECONDS]
    faults.extend(f"{name} grows faster than its input" for name in steep)
    for name in sorted(growths, key=large.get):
        costs = (f"{1000 * it[name]:,.1f}" for it in (small, large))
        table.add_row(name, *costs, f"{growths[name]:.1f}x", "TOO STEEP" * (name in steep))
    Console(stderr=True, width=120, markup=False).print(table)
    return growths, steep


async def measure(bench):
    world, costs = await World.create(bench), []
    for size in (int(100 * bench.scale), int(100 * bench.scale) * GROWTH):
        console.log(f"growing to {size:,}")
        await world.grow(size)
        costs.append(await timed(world))
    growths, steep = compare(*costs)
    bench.figure("Commands, routes and views that were timed", "", len(growths))
    bench.figure("Those that grow faster than their input", "", len(steep), 0)


if __name__ == "__main__":
    main(measure)
    sys.exit("\n".join(faults) or None)
