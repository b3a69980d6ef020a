"""HTTP/1.1 on one connection.

A check may share nothing with the last, and building an aiohttp session, connector and request
for each one costs twice as much as all the rest of it.
"""

import asyncio
import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from multidict import CIMultiDict

from probing.clients import budget, network
from probing.clients.web.parsing import MAX_BODY_BYTES, Broken, Message, Parser, TooLarge
from probing.clients.web.phases import TRANSFER, Phases
from probing.clients.web.tls import Session
from probing.probe import Invalid

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_EARLY_BYTES = 256 << 10


class Dropped(Broken):
    """The connection ended before any byte of the reply came."""


def encode(method: str, target: str, headers: CIMultiDict[str]) -> bytes:
    if not _TOKEN.fullmatch(method) or _CONTROL.search(target) or " " in target:
        raise Invalid("the method or the URL holds a character that HTTP forbids")
    lines = [f"{method} {target} HTTP/1.1"]
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or _CONTROL.search(value):
            raise Invalid(f"the header {name!r} holds a character that HTTP forbids")
        lines.append(f"{name}: {value}")
    return "\r\n".join([*lines, "\r\n"]).encode(errors="surrogateescape")


@dataclass(slots=True)
class _Reading:
    """It refers back to its Wire. Were it kept, each connection would wait for a collection."""

    steps: Generator[None, None, Message]
    reply: asyncio.Future[Message]
    share: budget.Share


class Wire(asyncio.Protocol):
    def __init__(self, limit: int = MAX_BODY_BYTES, phases: Phases | None = None) -> None:
        self.reusable = False
        self.session: Session | None = None
        self._limit, self._parser, self._phases = limit, Parser(limit), phases or Phases()
        self._reading: _Reading | None = None
        self._heard = self._lost = False

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        if tls := transport.get_extra_info("ssl_object"):
            self.session = Session.of(tls)

    def hand_over(self, successor: asyncio.Protocol) -> None:
        """Gives it the connection, and all that has happened on it so far."""
        successor.connection_made(self._transport)
        if not self._lost:
            self._transport.set_protocol(successor)
        successor.data_received(bytes(self._parser.buffer))
        if self._lost:
            successor.connection_lost(None)

    async def exchange(self, request: bytes, *, head_only: bool) -> Message:
        """Raises Broken."""
        self.reusable, parser = False, self._parser
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        steps = parser.read(head_only=head_only)
        share = budget.Share(self._transport, self._give_up)
        self._reading = _Reading(steps, reply, share)
        if not self._lost:
            self._transport.write(request)
        if self._heard or self._lost:  # some servers answer without waiting for the request
            self._advance()
        try:
            message = await reply
        finally:
            self._reading, self._parser, self._heard = None, Parser(self._limit), False
            share.release()
            steps.close()
            left_over, parser.buffer = bool(parser.buffer), bytearray()  # a traceback may keep it
        self.reusable = parser.keep_alive and not (left_over or self._lost)
        return message

    def data_received(self, data: bytes) -> None:
        waiting = self._waiting()
        if self.reusable or (not waiting and len(self._parser.buffer) > _EARLY_BYTES):
            return self.close()
        if waiting and not self._heard:
            self._phases.enter(TRANSFER)
        self._heard = True
        self._parser.buffer += data
        if waiting:
            waiting.share.take(len(data))
        return self._advance()

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost, self.reusable, self._parser.ended = True, False, exc is None
        self._advance(exc)

    def close(self) -> None:
        self._lost, self.reusable = True, False
        self._transport.abort()  # an orderly end of TLS would wait for the server

    def _waiting(self) -> _Reading | None:
        return None if not self._reading or self._reading.reply.done() else self._reading

    def _give_up(self) -> None:
        if waiting := self._waiting():
            waiting.reply.set_exception(TooLarge(budget.REFUSAL))

    def _advance(self, error: Exception | None = None) -> None:
        if not (waiting := self._waiting()):
            return
        steps, reply = waiting.steps, waiting.reply
        try:
            if not self._heard:
                said = network.cause(error) if error else "the server closed the connection"
                raise Dropped(f"{said} without a reply")
            next(steps)
            if self._lost:
                raise Broken("the reply is cut short")
        except StopIteration as finished:
            reply.set_result(finished.value)
        except Broken as fault:
            reply.set_exception(fault.with_traceback(None))  # its frames hold the body
