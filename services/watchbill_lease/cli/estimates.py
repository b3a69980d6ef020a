"""A waiter's estimated start. The command that shows it works it out, so it costs no write."""

import asyncio
from contextlib import suppress
from datetime import datetime

from k8score import ApiError, Client, format_duration, now
from watchbill_lease.controllers.ledger import stored_ledger
from watchbill_lease.decisions.forecast import estimated_start
from watchbill_lease.decisions.ledger import Ledger
from watchbill_lease.decisions.maintenance import spoken
from watchbill_lease.decisions.state import NamespaceState


async def estimate(client: Client, state: NamespaceState, name: str) -> datetime | None:
    """It uses `state` up. Whoever may not read the record of use gets it from the durations."""
    if name not in state.queue.by_name:
        return None
    stored = None
    with suppress(ApiError):
        stored = await stored_ledger(client, state.leases[name].metadata.namespace)
    ledger = Ledger(stored.data if stored else {})
    return await asyncio.to_thread(estimated_start, state, ledger, name)


def in_words(start: datetime) -> str:
    wait = format_duration((start - now()).total_seconds())
    return f"estimated start: in {wait}, at {spoken(start)}"
