"""Gives a Canary that starts here what an earlier process, or another replica, knew of it."""

import asyncio
import time
from collections import defaultdict
from typing import Any

import msgspec

from watchbill_canary.decisions.state import CanaryState, CheckState, States
from watchbill_canary.decisions.verdict import OUTCOMES
from watchbill_canary.history import rows
from watchbill_canary.history.items import Item
from watchbill_canary.history.schema import HOUR, INVALID, PASSED, SECOND, Unavailable
from watchbill_canary.history.writer import Writer

_PATIENCE_SECONDS = 5

_LATEST = """SELECT c.key, c.item, c.spec, c.retired, r.at, r.outcome, r.duration, r.message,
    r.error, r.detail FROM watchbill_checks c LEFT JOIN watchbill_results r ON r.key = c.key
    AND r.at = (SELECT MAX(at) FROM watchbill_results WHERE key = c.key) WHERE c.canary = $1"""
_LAST_HOUR = f"""SELECT r.key, r.at, r.outcome, r.duration FROM watchbill_checks c
    JOIN watchbill_results r ON r.key = c.key AND r.at > $2
    WHERE c.canary = $1 AND r.outcome <> {INVALID} ORDER BY r.at"""
_ITEM, _ANY = msgspec.json.Decoder(Item), msgspec.json.Decoder()


def stored_state(item: Item, spec: int) -> CheckState:
    """`spec` is the checksum that was stored with the item."""
    times = item.last_runtime.timestamp(), item.last_transition_time.timestamp()
    texts, created = (item.message, item.error), item.created_at.timestamp()
    check = CheckState(item.identity(), item.outcome, *texts, *times, created=created, spec=spec)
    check.span_start, check.span_end = item.span_start, check.checked + (item.valid_for or 0)
    return check


def _is_sound(outcome: object, duration: object, message: object, error: object) -> bool:
    """SQLite lets any column hold anything."""
    texts = isinstance(message, str) and isinstance(error, str)
    return texts and outcome in range(len(OUTCOMES)) and isinstance(duration, int)


class Restorer:
    def __init__(self, writer: Writer, states: States) -> None:
        self._writer, self._states = writer, states
        self._turns = asyncio.Semaphore(3)

    async def __call__(self, state: CanaryState) -> float | None:
        """Gives the time of the last run, if every check has a valid result of this very spec."""
        async with self._turns:
            latest, hours = await self._read(state.canary.metadata.uid)
        current, now = dict[str, float](), time.time()
        for key, text, spec, retired, at, outcome, duration, message, error, detail in latest:
            if not (item := rows.decoded(_ITEM, text, "checks", key)):
                continue
            listed = (item.parent_id or item.id) in state.listed
            if retired and (item.parent_id or not listed):
                continue
            if item.valid_for is None and item.type == "webhook" and not (item.parent_id or detail):
                continue  # an earlier release stored a pass for a webhook that nobody had called
            stored = stored_state(item, spec)
            if at and not _is_sound(outcome, duration, message, error):
                rows.warn_once("results", (key, at))
                continue
            if item.skipped and (at or 0) <= item.updated_at.timestamp() * SECOND:
                stored.skipped, stored.checked = True, item.updated_at.timestamp()
            elif at:
                if OUTCOMES[outcome] != stored.outcome:  # the row is older than its last result
                    stored.span_start = 0
                stored.span_end = at / SECOND + (item.valid_for or 0)
                stored.outcome, stored.message, stored.error = OUTCOMES[outcome], message, error
                stored.checked, stored.duration = at / SECOND, duration / 1000
                if detail and state.wants_detail:
                    stored.detail = rows.decoded(_ANY, detail, "results", (key, at))
            for _, at, outcome, duration in hours[key]:
                if _is_sound(outcome, duration, "", ""):
                    stored.hour.add(min(at / SECOND, now), outcome == PASSED, duration / 1000)
            self._states.restore_from_history(state, stored, now)
            if spec == state.spec and stored.outcome in ("success", "failed"):
                current[item.id] = stored.checked
        self._writer.changed(state)  # the status may know of checks that the database does not
        scheduled = [id for id, identity in state.listed.items() if identity.type != "webhook"]
        return (
            max(map(current.__getitem__, scheduled))
            if scheduled and current.keys() >= {*scheduled}
            else None
        )

    async def _read(self, uid: str) -> tuple[list[Any], dict[int, list[Any]]]:
        """After one failure, no other Canary waits for the database until a write succeeds."""
        database, hours = self._writer.database, defaultdict[int, list[Any]](list)
        if self._writer.failure:
            return [], hours
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                if latest := await database.read(_LATEST, uid):
                    since = round(time.time() * SECOND) - HOUR
                    for row in await database.read(_LAST_HOUR, uid, since):
                        hours[row[0]].append(row)
                return latest, hours
        except (Unavailable, TimeoutError) as error:
            self._writer.failed(error)
            return [], hours
