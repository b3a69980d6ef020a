"""The scheduler in the test's own process, for what a cluster cannot easily be made to do."""

import asyncio
import gc
import time
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

import k8score
from checkstore.writer import Writer
from k8score.credentials import credentials_from
from probing.probe.context import Runtime
from probing.probe.lookups import Lookups
from probing.probe.policy import Policy
from probing.probe.results import Identity
from probing.running import runner
from tests.canary.bench import ALLOWED, canary, cel, no_cluster
from tests.canary.objects import from_secret, http
from tests.canary.sites import never
from tests.harness import until
from watchbill_canary import databases
from watchbill_runner.api import CanaryStatus
from watchbill_runner.decisions.check_state import CanaryState, CheckState, Listener
from watchbill_runner.decisions.last_hour import LastHour
from watchbill_runner.decisions.state import States
from watchbill_runner.recording.recorder import Recorder
from watchbill_runner.recording.restore import Restorer
from watchbill_runner.scheduling import status_queue
from watchbill_runner.scheduling.entry import Entry
from watchbill_runner.scheduling.scheduler import Scheduler

pytestmark = pytest.mark.asyncio(loop_scope="session")


@asynccontextmanager
async def scheduling(evaluator, connect=no_cluster, writer=None):
    """Gives the scheduler, and the list of the results that it records."""
    policy, results = Policy(allowed=ALLOWED), []
    listener = Listener()
    listener.recorded = lambda *all_: results.append(all_[-1])
    states = States(policy, [Recorder(writer) if writer else listener])
    restore = Restorer(writer, states) if writer else None
    async with Lookups(connect, policy) as lookups, asyncio.TaskGroup() as tasks:
        scheduler = Scheduler(Runtime(policy, evaluator, lookups), states, restore)
        running = tasks.create_task(scheduler.run())
        await scheduler.started.wait()
        yield scheduler, results
        running.cancel()


async def test_the_same_canary_again_neither_runs_nor_resets_the_timer(evaluator, site):
    spec = {"schedule": "@every 1h", "http": [http(site)]}
    async with scheduling(evaluator) as (scheduler, results):
        entry = scheduler.follow(canary(spec))
        await until(lambda: results and entry.asleep is not None)
        task, timer = entry.task, entry.asleep
        for metadata in ({}, {"resourceVersion": "2"}, {"labels": {"a": "b"}}):
            scheduler.follow(canary(spec, **metadata))
        await asyncio.sleep(0)
        assert (entry.task, entry.asleep, timer.done(), len(results)) == (task, timer, False, 1)


async def test_webhooks_are_found_under_their_present_names_only(evaluator):
    async with scheduling(evaluator) as (scheduler, _):
        entry = scheduler.follow(canary({"webhook": {"name": "old"}}))
        scheduler.follow(canary({"webhook": {"name": "new"}}))
        assert scheduler.hooked == {"new": {entry}}
        await scheduler.stop(entry.canary.metadata.uid)
        assert scheduler.hooked == {}


async def test_many_runs_beside_a_hanging_one_leave_no_descriptor(evaluator, site):
    site.routes["/hang"] = never
    checks = {"http": [http(site)], "tcp": [{"name": "t", "endpoint": f"127.0.0.1:{site.port}"}]}

    def descriptors():
        return len(list(Path("/dev/fd").iterdir()))

    before = descriptors()
    async with scheduling(evaluator) as (scheduler, results):
        scheduler.follow(canary({"interval": 1, "http": [http(site, "/hang")]}))
        for number in range(100):
            scheduler.follow(canary({"interval": 3600, **checks}, uid=str(number)))
        await until(lambda: len(results) == 200 and site.hits("/hang"))
    assert all(result.passed for result in results)
    assert site.hits("/hang") == 1
    await until(lambda: descriptors() <= before)


async def test_our_own_fault_makes_one_canary_unknown_and_spares_the_rest(
    evaluator, site, monkeypatch
):
    real = runner.run
    monkeypatch.setattr(
        runner, "run", lambda r, c, s: real(r, c, s) if c.metadata.uid == "u" else None
    )
    spec = {"interval": 3600, "http": [http(site)]}
    async with scheduling(evaluator) as (scheduler, results):
        entries = [scheduler.follow(canary(spec, uid=uid)) for uid in ("unlucky", "u")]
        await until(lambda: all(entry.status for entry in entries))
    assert [entry.status.state for entry in entries] == ["unknown", "passing"]
    assert entries[0].status.error_message.startswith("internal error")
    assert [result.internal for result in results if not result.passed] == [True]


async def test_a_throttled_lookup_drops_fifty_results_and_then_speaks(evaluator, site):
    site.routes["/api/v1/namespaces/default/secrets/s"] = 429
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": site.url}}],
    }
    checks = [http(site, f"/{n}", password=from_secret("s", "k")) for n in range(51)]
    credentials = credentials_from(config)
    async with scheduling(evaluator, lambda: k8score.client.connect(credentials)) as (
        scheduler,
        results,
    ):
        scheduler.follow(canary({"interval": 3600, "http": checks}))
        [result] = await until(lambda: results)
    assert (result.check.name, result.invalid) == ("/50", True)


async def test_deleted_canaries_leave_no_entry_behind(evaluator, site, db):
    def entries():
        gc.collect()
        kinds = (Entry, CanaryState, CheckState, Identity)
        return sum(type(each) in kinds for each in gc.get_objects()), evaluator._paces.currsize

    def spec(name):
        metric = {"name": f"gauge_{name}", "type": "gauge", "value": "1"}
        check = http(site, f"/{name}", test=cel("code + 1 == 201"), metrics=[metric])
        return {"interval": 3600, "http": [check]}

    writer = Writer(store := databases.at(db))
    async with scheduling(evaluator, writer=writer) as (scheduler, _):
        before = entries()
        for edit in "ab":
            for uid in "0123456789":
                scheduler.follow(canary(spec(edit + uid), uid=uid))
            await until(lambda: all(entry.state.checks for entry in scheduler.entries.values()))
        assert before[1] < entries()[1] <= before[1] + 20
        for uid in "0123456789":
            await scheduler.discard(uid)
        await writer.flush(everything=True)
        await until(lambda: all(now <= then for now, then in zip(entries(), before, strict=True)))
        assert not scheduler._states._names._types
    await store.close()


def stored(name, **fields):
    return Entry(CanaryState(canary({}, name=name, resourceVersion="1")), [], **fields)


def written(queue):
    return [queue.to_write.get_nowait().name for _ in range(queue.to_write.qsize())]


async def test_news_goes_out_at_once_and_refreshes_take_turns(monkeypatch):
    monkeypatch.setattr(status_queue, "REFRESH_SECONDS", 0)
    monkeypatch.setattr(status_queue, "REFRESHES_AT_ONCE", 2)
    queue, entries = status_queue.StatusQueue(()), {name: stored(name) for name in "abcde"}
    for entry in (*entries.values(), entries["a"]):
        queue.publish(entry)
    entries["d"].state.changed = True
    queue.publish(entries["d"])
    queue.withdraw(entries["b"])
    assert written(queue) == ["d"]
    queue.refresh_some()
    assert written(queue) == ["a", "c"]
    queue.publish(entries["a"])
    queue.refresh_some()
    assert written(queue) == ["e", "a"]


async def test_a_failure_is_refreshed_however_many_passes_wait(monkeypatch):
    monkeypatch.setattr(status_queue, "REFRESHES_AT_ONCE", 1)
    queue = status_queue.StatusQueue(())
    for name, verdict in {"a": "Passed", "b": "Passed", "c": "Failed"}.items():
        queue.publish(stored(name, status=CanaryStatus(status=verdict)))
    queue.refresh_some()
    assert written(queue) == ["c", "a"]


@pytest.mark.parametrize("count", [10, 7000, 100_000])
async def test_a_status_outlasts_its_wait_in_the_queue_however_long(count):
    queue, entry = status_queue.StatusQueue(range(count)), stored("a")
    queue.publish(entry, force=True)
    rewritten = time.time() + status_queue.REFRESH_SECONDS + count / 50
    assert rewritten < entry.status.valid_until.timestamp() < rewritten + 2 * max(60, count / 50)


async def test_a_check_behind_a_hanging_one_becomes_unknown(evaluator, site):
    async with scheduling(evaluator) as (scheduler, results):
        entry = scheduler.follow(canary({"interval": 1, "http": [http(site), http(site, "/b")]}))
        await until(lambda: entry.status)
        assert entry.status.state == "passing"
        site.routes["/"], hits = never, site.hits("/")
        await until(lambda: site.hits("/") > hits)
        later = time.time() + 35
        with patch("time.time", lambda: later):
            scheduler.review(later)
    assert (entry.status.state, entry.status.status) == ("unknown", "")
    assert "has no current result" in entry.status.error_message
    assert all(result.passed for result in results)


async def test_a_status_without_news_is_refreshed(evaluator, site, monkeypatch):
    monkeypatch.setattr(status_queue, "REFRESH_SECONDS", 0)
    async with scheduling(evaluator) as (scheduler, _):
        entry = scheduler.follow(canary({"interval": 1, "http": [http(site)]}))
        await until(lambda: entry.status and not entry.status.uptime1h.startswith("1/1"))


async def test_uptime_and_latency_cover_the_last_hour():
    hour = LastHour()
    hour.add(0, False, 9000)
    for number in range(1, 101):
        hour.add(100 + number, number % 10 != 0, number)
    assert hour.summary(3000) == (90, 101, 96)
    assert hour.summary(3650) == (90, 100, 95)
    assert hour.summary(9000) == (0, 0, 0)
