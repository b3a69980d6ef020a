"""The routes for incidents, maintenances, objectives and the monthly report."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from aiohttp import web

from checkstore import checks, incidents, notes
from checkstore.availability import DAY, OBJECTIVE_SECONDS, Interval, Times
from checkstore.checks import Check, Which
from checkstore.columns import SECOND, key_of, micro
from checkstore.incidents import OF_CHECKS, Incident
from checkstore.notes import Note
from checkstore.pacing import pace
from k8score import replies
from watchbill_status.decisions.maintenance import Cover, Window
from watchbill_status.decisions.trailing import BURN_WINDOWS
from watchbill_status.past import Past
from watchbill_status.server import parameters, streams
from watchbill_status.server.access import Access

_MOST_IN_A_REPORT = 1_000_000
_SHOWN = ["id", "check_id", "name", "type", "canary_name", "canary_namespace", "labels", "severity"]
_SHOWN += ["kind", "cause", "latest_cause", "ending", "suppressed_by", "pages"]


@dataclass(frozen=True)
class Reliability:
    past: Past
    access: Access

    def routes(self) -> list[web.RouteDef]:
        names = ("incidents", "maintenance", "objectives", "report")
        return [web.get(f"/api/{name}", getattr(self, name)) for name in names]

    async def incidents(self, request: web.Request) -> web.Response:
        query, now, database = request.query, time.time(), self.past.database
        homes = await self._homes(request, partial(incidents.namespaces, database))
        if query.get("state", "open") not in ("open", "closed"):
            raise replies.error(web.HTTPBadRequest, "state must be open or closed")
        since, until = (
            parameters.moment(query[name], micro(now)) / SECOND if name in query else None
            for name in ("since", "until")
        )
        wanted = incidents.Filter(
            namespaces=homes,
            checks=parameters.check_ids(request) or None,
            canary=query.get("canary"),
            kinds=query.getall("kind", [*OF_CHECKS, "posted"]),
            open=query["state"] == "open" if "state" in query else None,
            since=since,
            until=until,
            after=_position(query["after"]) if "after" in query else None,
        )
        limit = parameters.number(query, "limit", 100, 1000) or 1
        found = await incidents.matching(database, wanted, limit + 1)
        more = "{}_{}".format(*incidents.position(found[limit - 1])) if found[limit:] else ""
        downtimes = await self.past.downtimes(found[:limit], now)
        said = await notes.of(database, [it.id for it in found[:limit]])
        shown = [_shown(it, downtimes[it.id], said[it.id]) for it in found[:limit]]
        return await streams.json(incidents=shown, next=more)

    async def maintenance(self, request: web.Request) -> web.Response:
        """The next window of each Maintenance within a week, and the checks that it covers."""
        now = time.time()

        async def namespaces() -> set[str]:
            return {window.namespace for window in self.past.calendar.between(now, now + 7 * DAY)}

        visible = await self.access.visible(request, namespaces)
        coming = reversed(self.past.calendar.between(now, now + 7 * DAY))
        first = {it.id.partition("/")[0]: it for it in coming}.values()
        windows = [it for it in first if visible is None or it.namespace in visible]
        windows.sort(key=lambda it: it.start)
        active, covered = (
            [it for it in windows if it.start <= now],
            defaultdict[str, list[str]](list),
        )
        if active and request.query.get("checks") != "false":
            cover, which = Cover(active), Which(homes={it.namespace for it in active})
            for check in await checks.find(self.past.database, now, which):
                await pace()
                for window in cover.windows(check):
                    covered[window.id].append(check.id)
        return replies.json({"maintenance": [_window(it, covered[it.id], now) for it in windows]})

    async def objectives(self, request: web.Request) -> web.Response:
        """Of the checks that have an objective, or of those that are named."""
        keys, now = list(map(key_of, parameters.check_ids(request))), time.time()
        found = await self._checks(request, Which(keys or None, with_objective=not keys), now)
        shown = {}
        async for check, line in self.past.trailing(found, now):
            month = line.times(now - OBJECTIVE_SECONDS, now)
            hour = line.times(now - BURN_WINDOWS["1h"], now)
            left = check.objective and round(100 * month.budget_left(check.objective), 3)
            burn = check.objective and hour.burn_rate(check.objective)
            budget = {"budget_left": left, "burn_rate": burn and round(burn, 2)}
            shown[check.id] = _figures(check, month) | budget
        return await streams.json(checks=[shown[it.id] for it in found])

    async def report(self, request: web.Request) -> web.Response:
        month, now = request.query.get("month") or datetime.now(UTC).strftime("%Y-%m"), time.time()
        start, end = _month(month)
        found, end = await self._checks(request, Which(retired=True), now), min(end, now)
        homes = {it.canary_namespace for it in found}
        # An incident belongs to the month in which it starts, and may end in a later one.
        wanted = incidents.Filter(homes, kinds=OF_CHECKS, started_since=start, until=end)
        begun = await incidents.matching(self.past.database, wanted, _MOST_IN_A_REPORT)
        downtimes = await self.past.downtimes(begun, now, found)
        by_check = defaultdict[str, list[tuple[Incident, float]]](list)
        for incident in begun:
            if (seconds := downtimes[incident.id]) is not None:
                by_check[incident.check_id].append((incident, seconds))

        shown = []
        async for check, line in self.past.timelines(
            found if start < end else [], start, end, now, lambda _: [(start, end)]
        ):
            times, counted = line.times(start, end), by_check[check.id]
            existed = check.created_at.timestamp() < end <= check.updated_at.timestamp() + 3 * DAY
            if times.up or times.down or counted or existed:
                lengths = [seconds for it, seconds in counted if it.ending == "recovered"]
                mean = round(sum(lengths) / len(lengths), 1) if lengths else None
                recovery = {"incidents": len(counted), "mean_seconds_to_recover": mean}
                shown.append(_figures(check, times) | recovery)
        return await streams.json(month=month, checks=shown)

    async def _homes(
        self, request: web.Request, candidates: Callable[[], Awaitable[set[str]]]
    ) -> set[str] | None:
        """The namespaces that the reader may see and asks for, or None for all."""
        visible = await self.access.visible(request, candidates)
        if "\0" in "".join(request.query.values()):
            raise replies.error(web.HTTPBadRequest, "no value may hold a NUL")
        if namespace := request.query.get("namespace"):
            return {namespace} if visible is None else visible & {namespace}
        return visible

    async def _checks(self, request: web.Request, which: Which, now: float) -> list[Check]:
        homes = await self._homes(request, partial(checks.homes, self.past.database))
        return await checks.find(self.past.database, now, which._replace(homes=homes))


def _month(text: str) -> Interval:
    try:
        first = datetime.strptime(text, "%Y-%m").replace(tzinfo=UTC)
        return first.timestamp(), (first + timedelta(31)).replace(day=1).timestamp()
    except (ValueError, OverflowError):
        raise replies.error(web.HTTPBadRequest, "month must have the form 2027-01") from None


def _window(window: Window, covered: list[str], now: float) -> dict[str, Any]:
    return {
        "namespace": window.namespace,
        "reason": window.reason,
        "start": _time(window.start),
        "end": _time(window.end),
        "active": window.start <= now,
        "checks": covered,
        "silence": {"id": window.id, "check": window.check, "by": window.by}
        if window.check
        else None,
    }


def _figures(check: Check, times: Times) -> dict[str, Any]:
    share = times.availability
    return {
        "id": check.id,
        "canary_namespace": check.canary_namespace,
        "canary_name": check.canary_name,
        "name": check.name,
        "objective": check.objective,
        # Rounded down, so that a check that was down never shows 100%.
        "availability": None if share is None else int(share * 100_000) / 1000,
        "up_seconds": round(times.up, 1),
        "down_seconds": round(times.down, 1),
        "maintenance_seconds": round(times.maintenance, 1),
        "unobserved_seconds": round(times.unobserved, 1),
    }


def _shown(incident: Incident, seconds: float | None, said: list[Note]) -> dict[str, Any]:
    first = next((it for it in said if it.kind == "acknowledgement"), None)
    return {name: getattr(incident, name) for name in _SHOWN} | {
        "start": _time(incident.start),
        "end": _time(incident.end) if incident.closed else None,
        "seconds": round(seconds or 0, 1),
        "in_maintenance": seconds is None,
        "acknowledged": first and {"by": first.by, "at": _time(first.at)},
        "updates": [
            {
                "at": _time(it.at),
                "by": it.by,
                "status": it.status,
                "text": it.text,
                "public": it.public,
            }
            for it in said
            if it.kind == "update"
        ],
    }


def _position(text: str) -> tuple[int, str]:
    start, _, id = text.partition("_")
    if not (start.isdecimal() and len(start) < 19):
        raise replies.error(web.HTTPBadRequest, "after must be the `next` of an earlier reply")
    return int(start), id


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
