"""`/api/checks`: one page of the checks, filtered and in order, with the counts of them all."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from watchbill_canary.alerts.calendar import Calendar
from watchbill_canary.decisions.board import ORDER, Filter
from watchbill_canary.history import incidents, queries
from watchbill_canary.history.database import Database
from watchbill_canary.history.following import Follower
from watchbill_canary.history.schema import key_of
from watchbill_canary.server import replies
from watchbill_canary.server.access import Access

MAX_LISTED = 5000
_MAX_TERMS = 20
_MAX_SUGGESTIONS = 1000
_MAX_INCIDENTS = 1000


@dataclass(frozen=True)
class Listing:
    database: Database
    follower: Follower
    calendar: Calendar
    access: Access
    is_stale: Callable[[], bool]

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/checks", self.checks)]

    async def checks(self, request: web.Request) -> web.Response:
        query, now, wanted = request.query, time.time(), _filter(request)
        offset = replies.number(query, "offset", 0, 10**8)
        limit = replies.number(query, "limit", 50, MAX_LISTED)
        opened = key_of(replies.check_id(query["open"])) if "open" in query else None

        async def homes() -> set[str]:
            return (await self.follower.board(now)).homes()

        visible = await self.access.visible(request, homes)
        ongoing = incidents.Filter(namespaces=visible, open=True)
        found = await incidents.matching(self.database, ongoing, _MAX_INCIDENTS)
        view = (board := await self.follower.board(now)).view(wanted, visible)
        keys, total = view.keys(offset, limit), view.total
        matching = set(view.keys()) if found and any(wanted) else board.rows
        items = await queries.items(self.database, now, keys=[*keys, *filter(None, [opened])])
        seen = {
            key_of(it.id): it for it in items if visible is None or it.canary_namespace in visible
        }
        listed = [seen[key] for key in keys if key in seen]
        windows = [it for it in self.calendar.between(now, now + 1) if it.start <= now]
        return replies.json(
            {
                "checks": list(map(queries.shown, listed)),
                "total": total,
                "counts": view.counts,
                "stale": self.is_stale(),
                "open": queries.shown(seen[opened]) if opened in seen else None,
                "in_maintenance": [
                    it.id
                    for it in listed
                    if any(window.selects(it.canary_namespace, it.labels) for window in windows)
                ],
                "with_incident": [it.check_id for it in found if key_of(it.check_id) in matching],
                "namespaces": board.namespaces(visible)[:_MAX_SUGGESTIONS],
                "labels": board.labels(visible)[:_MAX_SUGGESTIONS],
            }
        )


def _filter(request: web.Request) -> Filter:
    query = request.query
    labels, words = (re.findall(r"[^\s,]+", query.get(name, "")) for name in ("label", "q"))
    if len(labels) + len(words) > _MAX_TERMS:
        raise replies.error(web.HTTPBadRequest, f"q and label take {_MAX_TERMS} terms in all")
    if query.get("state", "") not in ("", *ORDER):
        raise replies.error(web.HTTPBadRequest, f"state must be one of {', '.join(ORDER)}")
    return Filter(query.get("state", ""), query.get("namespace", ""), labels, words)
