"""What is worked out from totals is what all the periods would give."""

import itertools
import random
import time
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families as parse

from checkstore import periods, timeline
from checkstore.availability import DAY, Period, merged
from checkstore.columns import key_of
from tests.canary.bench import canary
from tests.canary.history.stories import Process
from watchbill_canary import databases
from watchbill_status.alerts.objectives import Objectives

START, END = 100 * DAY, 112 * DAY + 5000


def moments(chance, count):
    """Many lie at midnight."""
    hours = (chance.choice([6, 24]) * 3600 for _ in range(count))
    return sorted(chance.randrange(START, END, step) for step in hours)


def made_up(chance, number):
    """A check and its ended periods, which may have gaps, overlap, or lie under the open one."""
    edges = moments(chance, 30)
    ended = [Period(*it, chance.random() < 0.6) for it in itertools.pairwise(edges)]
    ended = [it for it in ended if chance.random() < 0.8]
    if chance.random() < 0.3:
        ended.append(Period(chance.choice(edges) + 1, edges[-1] + 2, False))
    check = SimpleNamespace(
        id=f"{number:032x}",
        period_start=chance.choice([0, edges[-1], edges[-1], edges[20]]),
        period_end=chance.choice([END + 30, edges[-1] + 60]),
        outcome=chance.choice(["success", "failed"]),
        period_cause="no",
    )
    return check, ended


@pytest.mark.parametrize("seed", range(20))
async def test_totals_give_the_times_that_the_periods_give(db, seed):
    chance, database = random.Random(seed), databases.at(db)
    made = [made_up(chance, number) for number in range(1, 6)]
    checks = [check for check, _ in made]
    await database.write(*periods.batches((key_of(c.id), it) for c, own in made for it in own))
    ranges = [(START, END), tuple(moments(chance, 2))]
    maintenance = merged([tuple(moments(chance, 2))] * (seed % 2))

    async def times(**how):
        lines = timeline.of(database, checks, lambda _: maintenance, START, END, **how)
        return [line.times(*each) async for _, line in lines for each in ranges]

    exact = await times()
    assert await times(ranges=lambda _: ranges) == exact
    only_down = await times(ranges=lambda _: ranges, only_down=True)
    assert [it[1:3] for it in only_down] == [it[1:3] for it in exact]
    await database.close()


async def test_a_scrape_has_the_objectives_that_otlp_has(db):
    process, now = Process(db, {}, None), time.time()
    tcp = [{"name": name, "endpoint": "host:1"} for name in ('a "b"', "silent")]
    await process.follow(canary({"schedule": "@every 5m", "objective": 99, "tcp": tcp}), now - 60)
    process.record('a "b"', False, now - 60)
    await process.writer.settle()
    objectives = Objectives(process.status.past, lambda _: True)
    await objectives.compute(now)
    await process.database.close()

    scraped = list(parse("".join(objectives.text())))
    exported = generate_latest(SimpleNamespace(collect=objectives.metrics)).decode()
    burning = {it.labels["window"]: round(it.value) for it in scraped[-1].samples}
    assert burning == {"5m": 100, "30m": 100, "1h": 100, "6h": 100}
    assert scraped == list(parse(exported))
