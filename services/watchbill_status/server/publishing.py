"""Works out what a StatusPage shows. Each time, it reads only what may have changed."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from heapq import nlargest
from itertools import chain

from checkstore import checks, incidents, notes
from checkstore.availability import DAY, Interval, Joint, Timeline, days_of
from checkstore.checks import Check, Which
from checkstore.incidents import Incident
from checkstore.pacing import pace
from watchbill_status.api import PublishedCheck, StatusPage
from watchbill_status.decisions import downtime, published
from watchbill_status.decisions.maintenance import Cover
from watchbill_status.decisions.published import Notice, Published, Record, Row, Shown
from watchbill_status.past import Past

Source = tuple[str, str]
"""A Canary's name, and that of one of its checks or none. Several rows may show one source."""
Chosen = dict[Source, list[Check]]

_INCIDENTS_SHOWN = 50
_INCIDENTS_READ = 2000  # those that overlap make one notice, and those in maintenance make none
_MAINTENANCES_SHOWN = 10
_TRUSTED_SECONDS = 3600
"""After this long a row is worked out afresh, in case that something older has changed."""


class Publisher:
    """That of one StatusPage."""

    def __init__(self, past: Past, is_stale: Callable[[], Awaitable[bool]]) -> None:
        self._past, self._is_stale = past, is_stale
        self._records: dict[Source, Record] = {}

    def successor(self) -> "Publisher":
        """For the page after an edit. It need only work out the rows that are new."""
        successor = Publisher(self._past, self._is_stale)
        successor._records = self._records
        return successor

    async def build(self, page: StatusPage, now: float) -> Published:
        chosen = await self._chosen(page, now)
        states = await self._states(chosen, now)
        await self._catch_up(chosen, now)
        rows = {
            entry: Row(entry.display_name, states[source], self._records[source].days)
            for entry, source in _entries(page).items()
        }
        groups = defaultdict[str, list[Row]](list)
        for group in page.spec.groups:
            groups[group.name] += [rows[entry] for entry in group.checks]
        told = await self._with_updates(page, chosen, self._outages(rows, now), now)
        planned, spec = await self._planned(page, chosen, now), page.spec
        looks = spec.title, spec.logo, spec.link
        return Published(page.metadata.uid, *looks, groups, told, planned, now)

    async def states_of_groups(self, page: StatusPage, now: float) -> dict[str, Shown]:
        """It needs no history."""
        states = await self._states(await self._chosen(page, now), now)
        by_group = defaultdict[str, list[Shown]](list)
        for group in page.spec.groups:
            by_group[group.name] += [states[it.canary, it.check] for it in group.checks]
        return {name: published.worst(found) for name, found in by_group.items()}

    async def _chosen(self, page: StatusPage, now: float) -> Chosen:
        chosen: Chosen = {source: [] for source in _entries(page).values()}
        which = Which(homes=[page.metadata.namespace], canary_names={name for name, _ in chosen})
        for check in await checks.find(self._past.database, now, which):
            for source in {(check.canary_name, ""), (check.canary_name, check.name)}:
                if source in chosen:
                    chosen[source].append(check)
        return chosen

    async def _states(self, chosen: Chosen, now: float) -> dict[Source, Shown]:
        in_force, stale = Cover(self._past.calendar.between(now, now)), await self._is_stale()
        states = {}
        for source, own in chosen.items():
            await pace()
            each = (published.state_of(it, in_force, stale=stale) for it in own)
            states[source] = published.worst(each)
        return states

    async def _catch_up(self, chosen: Chosen, now: float) -> None:
        usable = {
            source: record
            for source, record in self._records.items()
            if source in chosen and published.can_go_on(record, chosen[source], now)
        }
        # One row at a time is begun afresh, so that no view pays for all of them.
        oldest = min(usable, key=lambda it: usable[it].begun, default=None)
        if oldest and usable[oldest].begun < now - _TRUSTED_SECONDS:
            del usable[oldest]

        last = min((it.at for it in usable.values()), default=now)
        cover = Cover(it for it in await self._past.calendar.past(last, now) if it.end >= last)
        records, behind = {}, defaultdict[float, Chosen](dict)
        for source, own in chosen.items():
            await pace()
            earlier = usable.get(source)
            if record := earlier and published.extended(earlier, own, cover, now):
                records[source] = record
            else:
                since = earlier.settled // DAY * DAY if earlier else published.first_day(now)
                behind[since][source] = own

        for since, some in behind.items():
            by_check = await self._incidents(some, since)
            async for source, line in self._timelines(some, by_check, since, now):
                await pace()
                own, earlier = some[source], usable.get(source)
                its_incidents = [it for check in own for it in by_check[check.id]]
                records[source] = published.recorded(earlier, own, its_incidents, line, now)
        self._records = records

    async def _incidents(self, chosen: Chosen, since: float) -> defaultdict[str, list[Incident]]:
        """The latest, and all that are open, however old."""
        ids, database = {check.id for own in chosen.values() for check in own}, self._past.database
        by_check = defaultdict[str, list[Incident]](list)
        wanted = incidents.Filter(checks=ids, kinds=["failing"], since=since)
        latest = await incidents.matching(database, wanted, _INCIDENTS_READ)
        if len(latest) == _INCIDENTS_READ:
            older = wanted._replace(open=True, after=incidents.position(latest[-1]))
            latest += await incidents.matching(database, older, len(ids))
        for incident in latest:
            by_check[incident.check_id].append(incident)
        return by_check

    async def _timelines(
        self, chosen: Chosen, by_check: defaultdict[str, list[Incident]], start: float, now: float
    ) -> AsyncIterator[tuple[Source, Timeline]]:
        """Daily totals will do for a row of one check. A row of several needs all their periods."""
        days = [(day, min(day + DAY, now)) for day in days_of(start, now)]

        def ranges(check: Check) -> list[Interval]:
            return [*days, *(downtime.range_of(it, now) for it in by_check[check.id])]

        single = {own[0].id: own[0] for own in chosen.values() if len(own) == 1}
        found = self._past.timelines(list(single.values()), start, now, now, ranges)
        lines = {check.id: line async for check, line in found}
        for source, own in chosen.items():
            if len(own) == 1:
                yield source, lines[own[0].id]
                continue
            joint = Joint()
            async for check, line in self._past.timelines(own, start, now, now):
                born = min([check.created_at.timestamp(), *(it.start for it in line.periods[:1])])
                joint.add(line, (max(born, start), now))
            yield source, joint.timeline()

    def _outages(self, rows: dict[PublishedCheck, Row], now: float) -> list[Notice]:
        """Those that go on, and then the latest."""
        every = (
            (outage.end == now, outage.start, entry, outage)
            for entry in rows
            for outage in self._records[entry.canary, entry.check].outages[-_INCIDENTS_SHOWN:]
        )
        notices = dict[str, Notice]()
        for *_, entry, outage in nlargest(_INCIDENTS_SHOWN, every, key=lambda it: it[:2]):
            # Two rows may show one check.
            id = f"{outage.id}/{entry.display_name}" if outage.id in notices else outage.id
            notices[id] = published.outage_of(rows[entry], outage, now)._replace(id=id)
        return list(notices.values())

    async def _with_updates(
        self, page: StatusPage, chosen: Chosen, outages: list[Notice], now: float
    ) -> list[Notice]:
        """Adds the public updates, and the incidents that are public only through those."""
        database, meta = self._past.database, page.metadata
        found = await incidents.with_updates(database, meta.namespace, published.first_day(now))
        said = await notes.of(database, [it.id for it in found])
        updates = {id: published.public_updates(its_notes) for id, its_notes in said.items()}
        notices, covered = list(outages), {id for it in outages for id in it.incidents}
        names = {
            check.id: entry.display_name
            for entry, source in (_entries(page) if found else {}).items()
            for check in chosen[source]
        }
        for it in found:
            is_posted_here = it.kind == "posted" and (not it.pages or meta.name in it.pages)
            subject = it.name if is_posted_here else names.get(it.check_id)
            if subject and updates.get(it.id) and it.id not in covered:
                notices.append(published.notice_of(it, subject))
        notices.sort(key=lambda it: (bool(it.end), -it.start))
        shown = []
        for notice in notices[:_INCIDENTS_SHOWN]:
            its_updates = chain.from_iterable(updates.get(id, ()) for id in notice.incidents)
            shown.append(notice._replace(updates=tuple(sorted(its_updates, reverse=True))))
        return shown

    async def _planned(self, page: StatusPage, chosen: Chosen, now: float) -> list[Notice]:
        coming = [it for it in self._past.calendar.between(now, now + 7 * DAY) if it.announce]
        cover, names = Cover(coming), defaultdict[str, list[str]](list)
        for entry, source in _entries(page).items() if coming else ():
            await pace()
            for id in {it.id for check in chosen[source] for it in cover.windows(check)}:
                names[id].append(entry.display_name)
        shown = sorted((it for it in coming if it.id in names), key=lambda it: it.start)
        return [
            Notice(
                it.id, "maintenance", ", ".join(names[it.id]), it.start, it.end, reason=it.reason
            )
            for it in shown[:_MAINTENANCES_SHOWN]
        ]


def _entries(page: StatusPage) -> dict[PublishedCheck, Source]:
    return {it: (it.canary, it.check) for group in page.spec.groups for it in group.checks}
