"""One visit, as a new browser would make it: its own connections and cookies, then nothing."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.metadata import version
from typing import Any, Self

import aiohttp
import msgspec
from multidict import CIMultiDict
from yarl import URL

from k8score.errors import UNDECODABLE
from probing.clients.web import encodings, proxies, wire
from probing.clients.web.http2 import Http2
from probing.clients.web.links import Dialer, Link, Route
from probing.clients.web.parsing import MAX_BODY_BYTES, Broken, Message, TooLarge
from probing.clients.web.phases import FIRST_BYTE
from probing.clients.web.tls import Session, Trust
from probing.probe import Context, Failure, Inconclusive, Invalid
from probing.probe.context import Journey
from probing.text import decoded

_DEFAULT_HEADERS = {"User-Agent": f"canary-checker/{version('watchbill')}", "Accept": "*/*"}
_USUAL_LINES = "".join(f"{name}: {value}\r\n" for name, value in _DEFAULT_HEADERS.items())
_USUAL_LINES += "Accept-Encoding: gzip\r\n\r\n"
_UNPARSED = msgspec.json.Decoder(msgspec.Raw)
_PLAIN_URL = re.compile(
    r"(https?://[\w.:-]+)(?:(/[\w/=-]*(?:\.\w+)?)(?:\?([\w=&.-]+))?)?", re.ASCII
)
_CHARSET = re.compile(r"charset=\"?([\w-]+)", re.I)
_LONGEST_UNICODE_URL = 8192
_REDIRECTS = {301, 302, 303, 307, 308}
# Any other header may be a credential, whatever its name.
PUBLIC_HEADERS = {"accept", "accept-encoding", "accept-language", "content-type", "user-agent"}


@dataclass(slots=True)
class Request:
    url: URL
    method: str = "GET"
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    body: bytes | None = None
    identify: bool = True
    """Whether the client certificate is offered."""
    head_only: bool = False
    """The reply's body is not waited for."""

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
    sessions: dict[str, Session]
    """That of each TLS host on the way."""
    protocol: str = "HTTP/1.1"
    address: str = ""
    session: Session | None = None

    @property
    def text(self) -> str:
        charset = _CHARSET.search(self.headers.get("Content-Type", ""))
        return decoded(self.body, charset[1] if charset else None)

    def is_plain_json(self) -> bool:
        """Builds no values. If this says no, the body may still be JSON in another encoding."""
        try:
            return bool(_UNPARSED.decode(self.body))
        except UNDECODABLE:
            return False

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


def parse_url(text: str) -> URL:
    # Thousands of checks share few origins, and most paths have nothing to escape or resolve.
    if plain := _PLAIN_URL.fullmatch(text):
        origin, path, query = plain.groups("")
        scheme, authority = _origin(origin)
        return URL.build(
            scheme=scheme, authority=authority, path=path, query_string=query, encoded=True
        )
    return _parsed(text)


@lru_cache(maxsize=4096)
def _origin(text: str) -> tuple[str, str]:
    scheme, _, authority = str(_parsed(text)).partition("://")
    return scheme, authority


def _parsed(text: str) -> URL:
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

    def __init__(
        self,
        context: Context,
        trust: Trust,
        limit: int = MAX_BODY_BYTES,
        route: Route = Route(),  # noqa: B008 (a tuple)
        journey: Journey | None = None,
    ) -> None:
        """With a `journey`, its cookies are those of that journey."""
        self._context, self._limit, self._journey = context, limit, journey
        self.dialer = Dialer(context, trust, limit, route)
        self._links: list[Link] = []
        self._cookies: aiohttp.CookieJar | None = journey.cookies if journey else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for link in self._links:
            link.channel.close()

    async def fetch(
        self,
        request: Request,
        login: Login | None = None,
        max_redirects: int = 10,
        may_follow: Callable[[URL], Awaitable[bool]] | None = None,
    ) -> Reply:
        """Follows redirects. Once they leave the first origin, all credentials stay behind."""
        sessions: dict[str, Session] = {}
        for _ in range(max_redirects + 1):
            reply = await (login(request, self.send) if login else self.send(request))
            reply.sessions = sessions = sessions | reply.sessions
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
        encoded, origin = self._head(request, host), (url.scheme, host, request.identify)
        while True:
            reused = self._idle(origin) if self._links else None
            link = reused or await self._link(request, origin)
            self.dialer.phases.enter(FIRST_BYTE)
            try:
                message = await self._exchange(link, request, host, encoded)
                self.dialer.phases.enter(None)
                body = message.body
                if "Content-Encoding" in message.headers and not request.head_only:
                    body = encodings.decoded(message, self._limit, as_it_is=_wants_raw(request))
                break
            except Broken as error:
                # A server may close an idle connection just as it is used again.
                if not (reused and isinstance(error, wire.Dropped) and request.method == "GET"):
                    kind = Inconclusive if isinstance(error, TooLarge) else Failure
                    raise kind(f"{host}: {error}") from None
            finally:
                if not link.channel.reusable:
                    link.channel.close()
                    self._links.remove(link)
        if link.relay and message.status == 407:
            raise proxies.refusal(link.relay, "407, so it wants other credentials")
        if "Set-Cookie" in message.headers:
            self._keep_cookies(message.headers.getall("Set-Cookie"), url)
        session = link.session
        sessions = {host: session} if session and session.certificate else {}
        peer = message.protocol, link.address, session
        return Reply(url, message.status, message.headers, body, sessions, *peer)

    def _idle(self, origin: object) -> Link | None:
        return next((it for it in self._links if it.origin == origin and it.channel.reusable), None)

    async def _link(self, request: Request, origin: object) -> Link:
        host_header = request.headers.get("Host", "")
        link = await self.dialer.link(request.url, host_header, identify=request.identify)
        link.origin = origin
        self._links.append(link)
        return link

    def _head(self, request: Request, host: str) -> bytes:
        """In HTTP/1.1. Most requests have only our own headers, which need no checking."""
        method, target = request.method, request.url.raw_path_qs
        is_usual = method == "GET" and not (request.headers or request.body or self._cookies)
        if is_usual and (both := host + target).isprintable() and " " not in both:
            return f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{_USUAL_LINES}".encode()
        return wire.encode(method, target, self._headers(request, host))

    def _exchange(
        self, link: Link, request: Request, host: str, encoded: bytes
    ) -> Awaitable[Message]:
        """`encoded` is the head in HTTP/1.1, as a server takes it."""
        url, method, body = request.url, request.method, request.body or b""
        if isinstance(link.channel, Http2):
            headers = self._headers(request, host)
            return link.channel.exchange(method, url, headers, body, head_only=request.head_only)
        if link.relay:
            headers = self._headers(request, host)
            headers.update(proxies.authorization(link.relay, self._context))
            encoded = wire.encode(method, f"{url.origin()}{url.raw_path_qs}", headers)
        return link.channel.exchange(
            encoded + body, head_only=request.head_only or method == "HEAD"
        )

    def _keep_cookies(self, headers: list[str], url: URL) -> None:
        if self._cookies is None:
            self._cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        self._cookies.update_cookies_from_headers(headers, url)
        if self._journey:
            self._journey.cookies = self._cookies
            self._context.pass_on(cookie.value for cookie in self._cookies)

    def _headers(self, request: Request, host: str) -> CIMultiDict[str]:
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
        return headers


def _asks_for_gzip(request: Request) -> bool:
    """A range of a compressed body could not be decompressed."""
    return not ("Accept-Encoding" in request.headers or "Range" in request.headers)


def _wants_raw(request: Request) -> bool:
    return "Range" in request.headers or request.headers.get("Accept-Encoding") == "identity"


def same_site(old: URL, new: URL) -> bool:
    """The same origin, or its upgrade from port 80 to TLS on 443."""
    ends = (old.scheme, old.port), (new.scheme, new.port)
    return old.host == new.host and (ends[0] == ends[1] or ends == (("http", 80), ("https", 443)))


def anonymous(request: Request) -> Request:
    public = [pair for pair in request.headers.items() if pair[0].lower() in PUBLIC_HEADERS]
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
