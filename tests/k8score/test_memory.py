"""Short collections, in a process of their own since they change its collector."""

import subprocess
import sys

from k8score.memory import Growth

_PROGRAM = """
import asyncio, gc, weakref
from k8score import memory

memory._SLOW_SECONDS, memory._COLLECT_EVERY, memory._SETTLING_SECONDS = -1, 0, 0

class Cycle:
    def __init__(self):
        self.itself = self

async def turns():
    for _ in range(5):
        await asyncio.sleep(0)

async def main():
    task = asyncio.create_task(memory.collect_garbage())
    await turns()
    old = Cycle()
    gc.collect()
    print("visited:", any(it is old for it in gc.get_objects()))
    old, young = weakref.ref(old), weakref.ref(Cycle())
    await turns()
    print("left:", bool(old()), bool(young()))
    ballast = [[] for _ in range(200_000)]
    await turns()
    print("left after growth:", bool(old()))

asyncio.run(main())
"""


def test_survivors_are_visited_again_only_once_the_heap_has_grown():
    output = subprocess.check_output([sys.executable, "-c", _PROGRAM], text=True)
    assert output.splitlines() == ["visited: False", "left: True False", "left after growth: False"]


def test_growth_counts_from_the_lowest_level_since_the_heap_has_settled():
    growth = Growth(settled_at=10)
    readings = [(100, 0), (1000, 9), (1200, 11), (800, 12), (1000, 13), (1001, 14)]
    assert [growth.is_suspect(*it) for it in readings] == [False] * 5 + [True]
