"""The scheduler in the test's own process, for what a cluster cannot easily be made to do."""

import asyncio
import gc
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

import k8score
from tests.canary.bench import ALLOWED, canary, cel, no_cluster
from tests.canary.objects import from_secret, http
from tests.canary.sites import never
from tests.harness import until
from watchbill_canary.api import CanaryStatus
from watchbill_canary.decisions.state import CanaryState, CheckState, LastHour, Ledger
from watchbill_canary.history import database
from watchbill_canary.history.restore import Recall
from watchbill_canary.history.writer import Journal
from watchbill_canary.probe.context import Runtime
from watchbill_canary.probe.lookups import Lookups
from watchbill_canary.probe.policy import Policy
from watchbill_canary.probe.results import Identity
from watchbill_canary.running import runner
from watchbill_canary.scheduling import status_queue as statuses
from watchbill_canary.scheduling.entry import Job
from watchbill_canary.scheduling.scheduler import Scheduler

pytestmark = pytest.mark.asyncio(loop_scope="session")


@asynccontextmanager
async def scheduling(evaluator, connect=no_cluster, ledger=None):
    """Gives the scheduler, and the list of the results that it records."""
    policy, results = Policy(allowed=ALLOWED), []
    ledger = ledger or Ledger(policy, [lambda _, result: results.append(result)])
    async with Lookups(connect, policy) as lookups, asyncio.TaskGroup() as tasks:
        scheduler = Scheduler(Runtime(policy, evaluator, lookups), ledger)
        running = tasks.create_task(scheduler.run())
        await scheduler.started.wait()
        yield scheduler, results
        running.cancel()


async def test_the_same_canary_again_neither_runs_nor_resets_the_timer(evaluator, site):
    spec = {"schedule": "@every 1h", "http": [http(site)]}
    async with scheduling(evaluator) as (scheduler, results):
        job = scheduler.follow(canary(spec))
        await until(lambda: results and job.asleep is not None)
        task, timer = job.task, job.asleep
        for metadata in ({}, {"resourceVersion": "2"}, {"labels": {"a": "b"}}):
            scheduler.follow(canary(spec, **metadata))
        await asyncio.sleep(0)
        assert (job.task, job.asleep, timer.done(), len(results)) == (task, timer, False, 1)


async def test_webhooks_are_found_under_their_present_names_only(evaluator):
    async with scheduling(evaluator) as (scheduler, _):
        job = scheduler.follow(canary({"webhook": {"name": "old"}}))
        scheduler.follow(canary({"webhook": {"name": "new"}}))
        assert scheduler.hooked == {"new": {job}}
        await scheduler.stop(job.canary.metadata.uid)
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


async def test_our_own_fault_fails_one_canary_and_spares_the_rest(evaluator, site, monkeypatch):
    real = runner.run
    monkeypatch.setattr(
        runner, "run", lambda r, c, s: real(r, c, s) if c.metadata.uid == "u" else None
    )
    spec = {"interval": 3600, "http": [http(site)]}
    async with scheduling(evaluator) as (scheduler, results):
        jobs = [scheduler.follow(canary(spec, uid=uid)) for uid in ("unlucky", "u")]
        await until(lambda: all(job.status for job in jobs))
    assert [job.status.status for job in jobs] == ["Failed", "Passed"]
    assert [result.internal for result in results if not result.passed] == [True]


async def test_a_throttled_lookup_drops_fifty_results_and_then_speaks(evaluator, site):
    site.routes["/api/v1/namespaces/default/secrets/s"] = 429
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": site.url}}],
    }
    checks = [http(site, f"/{n}", password=from_secret("s", "k")) for n in range(51)]
    credentials = k8score.credentials_from(config)
    async with scheduling(evaluator, lambda: k8score.connect(credentials)) as (scheduler, results):
        scheduler.follow(canary({"interval": 3600, "http": checks}))
        [result] = await until(lambda: results)
    assert (result.check.name, result.invalid) == ("/50", True)


async def test_deleted_canaries_leave_no_entry_behind(evaluator, site, db):
    def entries():
        gc.collect()
        kinds = (Job, CanaryState, CheckState, Identity)
        return sum(type(each) in kinds for each in gc.get_objects()), evaluator._remembered

    def spec(name):
        metric = {"name": f"gauge_{name}", "type": "gauge", "value": "1"}
        check = http(site, f"/{name}", test=cel("code == 200"), metrics=[metric])
        return {"interval": 3600, "http": [check]}

    journal = Journal(store := database.at(db), ledger := Ledger(Policy()))
    async with scheduling(evaluator, ledger=ledger) as (scheduler, _):
        scheduler.recall, before = Recall(journal, ledger), entries()
        for edit in "ab":
            for uid in "0123456789":
                scheduler.follow(canary(spec(edit + uid), uid=uid))
            await until(lambda: all(job.state.checks for job in scheduler.jobs.values()))
        assert entries()[1] == before[1] + 20
        for uid in "0123456789":
            await scheduler.discard(uid)
        await journal.flush(everything=True)
        await until(lambda: all(now <= then for now, then in zip(entries(), before, strict=True)))
        assert not ledger._names._types
    await store.close()


async def test_news_goes_out_at_once_and_refreshes_take_turns(monkeypatch):
    monkeypatch.setattr(statuses, "REFRESH_SECONDS", 0)
    monkeypatch.setattr(statuses, "REFRESHES_AT_ONCE", 2)
    publisher, written = statuses.Statuses(), []
    publisher.on_change = lambda canary: written.append(canary.metadata.uid)
    jobs = {uid: Job(CanaryState(canary({}, uid=uid)), []) for uid in "abcde"}
    for job in (*jobs.values(), jobs["a"]):
        publisher.publish(job)
    jobs["d"].state.changed = True
    publisher.publish(jobs["d"])
    publisher.withdraw(jobs["b"])
    assert written == ["d"]
    publisher.refresh_some()
    assert written == ["d", "a", "c"]
    publisher.publish(jobs["a"])
    publisher.refresh_some()
    assert written == ["d", "a", "c", "e", "a"]


async def test_a_failure_is_refreshed_however_many_passes_wait(monkeypatch):
    monkeypatch.setattr(statuses, "REFRESHES_AT_ONCE", 1)
    publisher, written = statuses.Statuses(), []
    publisher.on_change = lambda canary: written.append(canary.metadata.uid)
    for uid, verdict in {"a": "Passed", "b": "Passed", "c": "Failed"}.items():
        state = CanaryState(canary({}, uid=uid))
        publisher.publish(Job(state, [], status=CanaryStatus(status=verdict)))
    publisher.refresh_some()
    assert written == ["c", "a"]


async def test_a_status_without_news_is_refreshed(evaluator, site, monkeypatch):
    monkeypatch.setattr(statuses, "REFRESH_SECONDS", 0)
    async with scheduling(evaluator) as (scheduler, _):
        job = scheduler.follow(canary({"interval": 1, "http": [http(site)]}))
        await until(lambda: job.status and not job.status.uptime1h.startswith("1/1"))


async def test_uptime_and_latency_cover_the_last_hour():
    hour = LastHour()
    hour.add(0, False, 9000)
    for number in range(1, 101):
        hour.add(100 + number, number % 10 != 0, number)
    assert hour.summary(3000) == (90, 101, 96)
    assert hour.summary(3650) == (90, 100, 95)
    assert hour.summary(9000) == (0, 0, 0)
