"""One visit, as a new browser would make it: its own connections and cookies, then nothing."""

import os
import re
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, Self

import aiohttp
import msgspec
from aiohttp.connector import Connection
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from watchbill_canary.context import Context
from watchbill_canary.results import Failure, Invalid
from watchbill_canary.web.tls import Trust

MAX_BODY_BYTES = 10 << 20
_DEFAULT_HEADERS = {"User-Agent": f"canary-checker/{version('watchbill')}", "Accept": "*/*"}
_REDIRECTS = {301, 302, 303, 307, 308}
# Any other header may be a credential, whatever its name.
_PUBLIC_HEADERS = {"accept", "accept-encoding", "accept-language", "content-type", "user-agent"}
_NO_TIMEOUT = aiohttp.ClientTimeout()


@dataclass(slots=True)
class Request:
    url: URL
    method: str = "GET"
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    body: bytes | None = None
    identify: bool = True
    """Whether the client certificate is offered."""
    middlewares: tuple[aiohttp.ClientMiddlewareType, ...] = ()

    def with_headers(self, headers: Mapping[str, str]) -> Self:
        merged = self.headers.copy()
        merged.update(headers)
        return replace(self, headers=merged)


@dataclass(slots=True)
class Reply:
    url: URL
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes
    certificates: dict[str, bytes]
    """The leaf of each TLS host on the way."""

    @property
    def text(self) -> str:
        charset = re.search(r"charset=\"?([\w-]+)", self.headers.get("Content-Type", ""), re.I)
        try:
            text = self.body.decode(charset[1] if charset else "utf-8", "replace")
        except (LookupError, ValueError):
            text = self.body.decode(errors="replace")
        return text.removeprefix("\ufeff")

    def json(self) -> Any:
        """Raises ValueError."""
        try:
            return msgspec.json.decode(self.text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"the reply is not JSON: {error}") from None


Send = Callable[[Request], Awaitable[Reply]]
Login = Callable[[Request, Send], Awaitable[Reply]]
"""Sends a request with credentials, in as many exchanges as its scheme takes."""


class _Response(aiohttp.ClientResponse):
    certificate: bytes | None = None

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        # Afterwards is too late: a short reply releases its connection at once.
        if connection.transport and (tls := connection.transport.get_extra_info("ssl_object")):
            self.certificate = tls.getpeercert(binary_form=True)
        return await super().start(connection)


def parse_url(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        raise Invalid("the URL is malformed") from None  # the cause may quote a password
    if url.scheme not in ("http", "https") or not url.host:
        raise Invalid("the URL must start with http:// or https:// and a host")
    # Servers may tell %2F from /, so what is already well formed is sent as it was written.
    return URL(text, encoded=True) if "%" in text and re.fullmatch(r"[!-~]+", text) else url


class Visit:
    """Has no deadline of its own. Every failure is a Failure that names the host and the cause."""

    def __init__(self, context: Context, trust: Trust) -> None:
        self._context, self._trust = context, trust
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._socket, use_dns_cache=False),
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            response_class=_Response,
            timeout=_NO_TIMEOUT,
            max_field_size=65536,
        )
        # aiohttp would repeat a request that the server dropped, which hides the drop.
        self._session._retry_connection = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def prepare_tls(self) -> None:
        """Loads the certificates now, so that this is not counted as the server's time."""
        self._trust.ssl_context()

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
        url, options = request.url, dict[str, Any]()
        if url.scheme == "https":
            options["ssl"] = self._trust.ssl_context(identify=request.identify)
            options["timeout"] = aiohttp.ClientTimeout(sock_connect=self._trust.handshake_seconds)
        if request.body is not None:
            options |= {"data": request.body, "skip_auto_headers": ("Content-Type",)}
        headers = request.headers.copy()
        for name, value in _DEFAULT_HEADERS.items():
            headers.setdefault(name, value)
        try:
            async with self._session.request(
                request.method,
                url,
                headers=headers,
                allow_redirects=False,
                middlewares=request.middlewares,
                **options,
            ) as response:
                body = bytearray()
                while chunk := await response.content.readany():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        limit = f"{MAX_BODY_BYTES >> 20} MiB"
                        raise Failure(
                            f"the reply of {url.host} is larger than the limit of {limit}"
                        )
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise Failure(f"{url.host_port_subcomponent}: {_cause(error)}") from None
        except ValueError as error:
            raise Invalid(f"cannot send the request: {error}") from None
        leaf = getattr(response, "certificate", None)
        certificates = {url.host_port_subcomponent or "": leaf} if leaf else {}
        return Reply(url, response.status, response.headers, bytes(body), certificates)

    def _socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        # Here the address is final, so neither a redirect nor a DNS answer gets past the policy.
        self._context.policy.admit(str(address[4][0]))
        return socket.socket(*address[:3])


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
        given = URL(text, encoded=bool(re.fullmatch(r"[!-~]+", text)))
        target = reply.url.join(given).with_fragment(None)
        if target.scheme in ("http", "https") and target.host and target.port:
            return target.with_user(None)
    except ValueError:
        pass
    raise Failure(f"{reply.url.host} redirects to something that is not an HTTP URL")


def _cause(error: Exception) -> str:
    """aiohttp's own texts hold the whole URL, whose query may be secret."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
            return f"the certificate is not trusted: {reason}"
        case aiohttp.ClientConnectorDNSError():
            return f"cannot resolve the host: {error.os_error.strerror}"
        case aiohttp.ClientConnectorError(os_error=ssl.SSLError() as cause):
            return f"the TLS handshake failed: {cause.reason or cause}"
        case aiohttp.ConnectionTimeoutError():
            return "timed out connecting, or in the TLS handshake"
        case aiohttp.ServerDisconnectedError():
            return "the server closed the connection without a reply"
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return f"the reply is not valid HTTP: {' '.join(error.message.split())}"
        case aiohttp.ClientPayloadError():
            return "the body of the reply is cut short or cannot be decoded"
        case OSError(errno=int(number)) if "SSL" not in str(error) and number > 0:
            return os.strerror(number).lower()
    return str(error) or type(error).__name__
