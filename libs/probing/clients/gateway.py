"""A SOCKS5 proxy on loopback, through which a child program reaches only what the policy admits."""

import asyncio
import ipaddress
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

from probing.clients.stores import members
from probing.probe import Policy

_NO_LOGIN = b"\x05\x00"
_GRANTED, _REFUSED = (bytes((5, code, 0, 1)) + bytes(6) for code in (0, 2))
_NAME, _ADDRESS_BYTES = 3, {1: 4, 4: 16}


@asynccontextmanager
async def serving(policy: Policy) -> AsyncIterator[str]:
    """Gives its URL. Raises Invalid at the end if it has refused a target."""
    relays = set[asyncio.Task[None]]()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relays.add(relay := asyncio.create_task(_relay(guard, reader, writer)))
        relay.add_done_callback(lambda _: writer.close())
        relay.add_done_callback(relays.discard)

    with members.guarded(policy) as guard:
        server = await asyncio.start_server(accept, "127.0.0.1", 0)
        try:
            yield f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
            for relay in relays:
                relay.cancel()
            await asyncio.gather(*relays, return_exceptions=True)


async def _relay(
    guard: members.Guard, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with suppress(OSError, EOFError, LookupError, ValueError):
        host, port = await _target(reader, writer)
        try:
            answers, onward = await guard.connect(
                host, port, partial(asyncio.open_connection, port=port)
            )
        except OSError:
            writer.write(_REFUSED)
            return
        writer.write(_GRANTED)
        with closing(onward):
            await asyncio.gather(_copy(reader, onward), _copy(answers, writer))


async def _target(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[str, int]:
    """RFC 1928. Every request is taken for CONNECT."""
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(_NO_LOGIN)
    *_, kind = await reader.readexactly(4)
    if kind == _NAME:
        [length] = await reader.readexactly(1)
        host = (await reader.readexactly(length)).decode()
    else:
        host = str(ipaddress.ip_address(await reader.readexactly(_ADDRESS_BYTES[kind])))
    return host, int.from_bytes(await reader.readexactly(2))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
