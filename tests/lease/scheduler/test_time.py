"""Durations, backfill, maintenance and estimates."""

import random
from datetime import timedelta

import pytest

from tests.lease.objects import pool, share, window
from tests.lease.world import NOW, World
from watchbill_lease.planning.estimates import estimated_start
from watchbill_lease.planning.simulation import run_forward
from watchbill_lease.planning.usage import UsageHistory, usage_record_of
from watchbill_lease.scheduler.annotations import Options

HOUR = 3600


def hours(count):
    return NOW + timedelta(hours=count)


def with_a_big_waiter(holder="2h", vlans=4, networks=1, **options):
    world = World(pool("p", range(vlans), 48, 192), **options)
    world.add("holder", duration=holder)
    world.decide()
    world.add("big", 48, 192, networks)
    return world


@pytest.mark.parametrize(
    ("holder", "small", "granted"),
    [("2h", "2h", ["small"]), ("2h", "2h1s", []), ("2h", "", []), ("", "1s", [])],
)
def test_kept_room_goes_only_to_a_job_that_is_sure_to_end_in_time(holder, small, granted):
    world = with_a_big_waiter(holder)
    world.add("small", duration=small)
    assert world.decide() == granted


def test_a_kept_network_is_not_backfilled_if_it_must_rest_afterwards():
    for cooldown, granted in ((0, ["small"]), (60, [])):
        world = with_a_big_waiter(vlans=2, networks=2, options=Options(network_cooldown=cooldown))
        world.add("small", duration="1h")
        assert world.decide() == granted


def test_a_lease_is_extended_only_as_far_as_its_share_its_pool_and_the_queue_allow():
    world = with_a_big_waiter(shares=[share(maxDuration="3h")])
    world.add("small", duration="1h")
    world.decide()
    for name, asked, end in (("holder", "150m", 2.5), ("holder", "9h", 3), ("small", "90m", 1)):
        world.edit(name, duration=asked)
        assert world.grants[name].ends_at == hours(end)
    world = World(pool("p", [1], maintenance=[window(hours(2), hours(3))]))
    world.add("a", duration="1h")
    world.decide()
    world.edit("a", duration="5h")
    assert world.grants["a"].ends_at == hours(2)


def test_a_share_gives_an_end_to_new_leases_only():
    world = World(pool("p", [1, 2]))
    world.add("old")
    world.decide()
    world.state.set_inventory(
        World(pool("p", [1, 2]), shares=[share(maxDuration="1h")]).state.inventory
    )
    world.add("new")
    world.decide()
    assert [world.grants[it].ends_at for it in ("old", "new")] == [None, hours(1)]


def starts(pools, asked, stated):
    """When each lease starts, if each is held for its hours. Only the `stated` ones say so."""
    world = World(*pools)
    for name, (size, length) in asked.items():
        world.add(name, size, 4 * size, duration=f"{length}h" if name in stated else "")
        world.decide()
    started, backfilled = dict.fromkeys(world.grants, 0), set(world.state.holdings.backfilled)
    for step in run_forward(world.state, (), lambda name: asked[name][1] * HOUR):
        started |= dict.fromkeys(step.granted, step.now)
        backfilled |= world.state.holdings.backfilled
    return started, backfilled


def test_backfill_delays_nobody_for_whom_room_was_kept():
    backfills = 0
    for seed in range(60):
        rng = random.Random(seed)
        pools = [pool(f"p{n}", range(30), 96, 384) for n in range(1 + seed % 2)]
        asked = {f"h{n}": (rng.choice([24, 48]), rng.randint(1, 9)) for n in range(2 * len(pools))}
        asked |= {f"big{n}": (96, rng.randint(1, 3)) for n in range(len(pools))}
        ahead = set(asked)
        asked |= {f"s{n}": (rng.choice([24, 48]), rng.randint(1, 9)) for n in range(8)}
        (without, none), (started, backfilled) = (starts(pools, asked, it) for it in (ahead, asked))
        assert all(started[name] <= without[name] for name in ahead), seed
        assert (started.keys(), none) == (asked.keys(), set())
        backfills += len(backfilled)
    assert backfills > 30


def test_a_window_stops_the_leases_that_would_meet_it_and_holds_back_no_others():
    world = World(pool("p", range(3), 48, 192, maintenance=[window(hours(2), hours(3))]))
    world.add("long", 48, 192, duration="121m")
    world.add("short", duration="2h")
    assert world.decide() == ["short"]
    assert "due for maintenance at 2026-01-01 02:00 UTC (new firmware)" in world.why("long").message
    world.remove("short")
    world.decide(after=2 * HOUR + 1)
    world.add("endless")
    assert world.decide() == []
    assert (
        "in maintenance until 2026-01-01 03:00 UTC (new firmware)" in world.why("endless").message
    )
    assert world.state.next_decision() == pytest.approx(HOUR, abs=2)
    assert world.decide(after=HOUR) == ["long"]


@pytest.mark.parametrize(
    ("duration", "held_before", "start"),
    [("2h", [], 4), ("", [], None), ("", [0.25, 1, 1, 5], 2), ("2h", [1.5], 3), ("1h", [8], 2)],
)
def test_an_estimate_comes_from_durations_and_from_earlier_jobs(duration, held_before, start):
    world, history = World(pool("p", [1])), UsageHistory({})
    for number, length in enumerate(held_before):
        world.add(name := f"earlier{number}")
        world.decide()
        history.add(usage_record_of(world.state.leases[name], world.grants[name], hours(length)))
        world.remove(name)
    for name in ("holder", "ahead", "ours"):
        world.add(name, duration=duration)
    world.decide()
    world.decide(after=HOUR / 2)
    assert estimated_start(world.state, history, "ours") == (start and hours(start))


@pytest.mark.parametrize(
    ("durations", "start"),
    [(["1000s", "1005s"], 1005), (["1000s", "1011s"], 1000), (["1000s", "1009s", "1018s"], 1009)],
)
def test_an_estimate_lets_a_holder_overstay_by_a_hundredth_at_most(durations, start):
    world = World(pool("p", range(len(durations))))
    for number, duration in enumerate(durations):
        world.add(f"holder{number}", duration=duration)
    world.decide()
    world.add("ours")
    world.decide()
    assert estimated_start(world.state, UsageHistory({}), "ours") == NOW + timedelta(seconds=start)
