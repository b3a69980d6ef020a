"""When a run is due: after a restart, and how far off its tick."""

import zlib

from k8score.schedules import Cron, Every, Schedule

_BEAT_SECONDS = 0.1


def on_beat(at: float) -> float:
    """The last beat up to that time. Runs that start together find the processor's caches warm."""
    return at - at % _BEAT_SECONDS


def resumed(when: Schedule, last_run: float, now: float) -> float | None:
    """The tick at which a new process takes a schedule up, or None for at once."""
    if isinstance(when, Cron):
        missed = when.after(last_run) <= now
        return None if missed and when.allows(now) else when.after(now)
    # The time of the last run is known only to the minute.
    waiting = when.seconds > 60 and now - last_run < when.seconds
    return min(last_run, now) + when.seconds if waiting else None


def jitter(when: Schedule, tick: float, seed: str) -> float:
    """Cron fires many Canaries at once. Each gets a steady offset that never leaves the hour."""
    if isinstance(when, Every):
        return 0
    share = zlib.crc32(seed.encode()) / 2**32
    return on_beat(share * min(0.09 * min(when.after(tick) - tick, 900), 899 - tick % 900))
