"""One visit, as a new browser would make it: its own connections and cookies, then nothing."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any, Self

import aiohttp
import msgspec
from multidict import CIMultiDict
from yarl import URL

from k8score import UNDECODABLE
from watchbill_canary.clients import network
from watchbill_canary.clients.web import wire
from watchbill_canary.clients.web.parsing import MAX_BODY_BYTES, Broken
from watchbill_canary.clients.web.tls import Trust
from watchbill_canary.probe import Context, Failure, Invalid
from watchbill_canary.text import decoded

_DEFAULT_HEADERS = {"User-Agent": f"canary-checker/{version('watchbill')}", "Accept": "*/*"}
_LONGEST_UNICODE_URL = 8192
_REDIRECTS = {301, 302, 303, 307, 308}
# Any other header may be a credential, whatever its name.
_PUBLIC_HEADERS = {"accept", "accept-encoding", "accept-language", "content-type", "user-agent"}


@dataclass(slots=True)
class Request:
    url: URL
    method: str = "GET"
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    body: bytes | None = None
    identify: bool = True
    """Whether the client certificate is offered."""

    def with_headers(self, headers: Mapping[str, str]) -> Self:
        merged = self.headers.copy()
        merged.update(headers)
        return replace(self, headers=merged)


@dataclass(slots=True)
class Reply:
    url: URL
    status: int
    headers: CIMultiDict[str]
    body: bytes
    certificates: dict[str, bytes]
    """The leaf of each TLS host on the way."""

    @property
    def text(self) -> str:
        charset = re.search(r"charset=\"?([\w-]+)", self.headers.get("Content-Type", ""), re.I)
        return decoded(self.body, charset[1] if charset else None)

    def json(self) -> Any:
        """Raises ValueError."""
        try:
            return msgspec.json.decode(self.text)
        except UNDECODABLE as error:
            raise ValueError(f"the reply is not JSON: {error}") from None


Send = Callable[[Request], Awaitable[Reply]]
Login = Callable[[Request, Send], Awaitable[Reply]]
"""Sends a request with credentials, in as many exchanges as its scheme takes."""


def bounded_url(text: str, *, encoded: bool = False) -> URL:
    """Raises ValueError. IDNA takes quadratic time, and a target can send a host of any length."""
    if len(text) > _LONGEST_UNICODE_URL and not text.isascii():
        raise ValueError("the URL is too long")
    return URL(text, encoded=encoded)


@lru_cache(maxsize=256)  # a check parses its URL to validate it, and again to use it
def parse_url(text: str) -> URL:
    try:
        url = bounded_url(text)
    except ValueError:
        raise Invalid("the URL is malformed") from None  # the cause may quote a password
    if url.scheme not in ("http", "https") or not url.host:
        raise Invalid("the URL must start with http:// or https:// and a host")
    # Servers may tell %2F from /, so what is already well formed is sent as it was written.
    return URL(text, encoded=True) if "%" in text and re.fullmatch(r"[!-~]+", text) else url


class Visit:
    """Has no deadline of its own. Every failure is a Failure that names the host and the cause."""

    def __init__(self, context: Context, trust: Trust, limit: int = MAX_BODY_BYTES) -> None:
        self._context, self._trust, self._limit = context, trust, limit
        self._wires: list[tuple[object, wire.Wire]] = []
        self._cookies: aiohttp.CookieJar | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _origin, connection in self._wires:
            connection.close()

    async def prepare_tls(self) -> None:
        """Loads the certificates now, so that this is not counted as the server's time."""
        await self._trust.ssl_context()

    async def fetch(
        self,
        request: Request,
        login: Login | None = None,
        max_redirects: int = 10,
        may_follow: Callable[[URL], Awaitable[bool]] | None = None,
    ) -> Reply:
        """Follows redirects. Once they leave the first origin, all credentials stay behind."""
        certificates: dict[str, bytes] = {}
        for _ in range(max_redirects + 1):
            reply = await (login(request, self.send) if login else self.send(request))
            reply.certificates = certificates = certificates | reply.certificates
            if not (max_redirects and reply.status in _REDIRECTS and "Location" in reply.headers):
                return reply
            target = _location(reply)
            if may_follow and not await may_follow(target):
                return reply
            if reply.status <= 303 and request.method != "HEAD":
                request = replace(request, method="GET", body=None, headers=request.headers.copy())
                for name in ("Content-Type", "Content-Length"):
                    request.headers.popall(name, None)
            if not same_site(request.url, target):
                request, login = anonymous(request), None
                body = (request.body or b"").decode(errors="replace")
                if self._context.redactor.text(body) != body:
                    raise Failure(f"refusing to send a secret in the body on to {target.host}")
            request = replace(request, url=target)
        raise Failure(f"stopped after {max_redirects} redirects")

    async def send(self, request: Request) -> Reply:
        """One exchange."""
        url, host = request.url, request.url.host_port_subcomponent or ""
        encoded = self._encode(request, host)
        origin = (url.scheme, host, request.identify)
        while True:
            reused = next((w for key, w in self._wires if key == origin and w.reusable), None)
            connection = reused or await self._connect(request, origin)
            try:
                message = await connection.exchange(encoded, head_only=request.method == "HEAD")
                body = wire.decompressed(message, self._limit, gzip_asked=_asks_for_gzip(request))
                break
            except Broken as error:
                # A server may close an idle connection just as it is used again.
                if not (reused and isinstance(error, wire.Dropped) and request.method == "GET"):
                    raise Failure(f"{host}: {error}") from None
            finally:
                if not connection.reusable:
                    connection.close()
                    self._wires.remove((origin, connection))
        if "Set-Cookie" in message.headers:
            if self._cookies is None:
                self._cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
            self._cookies.update_cookies_from_headers(message.headers.getall("Set-Cookie"), url)
        certificates = {host: connection.certificate} if connection.certificate else {}
        return Reply(url, message.status, message.headers, body, certificates)

    def _encode(self, request: Request, host: str) -> bytes:
        headers = CIMultiDict(Host=host, **_DEFAULT_HEADERS)
        headers.update(request.headers)
        if _asks_for_gzip(request):
            headers["Accept-Encoding"] = "gzip"
        if self._cookies and (kept := self._cookies.filter_cookies(request.url)):
            pairs = [f"{cookie.key}={cookie.coded_value}" for cookie in kept.values()]
            headers["Cookie"] = "; ".join([*headers.getall("Cookie", []), *pairs])
        body = request.body or b""
        if body or request.method in ("POST", "PUT", "PATCH") or "Content-Length" in headers:
            headers["Content-Length"] = str(len(body))
        headers.popall("Transfer-Encoding", None)
        return wire.encode(request.method, request.url.raw_path_qs, headers) + body

    async def _connect(self, request: Request, origin: object) -> wire.Wire:
        url, tls, failures = request.url, dict[str, Any](), []
        host, protocol = url.raw_host or "", partial(wire.Wire, self._limit)
        for name in _server_names(request) if url.scheme == "https" else [""]:
            if name:
                tls["ssl"] = await self._trust.ssl_context(identify=request.identify)
                tls["server_hostname"] = name
                tls["ssl_handshake_timeout"] = self._trust.handshake_seconds
            try:
                policy = self._context.policy
                _, connection = await network.connect(protocol, host, url.port or 0, policy, **tls)
            except Failure as failure:
                failures.append(failure)
                continue
            self._wires.append((origin, connection))
            return connection
        raise failures[0]


def _asks_for_gzip(request: Request) -> bool:
    """A range of a compressed body could not be decompressed."""
    return not ("Accept-Encoding" in request.headers or "Range" in request.headers)


def _server_names(request: Request) -> list[str]:
    """The names that the certificate may have, in the order in which to ask for them.

    A `Host` header with an address in the URL is how one checks a single server behind a balancer.
    """
    own = (request.url.raw_host or "").rstrip(".")
    given = re.fullmatch(
        r"((?:[\w-]{1,63}\.)*[\w-]{1,63})\.?(?::\d*)?", request.headers.get("Host", ""), re.ASCII
    )
    if not given or given[1].lower() == own:
        return [own]
    return [given[1], own] if network.is_address(own) else [own, given[1]]


def same_site(old: URL, new: URL) -> bool:
    """The same origin, or its upgrade from port 80 to TLS on 443."""
    ends = (old.scheme, old.port), (new.scheme, new.port)
    return old.host == new.host and (ends[0] == ends[1] or ends == (("http", 80), ("https", 443)))


def anonymous(request: Request) -> Request:
    public = [pair for pair in request.headers.items() if pair[0].lower() in _PUBLIC_HEADERS]
    return replace(request, headers=CIMultiDict(public), identify=False)


def _location(reply: Reply) -> URL:
    text = reply.headers["Location"]
    try:
        given = bounded_url(text, encoded=bool(re.fullmatch(r"[!-~]+", text)))
        target = reply.url.join(given).with_fragment(None)
        if target.scheme in ("http", "https") and target.host and target.port:
            return target.with_user(None)
    except ValueError:
        pass
    raise Failure(f"{reply.url.host} redirects to something that is not an HTTP URL")
