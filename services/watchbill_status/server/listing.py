"""`/api/checks`: one page of the checks, filtered and in order, with the counts of them all."""

import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass

from aiohttp import web

from checkstore import checks, incidents
from checkstore.checks import Which
from checkstore.columns import key_of
from checkstore.database import Database
from checkstore.incidents import OF_CHECKS
from k8score import replies
from watchbill_status.calendar import Calendar
from watchbill_status.decisions.board import ORDER, Board, Filter
from watchbill_status.decisions.maintenance import Cover, Window
from watchbill_status.resources import Resources
from watchbill_status.server import parameters, streams
from watchbill_status.server.access import Access
from watchbill_status.server.following import Follower

MAX_LISTED = 5000
_MAX_TERMS = 100
_MAX_SUGGESTIONS = 1000
_MAX_INCIDENTS = 1000


@dataclass(frozen=True)
class Listing:
    database: Database
    follower: Follower
    calendar: Calendar
    resources: Resources
    access: Access
    is_stale: Callable[[], Awaitable[bool]]

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/checks", self.checks)]

    async def checks(self, request: web.Request) -> web.Response:
        query, now = request.query, time.time()
        offset = parameters.number(query, "offset", 0, 10**8)
        limit = parameters.number(query, "limit", 50, MAX_LISTED)
        opened = key_of(parameters.check_id(query["open"])) if "open" in query else None

        async def homes() -> set[str]:
            return (await self.follower.board(now)).homes()

        visible = await self.access.visible(request, homes)
        ongoing = incidents.Filter(namespaces=visible, open=True, kinds=OF_CHECKS)
        found = await incidents.matching(self.database, ongoing, _MAX_INCIDENTS)
        board = await self.follower.board(now)
        labels = board.labels(visible)
        view = board.view(wanted := _filter(request, labels), visible)
        keys, total = view.keys(offset, limit), view.total
        matching = set(view.keys()) if found and any(wanted) else board.rows
        windows = self.calendar.between(now, now)
        cover = Cover(windows)
        excused = _in_maintenance(board, windows, cover, visible)
        read = await checks.find(self.database, now, Which([*keys, *filter(None, [opened])]))
        seen = {
            key_of(it.id): it for it in read if visible is None or it.canary_namespace in visible
        }
        listed = [seen[key] for key in keys if key in seen]
        return await streams.json(
            checks=listed,
            total=total,
            counts=view.counts,
            counts_in_maintenance=excused,
            warnings=view.warnings,
            stale=await self.is_stale(),
            problems=self.resources.problems if visible is None else [],
            open=seen.get(opened or 0),
            in_maintenance=[it.id for it in listed if cover.windows(it)],
            with_incident=[it.check_id for it in found if key_of(it.check_id) in matching],
            namespaces=board.namespaces(visible)[:_MAX_SUGGESTIONS],
            labels=labels[:_MAX_SUGGESTIONS],
        )


def _in_maintenance(
    board: Board, windows: list[Window], cover: Cover, visible: Container[str] | None
) -> Counter[str]:
    """How many checks of each state the windows cover."""
    homes = {it.namespace for it in windows if visible is None or it.namespace in visible}
    rows = board.rows.values() if homes else ()
    silenced = {key_of(it.check) for it in windows if it.check}
    counts = Counter[str](row.state for row in rows if row.home in homes and row.key in silenced)
    alike = Counter(
        (it.home, it.labels, it.state) for it in rows if it.home in homes and it.key not in silenced
    )
    for (home, pairs, state), count in alike.items():
        labels = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        if cover.selects(home, labels):
            counts[state] += count
    return counts


def _filter(request: web.Request, known_labels: list[str]) -> Filter:
    query, labels = request.query, []
    for text in query.getall("label", []):
        labels += [text.strip()] if text.strip() in known_labels else _terms(text)
    words = _terms(query.get("q", ""))
    if len(labels) + len(words) > _MAX_TERMS:
        message = f"a search takes up to {_MAX_TERMS} words and labels; put a phrase in quotes"
        raise replies.error(web.HTTPBadRequest, message)
    if query.get("state", "") not in ("", "warning", *ORDER):
        raise replies.error(web.HTTPBadRequest, f"state must be warning, {', '.join(ORDER)}")
    return Filter(query.get("state", ""), query.get("namespace", ""), labels, words)


def _terms(text: str) -> list[str]:
    """Spaces and commas separate them, except between double quotes."""
    found = re.findall(r'(?:"[^"]*"|[^\s,])+', text)
    return list(dict.fromkeys(re.sub(r'"([^"]*)"', r"\1", term) for term in found))
