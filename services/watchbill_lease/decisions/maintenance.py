"""The windows in which a Pool takes no lease."""

from collections.abc import Iterable
from datetime import UTC, datetime

from watchbill_lease.api import Pool, Window


def spoken(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def window_in_the_way(pool: Pool, at: datetime, duration: int = 0) -> Window | None:
    """The first window that a lease would meet, if it began `at` and ran for these seconds."""
    met = (
        it
        for it in pool.spec.maintenance
        if at < it.end and (it.start <= at or (it.start - at).total_seconds() < duration)
    )
    return min(met, key=lambda it: it.start, default=None)


def closed_by_a_window(pool: Pool, at: datetime, duration: int = 0) -> str:
    if not (window := window_in_the_way(pool, at, duration)):
        return ""
    reason = f" ({window.reason})" if window.reason else ""
    if window.start <= at:
        return f"in maintenance until {spoken(window.end)}{reason}"
    return f"due for maintenance at {spoken(window.start)}{reason}, before the lease would end"


def next_change(pools: Iterable[Pool], at: datetime, durations: Iterable[int]) -> float | None:
    """The seconds until a window next opens or closes a Pool to a lease of any of the durations."""
    windows = {(it.start, it.end) for pool in pools for it in pool.spec.maintenance if at < it.end}
    waits = [(end - at).total_seconds() for _, end in windows]
    for duration in {0, *durations} if windows else ():
        waits += [(start - at).total_seconds() - duration for start, _ in windows]
    return min((it for it in waits if it > 0), default=None)
