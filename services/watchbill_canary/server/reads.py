"""The routes that only read, and the status page that is built on them."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import msgspec
from aiohttp import web

from k8score import Selector
from watchbill_canary.history import queries
from watchbill_canary.history.retention import Retention
from watchbill_canary.history.schema import SECOND
from watchbill_canary.history.writer import Writer
from watchbill_canary.probe import Runtime
from watchbill_canary.server import replies
from watchbill_canary.server.access import Access
from watchbill_canary.text import matches
from watchbill_canary.topology import rollup
from watchbill_canary.topology.rollup import View

_MAX_CHECKS_AT_ONCE = 100
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{
        f"/{n}.js": (f"{n}.js", "text/javascript")
        for n in ("page", "draw", "detail", "tree", "incidents")
    },
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True)
class Reads:
    runtime: Runtime
    writer: Writer
    retention: Retention
    name: str
    access: Access
    is_stale: Callable[[], bool]

    def routes(self) -> list[web.RouteDef]:
        return [
            *(web.get(path, _page) for path in _PAGE),
            web.get("/api/summary", self.summary),
            web.post("/api/summary", self.summary),
            web.get("/api/graph", self.graph),
            web.get("/api/results", self.results),
            web.get("/api/details", self.details),
            web.get("/api/outages", self.outages),
            web.get("/api/topology", self.topology),
        ]

    async def summary(self, request: web.Request) -> web.Response:
        started = time.monotonic()
        visible = await self.access.visible(
            request, partial(queries.namespaces, self.writer.database)
        )
        items = msgspec.Raw(
            f"[{','.join(await queries.summary(self.writer.database, time.time(), visible))}]"
        )
        return self._timed(started, checks_summary=items, stale=self.is_stale())

    async def graph(self, request: web.Request) -> web.Response:
        started, now, query = time.monotonic(), round(time.time() * SECOND), request.query
        check = await self._check(request, query.get("check", ""))
        start = replies.moment(query.get("since") or query.get("start") or "1h", now)
        end = replies.moment(query.get("until") or query.get("end") or "0s", now)
        if start >= end:
            raise replies.error(web.HTTPBadRequest, "the start must lie before the end")
        graph = await queries.graph(self.writer.database, self.retention, check, start, end, now)
        return self._timed(started, **graph)

    async def results(self, request: web.Request) -> web.Response:
        checks = [replies.check_id(id) for id in request.query.getall("check", [""])]
        if len(checks) > _MAX_CHECKS_AT_ONCE:
            raise replies.error(web.HTTPBadRequest, f"name at most {_MAX_CHECKS_AT_ONCE} checks")
        limit, seen = (
            replies.number(request.query, "limit", 50, 100),
            await self._seen(request, checks),
        )
        database, failed = self.writer.database, request.query.get("failed") == "true"
        return replies.json(
            {
                id: await queries.recent(database, id, limit * (id in seen), failed=failed)
                for id in checks
            }
        )

    async def outages(self, request: web.Request) -> web.Response:
        check = await self._check(request, request.query.get("check", ""))
        start = replies.moment(request.query.get("since") or "1h", round(time.time() * SECOND))
        return replies.json({"outages": await queries.outages(self.writer.database, check, start)})

    async def details(self, request: web.Request) -> web.Response:
        check = await self._check(request, request.query.get("key", ""))
        at = replies.moment(request.query.get("time", ""), round(time.time() * SECOND))
        if (detail := await queries.detail(self.writer.database, check, at)) is None:
            raise replies.error(web.HTTPNotFound, "the check has no result at that time")
        return replies.json(detail)

    async def topology(self, request: web.Request) -> web.Response:
        query = request.query
        depth = replies.number(query, "depth", 5, 100)
        try:
            labels = Selector.parse(query.get("labels", ""))
        except ValueError as error:
            raise replies.error(web.HTTPBadRequest, f"labels: {error}") from None
        trees, checks = await rollup.load(self.writer.database)

        async def namespaces() -> set[str]:
            return {tree.namespace for tree in trees} | {it.canary_namespace for it in checks}

        if (visible := await self.access.visible(request, namespaces)) is not None:
            trees = [tree for tree in trees if tree.namespace in visible]
            checks = [check for check in checks if check.canary_namespace in visible]
        trees.sort(key=lambda tree: (tree.namespace, tree.name))
        roots = [await rollup.view(self.runtime, tree, trees, checks) for tree in trees]
        every = [each for root in roots for each in rollup.walk(root)]
        if id := query.get("id"):
            roots = [each for each in every if each["id"] == id][:1]
            if not roots:
                raise replies.error(web.HTTPNotFound, "no component has this id")

        def wanted(it: View) -> bool:
            return labels.matches(it["labels"]) and all(
                matches(it[name], [query.get(name, "")])
                for name in ("type", "status", "health", "owner")
            )

        def pruned(views: list[View], levels: int) -> list[View]:
            """Keeps the way to each match."""
            kept = [
                it | {"components": pruned(it["components"], levels - 1) if levels else []}
                for it in views
                if any(map(wanted, rollup.walk(it)))
            ]
            if by := query.get("sortBy"):
                kept.sort(key=lambda it: _rank(it, by), reverse=query.get("sortOrder") == "desc")
            return kept

        shown = pruned(roots, depth)
        if query.get("flatten") == "true":
            flat = (each for root in shown for each in rollup.walk(root))
            shown = [each | {"components": []} for each in flat if wanted(each)]
        tags: dict[str, set[str]] = {}
        for each in every:
            for key, value in each["labels"].items():
                tags.setdefault(key, set()).add(value)
        facets = {"healthStatuses": "health", "teams": "owner", "types": "type"}
        return replies.json(
            {name: sorted({it[field] for it in every} - {""}) for name, field in facets.items()}
            | {"components": shown, "tags": {key: sorted(values) for key, values in tags.items()}}
        )

    async def _seen(self, request: web.Request, ids: list[str]) -> set[str]:
        """Those of the checks that the reader may see."""
        homes: dict[str, str] = {}

        async def namespaces() -> Iterable[str]:
            found = await queries.items(self.writer.database, 0, ids=ids, retired=True)
            homes.update({item.id: item.canary_namespace for item in found})
            return homes.values()

        visible = await self.access.visible(request, namespaces)
        return {id for id in ids if visible is None or homes.get(id) in visible}

    async def _check(self, request: web.Request, id: str) -> str:
        if not await self._seen(request, [replies.check_id(id)]):
            raise replies.error(web.HTTPNotFound, "you can see no check with this id")
        return id

    def _timed(self, started: float, **fields: Any) -> web.Response:
        duration = round((time.monotonic() - started) * 1000)
        return replies.json({"runnerName": self.name, "duration": duration, **fields})


async def _page(request: web.Request) -> web.Response:
    name, type = _PAGE[request.path]
    body = (files("watchbill_canary.server") / "page" / name).read_bytes()
    return web.Response(body=body, content_type=type, charset="utf-8", headers=_PAGE_HEADERS)


def _rank(view: View, by: str) -> tuple[float, str]:
    """By name, or with `field:NAME` by that property."""
    named = [p for p in view["properties"] if p.get("name") == by.removeprefix("field:")]
    if not (by.startswith("field:") and named):
        return 0, view["name"]
    value = named[0].get("value")
    return value if isinstance(value, int | float) else 0, str(named[0].get("text", ""))
