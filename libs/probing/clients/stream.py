"""A TCP connection that can turn to TLS, for the checks that speak a protocol themselves."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, cast

from probing.clients import budget, network
from probing.clients.web import tls
from probing.probe import Failure, Inconclusive, Policy, Result, Sample, drivers
from probing.probe.fields import IpFamily

MAX_BYTES = 1 << 20


class Stream(asyncio.Protocol):
    """Its methods raise Failure, and have no deadline of their own."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        """What has come and was not taken yet."""
        self.session: tls.Session | None = None
        self._received, self._ended, self._news = 0, "", asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._share = budget.Share(transport, partial(self._give_up, budget.REFUSAL))

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > MAX_BYTES:
            self._give_up("the server has sent more than 1 MiB")
        elif not self._ended:
            self.buffer += data
            self._share.take(len(data))
        self._news.set()

    def connection_lost(self, exc: Exception | None) -> None:
        said = network.cause(exc) if exc else "the server closed the connection"
        self._ended = self._ended or said
        self._news.set()

    def _give_up(self, cause: str) -> None:
        self._ended = cause
        self.close()
        self._news.set()

    def close(self) -> None:
        self._share.release()
        self._transport.abort()  # an orderly end of TLS would wait for the server

    @property
    def address(self) -> str:
        """The server's; empty if it has hung up at once."""
        return str((self._transport.get_extra_info("peername") or [""])[0])

    def send(self, data: bytes) -> None:
        if not self._ended:
            self._transport.write(data)

    async def more(self) -> None:
        """Returns when the buffer has grown."""
        size = len(self.buffer)
        while len(self.buffer) == size:
            if self._ended:
                raise (Inconclusive if self._received > MAX_BYTES else Failure)(self._ended)
            self._news.clear()
            await self._news.wait()

    async def read(self) -> bytes:
        """All that has come, and at least one byte."""
        if not self.buffer:
            await self.more()
        data, self.buffer = bytes(self.buffer), bytearray()
        return data

    async def line(self) -> str:
        while (end := self.buffer.find(b"\n")) < 0:
            await self.more()
        line = self.buffer[:end].decode(errors="replace")
        del self.buffer[: end + 1]
        return line.rstrip("\r")

    async def secure(self, trust: tls.Trust, host: str, protocol: str = "") -> None:
        """`protocol` is offered by ALPN."""
        context, loop = await trust.ssl_context(alpn=protocol), asyncio.get_running_loop()
        if self._ended:
            raise Failure(self._ended)
        self.buffer.clear()  # anybody on the way could have written it
        options: Any = {"ssl_handshake_timeout": trust.handshake_seconds}
        options["server_hostname"] = trust.server_name or host
        try:
            secured = await loop.start_tls(self._transport, self, context, **options)
        except OSError as error:
            raise Failure(f"{host}: {network.cause(error)}") from None
        self._transport = self._share.transport = cast(asyncio.Transport, secured)
        if not (session := secured and secured.get_extra_info("ssl_object")):
            raise Failure(f"{host} closed the connection during the TLS handshake")
        self.session = tls.Session.of(session)
        tls.note(host, self.session)

    async def judge_certificate(self, days: int, url: str, result: Result) -> None:
        """Gives the result its variables and its metric. It fails with fewer than `days` left."""
        result.data |= {"sslAge": timedelta(), **tls.variables(None)}
        if not (self.session and self.session.certificate):
            return
        await drivers.load("cryptography.x509")
        left = self.session.expiry - datetime.now(UTC)
        result.data |= {"sslAge": left, **tls.variables(self.session)}
        found, labels = left / timedelta(days=1), (("url", url),)
        # The name is that of `http` checks, so that one alert covers every certificate.
        result.samples.append(Sample("canary_check_http_ssl_expiry", "gauge", found, labels, True))
        if days and found < days:
            result.fail(f"the certificate has {found:.1f} days left, fewer than {days}")


@asynccontextmanager
async def connected(
    host: str, port: int, policy: Policy, family: IpFamily | None = None
) -> AsyncIterator[Stream]:
    _, stream = await network.connect(Stream, host, port, policy, family)
    try:
        yield stream
    finally:
        stream.close()
