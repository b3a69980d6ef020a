"""The state of a check. Whatever shows or acts on a check asks `state_of`, and nothing else."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from k8score import Cron, Schedule, parse_schedule

Outcome = Literal["success", "failed", "invalid", "error"]
"""Of one result. An error is the service's own fault."""
State = Literal["passing", "failing", "invalid", "paused", "unknown"]

OUTCOMES: tuple[Outcome, ...] = ("success", "failed", "invalid", "error")
WORST_FIRST: tuple[State, ...] = ("invalid", "failing", "unknown", "passing", "paused")
PERIODS = 3
SHORTEST_SECONDS = 30
UNSCHEDULED_SECONDS = 2 * 86400
"""How long a pushed result, or that of a webhook, is current if it has no period."""

_STATES: dict[Outcome, State] = {"success": "passing", "failed": "failing", "invalid": "invalid"}


def state_of(outcome: Outcome | None, expires: float, paused: bool, now: float) -> State:
    """`outcome` is that of the last result, if there is one. It is current until `expires`."""
    # 1. A paused check says nothing about its target, and nobody expects it to.
    if paused:
        return "paused"
    # 2. No news is not good news.
    if outcome is None or now >= expires:
        return "unknown"
    # 3. The last result decides, unless it was our own fault.
    return _STATES.get(outcome, "unknown")


def worst(states: Iterable[State]) -> State:
    return min(states, key=WORST_FIRST.index, default="unknown")


def expiry(schedule: str, interval: int, at: float) -> float:
    """When a result from the time `at` stops being current: after three more ticks."""
    when = _parsed(schedule, interval)
    if isinstance(when, Cron):  # counting ticks keeps a weekday's result over the weekend
        return max(_third_tick(schedule, int(at // 60)), at + SHORTEST_SECONDS)
    return at + max(PERIODS * when.seconds if when else 0, SHORTEST_SECONDS)


@lru_cache(maxsize=1024)
def _parsed(schedule: str, interval: int) -> Schedule | None:
    try:
        return parse_schedule(schedule, interval)
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def _third_tick(schedule: str, minute: int) -> float:
    when, tick = _parsed(schedule, 0), minute * 60.0
    for _ in range(PERIODS):
        tick = when.after(tick, tick) if when else tick
    return tick
