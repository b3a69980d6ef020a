"""Serves the StatusPages, with no login."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

import pagekit
from checkstore.database import Unavailable
from checkstore.pacing import pace
from pagekit import Document
from watchbill_status.api import StatusPage
from watchbill_status.decisions.published import Published, Shown
from watchbill_status.past import Past
from watchbill_status.resources import Resources
from watchbill_status.server import public_pages
from watchbill_status.server.publishing import Publisher

log = logging.getLogger(__name__)
T = TypeVar("T")

CACHE_SECONDS = 5
_PATIENCE_SECONDS = 3
"""For how long a database that hangs keeps readers from the last good page."""
_UNREAD_SECONDS = 60
"""A page that nobody reads is still made this often, so that there is a last good one."""
_LOOK_SECONDS = 0.2
"""A page is made this soon after a start or an edit, so that its first reader need not wait."""


@dataclass
class _Shared(Generic[T]):
    """Anybody may ask, so all who do share one making, whose result is kept for a moment."""

    make: Callable[[], Awaitable[T]]
    last: T | None = None
    _good_until: float = 0
    _making: asyncio.Task[T] | None = None
    _began: float = 0

    async def get(self, *, is_patient: bool = True) -> T:
        """Raises Unavailable, or unless it is patient also TimeoutError."""
        now = time.monotonic()
        if self.last is not None and now < self._good_until:
            return self.last
        if not self._making:
            self._making, self._began = asyncio.create_task(self._make_and_keep()), now
        async with asyncio.timeout(None if is_patient else self._began + _PATIENCE_SECONDS - now):
            return await asyncio.shield(self._making)

    async def _make_and_keep(self) -> T:
        try:
            self.last = made = await self.make()
            self._good_until = time.monotonic() + CACHE_SECONDS
            return made
        finally:
            self._making = None


@dataclass(frozen=True)
class _Edition:
    published: Published
    page: Document
    feed: Document


class _Site:
    """All that is served of one StatusPage."""

    def __init__(self, page: StatusPage, publisher: Publisher) -> None:
        self.page, self.publisher = page, publisher
        self.editions, self._due = _Shared(self._make_edition), 0.0
        self._outdated, self._states = _Shared(self._make_outdated), _Shared(self._make_states)

    async def html(self) -> Document:
        edition, is_current = await self._edition()
        return edition.page if is_current else await self._outdated.get()

    async def feed(self) -> Document:
        return (await self._edition())[0].feed

    async def state_of(self, group: str) -> Shown:
        try:
            return (await self._states.get(is_patient=False))[group]
        except (Unavailable, TimeoutError):
            return "unknown"

    async def keep_ready(self) -> None:
        if time.monotonic() < self._due:
            return
        last = self.editions.last
        try:
            if not last or time.time() - last.published.at >= _UNREAD_SECONDS:
                await self.editions.get()
        except Unavailable:
            pass
        except Exception:
            log.exception("cannot make the StatusPage %s/%s", *self.page.key)
        self._due = time.monotonic() + CACHE_SECONDS

    async def _edition(self) -> tuple[_Edition, bool]:
        last = self.editions.last
        try:
            return await self.editions.get(is_patient=last is None), True
        except (Unavailable, TimeoutError):
            if last is None:
                raise
            return last, False

    async def _make_edition(self) -> _Edition:
        it = await self.publisher.build(self.page, time.time())
        feed = Document(public_pages.feed(it), "application/atom+xml")
        return _Edition(it, await _html(it, None), feed)

    async def _make_outdated(self) -> Document:
        assert self.editions.last
        return await _html(self.editions.last.published, time.time())

    async def _make_states(self) -> dict[str, Shown]:
        return await self.publisher.states_of_groups(self.page, time.time())


@dataclass(frozen=True)
class Public:
    resources: Resources
    past: Past
    is_stale: Callable[[], Awaitable[bool]]
    _sites: dict[tuple[str, str], _Site] = field(default_factory=dict)

    def application(self) -> web.Application:
        app = web.Application(middlewares=[_in_words])
        app.router.add_get("/", self._to_only_page)
        app.router.add_get("/{namespace}/{name}", self._to_folder)
        app.router.add_get("/{namespace}/{name}/", self._page)
        app.router.add_get("/{namespace}/{name}/feed.atom", self._feed)
        app.router.add_get("/{namespace}/{name}/{group}.svg", self._badge)
        app.cleanup_ctx.append(self._while_served)
        return app

    async def _to_only_page(self, _: web.Request) -> web.Response:
        """A list of several would tell each one's readers of the others."""
        pages = self.resources.of(StatusPage)
        if len(pages) != 1:
            raise web.HTTPNotFound
        raise web.HTTPFound(f"./{pages[0].metadata.namespace}/{pages[0].metadata.name}/")

    async def _to_folder(self, request: web.Request) -> web.Response:
        raise web.HTTPFound(f"./{self._named(request).page.metadata.name}/")

    async def _page(self, request: web.Request) -> web.Response:
        return (await self._named(request).html()).reply(request)

    async def _feed(self, request: web.Request) -> web.Response:
        return (await self._named(request).feed()).reply(request)

    async def _badge(self, request: web.Request) -> web.Response:
        site, name = self._named(request), request.match_info["group"]
        if not any(group.name == name for group in site.page.spec.groups):
            raise web.HTTPNotFound
        return public_pages.badge(name, await site.state_of(name)).reply(request)

    def _named(self, request: web.Request) -> _Site:
        key = request.match_info["namespace"], request.match_info["name"]
        if not (page := next((it for it in self.resources.of(StatusPage) if it.key == key), None)):
            raise web.HTTPNotFound
        return self._site(page)

    def _site(self, page: StatusPage) -> _Site:
        """What an edit has taken off a page is not served again, not even as the last good one."""
        site = self._sites.get(page.key)
        if not site or (site.page is not page and site.page.spec != page.spec):
            publisher = site.publisher.successor() if site else Publisher(self.past, self.is_stale)
            site = self._sites[page.key] = _Site(page, publisher)
        site.page = page
        return site

    async def _while_served(self, _: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(self._keep_ready())
        yield
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    async def _keep_ready(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            pages = self.resources.of(StatusPage)
            for gone in self._sites.keys() - {it.key for it in pages}:
                del self._sites[gone]
            for site in list(map(self._site, pages)):
                await site.keep_ready()


async def _html(it: Published, outdated_at: float | None) -> Document:
    pieces = []
    for piece in public_pages.page(it, outdated_at):
        await pace()
        pieces.append(piece)
    policy = public_pages.policy(it)
    return await asyncio.to_thread(Document, "".join(pieces), "text/html", policy)


@web.middleware
async def _in_words(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The readers are people, so an error is a page too."""
    try:
        return await handler(request)
    except web.HTTPNotFound:
        text = "There is no status page at this address."
        return pagekit.notice("Not found", text).reply(request, 404)
    except Unavailable:
        text = "The status cannot be read at the moment. That says nothing of the service itself."
        return pagekit.notice("Status unknown", text, ("Try again", "")).reply(request, 503)
