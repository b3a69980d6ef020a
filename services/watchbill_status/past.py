"""What has happened. Every page, message, report and metric asks here, so all of them agree."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field

from checkstore import checks, timeline
from checkstore.availability import Interval, Timeline
from checkstore.checks import Check, Which
from checkstore.columns import key_of
from checkstore.database import Database
from checkstore.incidents import Incident
from checkstore.pacing import pace
from watchbill_status.calendar import Calendar
from watchbill_status.decisions import downtime, trailing
from watchbill_status.decisions.maintenance import Cover

Downtimes = dict[str, float | None]
"""By the id of an incident: its seconds, or None if it lies wholly inside a maintenance."""


@dataclass(frozen=True)
class Past:
    database: Database
    calendar: Calendar
    _kept: dict[tuple[float, int], dict[str, Timeline]] = field(default_factory=dict)
    """For `trailing`, by check. Its one key says for when, and for which database, they hold."""

    async def timelines(
        self,
        wanted: Sequence[Check],
        start: float,
        end: float,
        now: float,
        ranges: Callable[[Check], Sequence[Interval]] | None = None,
    ) -> AsyncIterator[tuple[Check, Timeline]]:
        """With maintenance laid over them. `ranges` is as `timeline.of` has it."""
        cover = Cover(await self.calendar.past(start, now))
        async for found in timeline.of(self.database, wanted, cover.of, start, end, ranges=ranges):
            yield found

    async def trailing(
        self, wanted: Sequence[Check], now: float
    ) -> AsyncIterator[tuple[Check, Timeline]]:
        """For `trailing.ranges`, and in no set order. It reads only what may have changed."""
        if (era := (now // trailing.TRUSTED_SECONDS, self.database.replacements)) not in self._kept:
            self._kept.clear()
        kept, ranges, unread = self._kept.setdefault(era, {}), trailing.ranges(now), []
        cover = Cover(await self.calendar.past(*ranges[0]))
        for check in wanted:
            await pace()
            earlier = kept.get(check.id)
            if line := earlier and trailing.extended(earlier, check, cover.of(check), now):
                yield check, line
            else:
                unread.append(check)
        async for check, line in timeline.of(
            self.database, unread, cover.of, *ranges[0], ranges=lambda _: ranges
        ):
            if trailing.is_worth_keeping(line, now):
                kept[check.id] = line
            yield check, line

    async def downtimes(
        self, incidents: Sequence[Incident], now: float, known: Sequence[Check] | None = None
    ) -> Downtimes:
        """`known` are their checks, if the caller has read those already."""
        if not incidents:
            return {}
        by_check = defaultdict[str, list[Incident]](list)
        for incident in incidents:
            by_check[incident.check_id].append(incident)
        if known is None:
            which = Which(keys=list(map(key_of, by_check)), retired=True)
            known = await checks.find(self.database, now, which)

        def ranges(check: Check) -> list[Interval]:
            return [downtime.range_of(it, now) for it in by_check[check.id]]

        start = min(now, *(it.start for it in incidents))
        end = min(now, max(it.end if it.closed else now for it in incidents))
        cover, found = Cover(await self.calendar.past(start, now)), Downtimes()
        wanted = [it for it in known if it.id in by_check]
        async for check, line in timeline.of(
            self.database, wanted, cover.of, start, end, ranges=ranges, only_down=True
        ):
            for incident in by_check[check.id]:
                await pace()
                found[incident.id] = downtime.of(incident, line, now)
        # An incident is kept for longer than the history of a deleted check.
        return _by_clock([it for it in incidents if it.id not in found], cover, now) | found

    def estimated_downtimes(self, incidents: Sequence[Incident], now: float) -> Downtimes:
        """For when the database cannot be asked."""
        return _by_clock(incidents, Cover(self.calendar.recent(now)), now)


def _by_clock(incidents: Sequence[Incident], cover: Cover, now: float) -> Downtimes:
    return {it.id: downtime.of(it, Timeline(excused=cover.of(it)), now) for it in incidents}
