"""When a granted lease ends, after its duration has been edited."""

from datetime import datetime, timedelta

from watchbill_lease.decisions.accounts import Terms
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.inventory import Inventory


def end_of(
    grant: Grant, since: datetime, asked: int, terms: Terms, inventory: Inventory
) -> tuple[datetime | None, str]:
    """With the reason, if that is earlier than asked for. Only its own spec ever cuts it short."""
    if not asked:
        return grant.ends_at, ""
    wanted = since + timedelta(seconds=asked)
    if not grant.ends_at or wanted <= grant.ends_at:
        return wanted, ""
    if grant.backfilled:
        return grant.ends_at, "it runs in room that is kept for another job"
    bounds = [(wanted, "")]
    if terms.max_duration:
        longest = since + timedelta(seconds=terms.max_duration)
        bounds.append((longest, "its Share allows no more"))
    for offer in filter(None, map(inventory.offers.get, grant.pools)):
        windows = (it for it in offer.pool.spec.maintenance if it.end > grant.ends_at)
        bounds += [(it.start, f"the Pool {offer.name} is due for maintenance") for it in windows]
    end, cause = min(bounds)
    return max(end, grant.ends_at), cause


def warning_seconds(duration: float) -> float:
    """How long before its end a lease is warned."""
    return min(duration / 2, 600)
