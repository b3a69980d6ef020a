"""Connects to a port, and perhaps turns to TLS and holds a dialogue."""

import re
from functools import partial

from msgspec import field

from probing.clients import dialogue, passwords, starttls
from probing.clients.dialogue import Turn
from probing.clients.stream import Stream, connected
from probing.clients.web.tls import Trust
from probing.expressions.pool import Expression
from probing.probe import Context, Progress, Result, deadline, quoting
from probing.probe.fields import Check, IpFamily, Tls
from probing.probe.redaction import Redactor

DEFAULT_SECONDS = 10
_REMEDY = "send it after tls or startTLS, or without TLS with tls: false"
_ENDPOINT = re.compile(r"(?:\[([0-9a-fA-F:.]+(?:%\w+)?)\]|([^\s:/]+)):(\d{1,5})")


class TcpTurn(Turn):
    start_tls: bool = field(default=False, name="startTLS")
    """Turns to TLS after this turn."""


class Tcp(Check):
    endpoint: str = ""
    """host:port, or [IPv6]:port."""
    threshold_millis: int = 0
    """The timeout, which is otherwise 10 s."""
    ip_family: IpFamily | None = None
    """IPv4 or IPv6. Either by default."""
    tls: bool | None = None
    """Speaks TLS from the start. Only an explicit false lets a secret go without TLS."""
    start_tls: str = field(default="", name="startTLS")
    """Turns to TLS as this protocol does: smtp, imap, pop3, ldap or postgres."""
    tls_config: Tls | None = None
    max_ssl_expiry: int = field(default=0, name="maxSSLExpiry")
    """The days that the certificate must have left."""
    dialogue: tuple[TcpTurn, ...] = ()
    """Is held last, so over TLS if there is any."""
    goodbye: str = ""
    """A template that is sent before the connection is closed. Nothing waits for an answer."""

    @property
    def target(self) -> str:
        return self.endpoint

    @property
    def is_secure(self) -> bool:
        return bool(self.tls or self.start_tls) or any(turn.start_tls for turn in self.dialogue)

    def templates(self) -> list[str]:
        return [self.goodbye, *(turn.send for turn in self.dialogue)]

    def expressions(self) -> dict[str, Expression]:
        return dialogue.patterns(self.dialogue)

    def validate(self) -> None:
        split_endpoint(self.endpoint)
        dialogue.validate(self.dialogue)
        if self.start_tls and (self.tls or self.start_tls not in starttls.PROTOCOLS):
            raise ValueError(
                f"give either tls, or startTLS with one of {', '.join(starttls.PROTOCOLS)}"
            )
        turns = sum(turn.start_tls for turn in self.dialogue)
        if bool(self.tls) + bool(self.start_tls) + turns > 1:
            raise ValueError("a connection can turn to TLS only once")
        if (self.tls_config or self.max_ssl_expiry) and not self.is_secure:
            raise ValueError("tlsConfig and maxSSLExpiry need tls or startTLS")


def split_endpoint(endpoint: str) -> tuple[str, int]:
    if not (match := _ENDPOINT.fullmatch(endpoint.strip())) or not 0 < int(match[3]) < 65536:
        raise ValueError(f"the endpoint must be host:port, and is {endpoint!r}")
    return match[1] or match[2], int(match[3])


class _Lines:
    """A prompt has no line ending, so an unfinished line counts, and again as it grows."""

    quote = staticmethod(quoting.line)

    def __init__(self, stream: Stream, secrets: Redactor | None) -> None:
        """`secrets` are those that must not go without TLS."""
        self._stream, self._secrets = stream, secrets
        self._given: list[bytes] = []

    def say(self, text: str) -> None:
        if self._secrets and not self._stream.session and self._secrets.text(text) != text:
            passwords.refuse_plain(self._stream.address, _REMEDY)
        self._stream.send(text.encode(errors="replace"))

    async def listen(self) -> list[str]:
        unfinished = b"".join(it for it in self._given[-1:] if not it.endswith(b"\n"))
        self._given = re.findall(rb"[^\n]*\n|[^\n]+", unfinished + await self._stream.read())
        return [line.decode(errors="replace").rstrip("\r\n") for line in self._given]

    def give_back(self, count: int) -> None:
        self._stream.buffer[:0] = b"".join(self._given[len(self._given) - count :])
        self._given = []


async def probe(spec: Tcp, context: Context, result: Result) -> None:
    host, port = split_endpoint(spec.endpoint)
    seconds = spec.threshold_millis / 1000 or DEFAULT_SECONDS
    trust = await Trust.of(spec.tls_config, context) if spec.is_secure else None
    await dialogue.prepare(spec.dialogue, context)
    progress = Progress(f"connecting to {spec.endpoint}")
    async with (
        deadline(seconds, progress),
        connected(host, port, context.policy, spec.ip_family) as stream,
    ):
        if spec.start_tls:
            await starttls.PROTOCOLS[spec.start_tls](stream)
        lines = partial(_Lines, stream, context.redactor if spec.tls is None else None)
        plain = next((n for n, turn in enumerate(spec.dialogue, 1) if turn.start_tls), 0)
        matched = await dialogue.hold(spec.dialogue[:plain], lines(), context, progress)
        if trust:
            await stream.secure(trust, host)
        if rest := spec.dialogue[plain:]:
            matched = await dialogue.hold(rest, lines(), context, progress, matched)
        if spec.goodbye:
            await dialogue.hold([Turn(send=spec.goodbye)], lines(), context, progress, matched)
        if spec.dialogue:
            result.data["results"] = matched
    await stream.judge_certificate(spec.max_ssl_expiry, f"tcp://{spec.endpoint}", result)
