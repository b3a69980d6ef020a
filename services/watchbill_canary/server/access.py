"""Who reads, and which namespaces they see: those whose Canaries Kubernetes lets them list."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable

from aiohttp import web
from cachetools import TTLCache

from k8score import Client, Error, User, authenticate, authorize
from watchbill_canary.history.schema import Unavailable
from watchbill_canary.probe import Invalid
from watchbill_canary.server import replies
from watchbill_canary.server.oidc import Oidc

CACHE_SECONDS = 30
_REVIEWS_AT_ONCE = 10


class Access:
    """Without a client there is no login, and everybody sees everything."""

    def __init__(self, client: Callable[[], Awaitable[Client]] | None, oidc: Oidc | None) -> None:
        self._client, self._oidc = client, oidc
        self._users: TTLCache[bytes, User | None] = TTLCache(4096, CACHE_SECONDS)
        self._allowed: TTLCache[tuple[object, ...], bool] = TTLCache(65536, CACHE_SECONDS)
        self._reviews = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/me", self._me), *(self._oidc.routes() if self._oidc else ())]

    async def visible(
        self, request: web.Request, candidates: Callable[[], Awaitable[Iterable[str]]]
    ) -> set[str] | None:
        """The reader's namespaces among the candidates, or None for all. Raises 401 or 503."""
        try:
            if not (user := await self._user(request)) or await self._may_list(user, ""):
                return None
            names = sorted(set(await candidates()) - {""})
            verdicts = await asyncio.gather(*(self._may_list(user, name) for name in names))
        except Unavailable:
            raise
        except (Error, Invalid):
            raise replies.unavailable("Kubernetes cannot be asked who may see what") from None
        return {name for name, allowed in zip(names, verdicts, strict=True) if allowed}

    async def _me(self, request: web.Request) -> web.Response:
        session = self._oidc and await self._oidc.user(request)
        return replies.json({"user": session[0] if session else None})

    async def _user(self, request: web.Request) -> User | None:
        if not self._client:
            return None
        if (header := request.headers.get("Authorization", "")).lower().startswith("bearer "):
            if (key := hashlib.sha256(header.encode(errors="replace")).digest()) not in self._users:
                async with self._reviews:
                    self._users[key] = await authenticate(await self._client(), header)
            if user := self._users.get(key):
                return user
        elif self._oidc and (session := await self._oidc.user(request)):
            return User(username=session[0], groups=(*session[1], "system:authenticated"))
        headers = {
            "WWW-Authenticate": "Bearer",
            **({"X-Login": "auth/login"} if self._oidc else {}),
        }
        raise replies.error(
            web.HTTPUnauthorized, "log in, or give a Kubernetes bearer token", **headers
        )

    async def _may_list(self, user: User, namespace: str) -> bool:
        assert self._client
        if (allowed := self._allowed.get(key := (repr(user), namespace))) is None:
            what = {"verb": "list", "group": "canaries.flanksource.com", "resource": "canaries"}
            async with self._reviews:
                allowed = await authorize(await self._client(), user, **what, namespace=namespace)
            self._allowed[key] = allowed
        return allowed
