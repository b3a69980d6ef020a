"""The routes for incidents, maintenances, objectives and the monthly report."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from watchbill_canary.alerts.calendar import Calendar
from watchbill_canary.decisions import availability
from watchbill_canary.decisions.availability import DAY, OBJECTIVE_SECONDS, Times
from watchbill_canary.decisions.incidents import Incident
from watchbill_canary.history import incidents, queries, spans
from watchbill_canary.history.database import Database
from watchbill_canary.history.items import Item
from watchbill_canary.history.schema import SECOND, micro
from watchbill_canary.server import replies
from watchbill_canary.server.access import Access

_MOST_IN_A_REPORT = 1_000_000


@dataclass(frozen=True)
class Reliability:
    database: Database
    calendar: Calendar
    access: Access

    def routes(self) -> list[web.RouteDef]:
        names = ("incidents", "maintenance", "objectives", "report")
        return [web.get(f"/api/{name}", getattr(self, name)) for name in names]

    async def incidents(self, request: web.Request) -> web.Response:
        query, now = request.query, time.time()
        visible = await self.access.visible(request, partial(incidents.namespaces, self.database))
        if "\0" in "".join(query.values()) or query.get("state", "open") not in ("open", "closed"):
            raise replies.error(
                web.HTTPBadRequest, "state must be open or closed, and no value may hold a NUL"
            )
        if namespace := query.get("namespace"):
            visible = {namespace} if visible is None else visible & {namespace}
        since, until = (
            replies.moment(query[n], micro(now)) / SECOND if n in query else None
            for n in ("since", "until")
        )
        wanted = incidents.Filter(
            namespaces=visible,
            checks=[replies.check_id(id) for id in query.getall("check", [])[:100]] or None,
            canary=query.get("canary"),
            kind=query.get("kind"),
            open=query["state"] == "open" if "state" in query else None,
            since=since,
            until=until,
            after=_position(query["after"]) if "after" in query else None,
        )
        limit = replies.number(query, "limit", 100, 1000) or 1
        found = await incidents.matching(self.database, wanted, limit + 1)
        more = "{}_{}".format(*incidents.position(found[limit - 1])) if found[limit:] else ""
        return replies.json({"incidents": [_shown(it, now) for it in found[:limit]], "next": more})

    async def maintenance(self, request: web.Request) -> web.Response:
        """The next window of each Maintenance within a week, and the checks that it covers."""
        now = time.time()
        coming = self.calendar.between(now, now + 7 * DAY)
        windows = list({it.id.partition("/")[0]: it for it in reversed(coming)}.values())

        async def namespaces() -> set[str]:
            return {window.namespace for window in windows}

        visible = await self.access.visible(request, namespaces)
        windows = sorted(
            (it for it in windows if visible is None or it.namespace in visible),
            key=lambda it: it.start,
        )
        covers = windows and windows[0].start <= now and request.query.get("checks") != "false"
        items = await queries.items(self.database, now) if covers else []
        return replies.json(
            {
                "maintenance": [
                    {
                        "namespace": it.namespace,
                        "reason": it.reason,
                        "start": _time(it.start),
                        "end": _time(it.end),
                        "active": it.start <= now,
                        "checks": [
                            c.id
                            for c in items
                            if it.start <= now and it.selects(c.canary_namespace, c.labels)
                        ],
                    }
                    for it in windows
                ]
            }
        )

    async def objectives(self, request: web.Request) -> web.Response:
        """Of the checks that have an objective, or of those that are named."""
        ids, now = (
            [replies.check_id(id) for id in request.query.getall("check", [])[:100]],
            time.time(),
        )
        items = [it for it in await self._items(request, ids=ids) if ids or it.objective]
        ranges = [(now - OBJECTIVE_SECONDS, now), (now - 3600, now)]
        shown = []
        for item, (month, hour) in await self._times(items, ranges):
            left = item.objective and round(100 * month.budget_left(item.objective), 3)
            burn = item.objective and hour.burn_rate(item.objective)
            shown.append(
                _figures(item, month) | {"budget_left": left, "burn_rate": burn and round(burn, 2)}
            )
        return replies.json({"checks": shown})

    async def report(self, request: web.Request) -> web.Response:
        text = request.query.get("month") or datetime.now(UTC).strftime("%Y-%m")
        try:
            first = datetime.strptime(text, "%Y-%m").replace(tzinfo=UTC)
            start, end = first.timestamp(), (first + timedelta(31)).replace(day=1).timestamp()
        except (ValueError, OverflowError):
            raise replies.error(web.HTTPBadRequest, "month must have the form 2027-01") from None
        items, end = await self._items(request, retired=True), min(end, time.time())
        wanted = incidents.Filter({it.canary_namespace for it in items}, since=start, until=end)
        by_check = defaultdict[str, list[Incident]](list)
        for incident in await incidents.matching(self.database, wanted, _MOST_IN_A_REPORT):
            if incident.start >= start:
                by_check[incident.check_id].append(incident)
        shown = []
        for item, [times] in await self._times(items, [(start, end)]):
            if (
                times.up
                or times.down
                or by_check[item.id]
                or item.created_at.timestamp() < end <= item.updated_at.timestamp() + 3 * DAY
            ):
                lengths = [
                    it.end - it.start for it in by_check[item.id] if it.ending == "recovered"
                ]
                mean = round(sum(lengths) / len(lengths), 1) if lengths else None
                shown.append(
                    _figures(item, times)
                    | {"incidents": len(by_check[item.id]), "mean_seconds_to_recover": mean}
                )
        return replies.json({"month": text, "checks": shown if start < end else []})

    async def _items(self, request: web.Request, **which: Any) -> list[Item]:
        visible = await self.access.visible(request, partial(queries.namespaces, self.database))
        found = await queries.items(self.database, time.time(), **which)
        found.sort(key=lambda it: (it.canary_namespace, it.canary_name, it.name))
        named = (
            it for it in found if request.query.get("namespace") in (None, it.canary_namespace)
        )
        return [it for it in named if visible is None or it.canary_namespace in visible]

    async def _times(
        self, items: list[Item], ranges: list[tuple[float, float]]
    ) -> list[tuple[Item, list[Times]]]:
        """The first range must hold the others."""
        windows, found = await self.calendar.past(ranges[0][0], time.time()), []
        for first in range(0, len(items), spans.CHECKS_AT_ONCE):
            some = items[first : first + spans.CHECKS_AT_ONCE]
            stored = await spans.of(self.database, some, *ranges[0])
            for item in some:
                excused = spans.excused(windows, item.canary_namespace, item.labels)
                found.append(
                    (item, [availability.times(stored[item.id], excused, *it) for it in ranges])
                )
            await asyncio.sleep(0)
        return found


def _figures(item: Item, times: Times) -> dict[str, Any]:
    names = {
        name: getattr(item, name) for name in ("id", "canary_namespace", "canary_name", "name")
    }
    share = times.availability
    # Rounded down, so that a check that was down never shows 100%.
    percent = None if share is None else int(share * 100_000) / 1000
    seconds = {f"{name}_seconds": round(value, 1) for name, value in times._asdict().items()}
    return names | {"objective": item.objective, "availability": percent} | seconds


def _shown(incident: Incident, now: float) -> dict[str, Any]:
    fields = msgspec.structs.asdict(incident)
    for name in ("opened", "closed", "quiet"):
        del fields[name]
    times = {
        "start": _time(incident.start),
        "end": _time(incident.end) if incident.closed else None,
    }
    return fields | times | {"seconds": round((incident.end or now) - incident.start, 1)}


def _position(text: str) -> tuple[int, str]:
    start, _, id = text.partition("_")
    if not (start.isdecimal() and len(start) < 19):
        raise replies.error(web.HTTPBadRequest, "after must be the `next` of an earlier reply")
    return int(start), id


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
