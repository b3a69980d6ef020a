"""The work queue's timing, on a clock that jumps instead of waiting."""

import asyncio
import selectors

import pytest

from k8score.queue import WorkQueue


def in_virtual_time(test):
    class Jumping(selectors.SelectSelector):
        now = 0.0

        def select(self, timeout=None):
            assert timeout is not None, "nothing is left that could wake the test"
            self.now += timeout
            return []

    def run():
        selector = Jumping()
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: selector.now

        async def main():
            await test(WorkQueue("virtual"), loop.time)

        try:
            loop.run_until_complete(main())
        finally:
            loop.close()

    return run


async def drain(queue):
    keys = []
    try:
        while True:
            keys.append(await asyncio.wait_for(queue.get(), 3600))
            queue.done(keys[-1])
    except TimeoutError:
        return keys


@in_virtual_time
async def test_a_key_waits_once_and_runs_again_if_added_meanwhile(queue, now):
    for key in "aba":
        queue.add(key)
    assert await queue.get() == "a"
    queue.add("a")
    queue.add("a")
    assert await drain(queue) == ["b"]
    queue.done("a")
    assert await drain(queue) == ["a"]


@in_virtual_time
async def test_fresh_changes_go_before_the_backlog(queue, now):
    for key in "abc":
        queue.add(key, backlog=True)
    queue.add("d")
    queue.add("c")
    assert await drain(queue) == list("dcab")


@in_virtual_time
async def test_the_earliest_timer_wins(queue, now):
    for seconds in (30, 10, 20):
        queue.add_after("a", seconds)
    assert (await queue.get(), now()) == ("a", 10)
    queue.done("a")
    assert await drain(queue) == []


@in_virtual_time
async def test_failures_back_off_until_a_success_and_an_event_skips_the_wait(queue, now):
    async def wait_after_failure(*, event=False):
        failed = now()
        queue.retry("a")
        if event:
            queue.add("a")
        queue.done(await queue.get())
        return now() - failed

    waits = [await wait_after_failure() for _ in range(14)]
    assert waits == pytest.approx([min(0.005 * 2**n, 15) for n in range(14)])
    assert await wait_after_failure(event=True) == 0
    queue.forget("a")
    assert await wait_after_failure() == pytest.approx(0.005)
