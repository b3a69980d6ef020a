"""Serves the StatusPages, with no login.

`Published` holds all that the public may learn, and the pages are made from that alone. So no
target, message or error can reach them.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import web
from cachetools import TTLCache

from watchbill_canary.alerts import Resources
from watchbill_canary.alerts.calendar import Calendar
from watchbill_canary.api.alerts import PublishedCheck, StatusPage
from watchbill_canary.decisions import availability, verdict
from watchbill_canary.decisions.availability import DAY, Interval, Span, Times
from watchbill_canary.decisions.maintenance import Window
from watchbill_canary.history import incidents, queries, spans
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Item
from watchbill_canary.history.writer import Writer
from watchbill_canary.server import public_pages, replies
from watchbill_canary.server.public_pages import DAYS, Notice, Published, Row

CACHE_SECONDS = 5
_INCIDENTS = 50
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True)
class Public:
    resources: Resources
    writer: Writer
    calendar: Calendar
    is_stale: Callable[[], bool]
    _cache: TTLCache[str, Published] = field(default_factory=lambda: TTLCache(256, CACHE_SECONDS))
    _building: asyncio.Lock = field(default_factory=asyncio.Lock)

    def application(self) -> web.Application:
        app = web.Application(middlewares=[replies.without_history])
        app.add_routes(
            [
                web.get("/{namespace}/{name}", self._to_folder),
                web.get("/{namespace}/{name}/", self._page),
                web.get("/{namespace}/{name}/feed.atom", self._feed),
                web.get("/{namespace}/{name}/{group}.svg", self._badge),
            ]
        )
        return app

    async def _to_folder(self, request: web.Request) -> web.Response:
        await self._published(request)
        raise web.HTTPFound(f"./{request.match_info['name']}/")

    async def _page(self, request: web.Request) -> web.Response:
        return _reply(public_pages.page(await self._published(request)), "text/html")

    async def _feed(self, request: web.Request) -> web.Response:
        return _reply(public_pages.feed(await self._published(request)), "application/atom+xml")

    async def _badge(self, request: web.Request) -> web.Response:
        name = request.match_info["group"]
        if not (rows := (await self._published(request)).groups.get(name)):
            raise web.HTTPNotFound
        return _reply(public_pages.badge(name, rows), "image/svg+xml")

    async def _published(self, request: web.Request) -> Published:
        """Anybody may ask, so one is built at a time and then kept for a moment."""
        key = request.match_info["namespace"], request.match_info["name"]
        if not (page := next((it for it in self.resources.of(StatusPage) if it.key == key), None)):
            raise web.HTTPNotFound
        async with self._building:
            if not (found := self._cache.get(page.metadata.uid)):
                found = self._cache[page.metadata.uid] = await self._build(page, time.time())
            return found

    async def _build(self, page: StatusPage, now: float) -> Published:
        database, start = self.writer.database, (now // DAY - DAYS + 1) * DAY
        every = await queries.items(database, now)
        own = [it for it in every if it.canary_namespace == page.metadata.namespace]
        chosen = {
            entry: [
                it for it in own if it.canary_name == entry.canary and entry.check in ("", it.name)
            ]
            for group in page.spec.groups
            for entry in group.checks
        }
        items = list({it.id: it for each in chosen.values() for it in each}.values())
        past = _Past(
            await spans.of(database, items, start, now),
            await self.calendar.past(start, now),
            start,
            now,
        )
        coming = [it for it in self.calendar.between(now, now + 7 * DAY) if it.announce]
        rows = {
            entry: past.row(entry, each, coming, stale=self.is_stale())
            for entry, each in chosen.items()
        }
        planned = [
            Notice(window.id, ", ".join(names), window.reason, window.start, window.end)
            for window in sorted(coming, key=lambda it: it.start)
            if (names := [e.display_name for e, each in chosen.items() if _selected(window, each)])
        ]
        groups: dict[str, list[Row]] = {}
        for group in page.spec.groups:
            groups.setdefault(group.name, []).extend(rows[entry] for entry in group.checks)
        outages = await _outages(database, chosen, start)
        return Published(page.metadata.uid, page.spec.title, groups, outages, planned[:10], now)


class _Past(NamedTuple):
    spans: dict[str, list[Span]]
    windows: list[Window]
    start: float
    now: float

    def row(
        self, entry: PublishedCheck, items: list[Item], coming: list[Window], *, stale: bool
    ) -> Row:
        """Several checks count as the worst of them, on each day and overall."""
        excused = {
            it.id: spans.excused(self.windows, it.canary_namespace, it.labels) for it in items
        }

        def worst(interval: Interval) -> Times | None:
            found = (
                availability.times(self.spans[it.id], excused[it.id], *interval) for it in items
            )
            return max(found, key=lambda it: (it.down, it.unobserved), default=None)

        days = [
            worst((day, min(day + DAY, self.now)))
            for day in range(int(self.start), int(self.now) + 1, DAY)
        ]
        state = verdict.worst(it.state or "unknown" for it in items)
        shown = {"failing": "down", "passing": "unknown" if stale else "up"}.get(state, "unknown")
        if any(window.start <= self.now and _selected(window, items) for window in coming):
            shown = "maintenance"
        return Row(entry.display_name, shown, days, worst((self.start, self.now)))


def _selected(window: Window, items: list[Item]) -> bool:
    return any(window.selects(it.canary_namespace, it.labels) for it in items)


async def _outages(
    database: Database, chosen: dict[PublishedCheck, list[Item]], start: float
) -> list[Notice]:
    names = {it.id: entry.display_name for entry, each in chosen.items() for it in each}
    wanted = incidents.Filter(checks=list(names), kind="failing", since=start)
    found = await incidents.matching(database, wanted, _INCIDENTS)
    return [Notice(it.id, names[it.check_id], "", it.start, it.end) for it in found if not it.quiet]


def _reply(text: str, type: str) -> web.Response:
    return web.Response(
        body=text.encode(errors="replace"), content_type=type, charset="utf-8", headers=_HEADERS
    )
