"""Gives a Canary that starts here what an earlier process, or another replica, knew of it."""

import asyncio
import time
from collections import defaultdict
from typing import Any

import msgspec

from watchbill_canary.decisions.state import OUTCOMES, CanaryState, CheckState, States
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
_ITEM = msgspec.json.Decoder(Item)


class Restorer:
    def __init__(self, writer: Writer, states: States) -> None:
        self._writer, self._states = writer, states
        self._turns = asyncio.Semaphore(3)

    async def __call__(self, state: CanaryState) -> float | None:
        """Gives the time of the last run, if every check has a valid result of this very spec."""
        async with self._turns:
            latest, hours = await self._read(state.canary.metadata.uid)
        current: dict[str, float] = {}
        for key, text, spec, retired, at, outcome, duration, message, error, detail in latest:
            item = _ITEM.decode(text)
            listed = (item.parent_id or item.id) in state.order
            if retired and (item.parent_id or not listed):
                continue
            stored = CheckState(
                item.identity(),
                "invalid" if item.invalid else "success" if item.status == "healthy" else "failed",
                item.message,
                item.error,
                item.last_runtime.timestamp(),
                item.last_transition_time.timestamp(),
                created=item.created_at.timestamp(),
                spec=spec,
            )
            if at:
                stored.outcome, stored.message, stored.error = OUTCOMES[outcome], message, error
                stored.checked, stored.duration = at / SECOND, duration / 1000
                if detail and state.wants_detail:
                    stored.detail = msgspec.json.decode(detail)
            for _, at, outcome, duration in hours[key]:
                stored.hour.add(min(at / SECOND, time.time()), outcome == PASSED, duration / 1000)
            self._states.restore_from_history(state, stored)
            if spec == state.spec and stored.outcome != "invalid":
                current[item.id] = stored.checked
        self._writer.changed(state)  # the status may know of checks that the database does not
        return max(current.values()) if current and current.keys() >= set(state.order) else None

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
