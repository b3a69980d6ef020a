"""HTTP/1.1 on one connection, parsed by llhttp.

A check may share nothing with the last, and building an aiohttp session, connector and request
for each one costs twice as much as all the rest of it.
"""

import asyncio
import gzip
import io
import re
import zlib
from functools import cache
from typing import Any, NamedTuple

from multidict import CIMultiDict

from watchbill_canary.clients import network
from watchbill_canary.probe import Invalid

MAX_BODY_BYTES = 10 << 20
_MAX_HEAD_BYTES = 256 << 10
_TOO_LARGE = f"the reply is larger than the limit of {MAX_BODY_BYTES >> 20} MiB"
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Broken(Exception):
    """No whole reply came."""


class Dropped(Broken):
    """The connection ended before any byte of the reply came."""


class Message(NamedTuple):
    status: int
    headers: CIMultiDict[str]
    body: bytes


def encode(method: str, target: str, headers: CIMultiDict[str]) -> bytes:
    if not _TOKEN.fullmatch(method) or _CONTROL.search(target) or " " in target:
        raise Invalid("the method or the URL holds a character that HTTP forbids")
    lines = [f"{method} {target} HTTP/1.1"]
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or _CONTROL.search(value):
            raise Invalid(f"the header {name!r} holds a character that HTTP forbids")
        lines.append(f"{name}: {value}")
    return "\r\n".join([*lines, "\r\n"]).encode(errors="surrogateescape")


class Wire(asyncio.Protocol):
    def __init__(self) -> None:
        self.reusable = False
        self.certificate: bytes | None = None
        self._reading: _Reading | None = None
        self._lost = False

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        if tls := transport.get_extra_info("ssl_object"):
            self.certificate = tls.getpeercert(binary_form=True)

    async def exchange(self, request: bytes, *, head_only: bool) -> Message:
        if self._lost:
            raise Dropped("the server closed the connection without a reply")
        self.reusable = False
        reading = self._reading = _Reading(head_only)
        self._transport.write(request)
        try:
            await reading.ended
        finally:
            self._reading = reading.parser = None  # the two refer to each other
        if reading.fault:
            raise reading.fault
        self.reusable = reading.keep_alive and not self._lost
        return Message(reading.status, reading.headers, _decoded(reading))

    def data_received(self, data: bytes) -> None:
        if self._reading:
            self._reading.feed(data)
        else:
            self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost, self.reusable = True, False
        if self._reading:
            self._reading.feed_end(exc)

    def close(self) -> None:
        self._lost, self.reusable = True, False
        self._transport.abort()  # an orderly end of TLS would wait for the server


@cache
def _parser_type() -> Any:
    from httptools import HttpResponseParser  # not above: `watchbill crds` works without the extra

    return HttpResponseParser


class _Reading:
    """One reply. The `on_` methods are the parser's callbacks."""

    def __init__(self, head_only: bool) -> None:
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.fault: Broken | None = None
        self.status, self.headers, self.body = 0, CIMultiDict[str](), bytearray()
        self.keep_alive = False
        self._head_only, self._received = head_only, 0
        self.parser: Any = _parser_type()(self)
        # What browsers and Go accept, such as a bare line feed.
        self.parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def feed(self, data: bytes) -> None:
        self._received += len(data)
        try:
            self.parser.feed_data(data)
        except Exception as error:
            self._end(Broken(f"the reply is not valid HTTP: {error}"))
        # Beside the body there are heads, trailers and the frames of chunks.
        if len(self.body) > MAX_BODY_BYTES or self._received > 2 * MAX_BODY_BYTES:
            self._end(Broken(_TOO_LARGE))
        elif not self.status and self._received > _MAX_HEAD_BYTES:
            self._end(Broken(f"the headers are larger than {_MAX_HEAD_BYTES >> 10} KiB"))

    def feed_end(self, error: Exception | None) -> None:
        framed = "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        if not self._received:
            said = network.cause(error) if error else "the server closed the connection"
            self._end(Dropped(f"{said} without a reply"))
        elif error or framed or not self.status:
            self._end(Broken("the reply is cut short"))
        else:
            self._end()

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.add(name.decode("latin-1"), value.decode(errors="replace").strip())

    def on_headers_complete(self) -> None:
        status = self.parser.get_status_code()
        if self.ended.done():
            return
        if status < 200 and status != 101:
            self.headers.clear()  # the real reply follows
            return
        self.status = status
        if self._head_only or status == 101:
            self._end()

    def on_body(self, body: bytes) -> None:
        if not self.ended.done():
            self.body += body

    def on_message_complete(self) -> None:
        if self.status and len(self.body) <= MAX_BODY_BYTES and not self.ended.done():
            self.keep_alive = self.parser.should_keep_alive()
            self._end()

    def _end(self, fault: Broken | None = None) -> None:
        if not self.ended.done():
            self.fault = fault
            self.ended.set_result(None)


def _decoded(reading: _Reading) -> bytes:
    body, encoding = bytes(reading.body), reading.headers.get("Content-Encoding", "").lower()
    try:
        if body and encoding in ("gzip", "x-gzip"):
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif body and encoding == "deflate":
            bits = 15 if body[0] & 15 == 8 else -15  # servers send it with zlib's header or without
            body = zlib.decompressobj(bits).decompress(body, MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Broken(f"the reply is not valid {encoding}") from None
    if len(body) > MAX_BODY_BYTES:
        raise Broken(_TOO_LARGE)
    return body
