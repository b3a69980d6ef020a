"""Resolves and connects, for checks. The policy sees every address before it is used."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from probing.fairness import FairSlots
from probing.probe import Failure, Inconclusive, Policy
from probing.probe.fields import IpFamily

P = TypeVar("P", bound=asyncio.BaseProtocol)

_OF_OLD_SERVERS = ("PROTOCOL", "HANDSHAKE_FAILURE", "TOO_SMALL", "SIGNATURE", "SIGALG")
_LEGACY = " (for an old server, see tlsConfig.allowLegacy)"
RESOLVER_THREADS = 64
# libuv gives lookups half of its threads.
_RESOLVING = FairSlots(RESOLVER_THREADS // 2, RESOLVER_THREADS // 4)
_HEAD_START = 0.25  # seconds that each address gets before the next is tried, as in RFC 8305


class Unresolved(Inconclusive):
    """Were this an expected failure, a misspelt host would pass for a closed port."""


def is_address(host: str) -> bool:
    try:
        socket.inet_pton(_family(host), host)
    except (OSError, ValueError):
        return False
    return True


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


async def _resolve(host: str) -> list[Any]:
    """A lookup holds a thread until the resolver gives up, even if its check has timed out."""
    tenant, loop = await _RESOLVING.acquire(), asyncio.get_running_loop()

    def ended(lookup: asyncio.Future[Any]) -> None:
        _RESOLVING.release(tenant)
        if not lookup.cancelled():
            lookup.exception()  # so that an error which nobody awaits any more is not logged

    lookup = asyncio.ensure_future(loop.getaddrinfo(host, 0, type=socket.SOCK_STREAM))
    lookup.add_done_callback(ended)
    return await asyncio.shield(lookup)


async def addresses(
    host: str, policy: Policy, family: IpFamily | None = None, port: int = 0
) -> list[str]:
    """The host's IP addresses, once the policy has admitted each. Connect only to these."""
    found = [host]
    if not is_address(host):
        try:
            entries = await _resolve(host)
        except (OSError, ValueError) as error:
            said = getattr(error, "strerror", error)
            raise Unresolved(f"cannot resolve {host}: {said}") from None
        found = list(dict.fromkeys(str(entry[4][0]) for entry in entries))
    if family and not (found := [it for it in found if (":" in it) == (family == "IPv6")]):
        raise Unresolved(f"{host} has no {family} address")
    for address in found:
        policy.admit(address, port)
    return found


async def connect(
    protocol: Callable[[], P], host: str, port: int, policy: Policy, family: IpFamily | None = None
) -> tuple[asyncio.Transport, P]:
    """Like the next two, it has no deadline of its own."""
    found = await addresses(host, policy, family, port)
    way = found[0] if len(found) == 1 else (await dial(host, found, port))[0]
    return await connect_to(protocol, host, way, port)


async def dial(host: str, found: list[str], port: int) -> tuple[socket.socket, str]:
    """A socket to the first of the host's addresses that answers, and that address."""
    from aiohappyeyeballs import start_connection

    choices = [(_family(ip), socket.SOCK_STREAM, 0, "", (ip, port)) for ip in found]
    try:
        connected = await start_connection(choices, happy_eyeballs_delay=_HEAD_START)
    except OSError as error:
        raise _unreached(host, port, cause(error)) from None
    with suppress(OSError):  # the server may have hung up already, which the next step reports
        return connected, connected.getpeername()[0]
    return connected, found[0]


async def connect_to(
    protocol: Callable[[], P], host: str, way: str | socket.socket, port: int, **tls: Any
) -> tuple[asyncio.Transport, P]:
    """`way` is an address of the host, or a socket to it. `tls` is for `create_connection`."""
    loop = asyncio.get_running_loop()
    try:
        if isinstance(way, str):
            return await loop.create_connection(protocol, way, port, **tls)
        return await loop.create_connection(protocol, sock=way, **tls)
    except OSError as error:
        hung_up = tls and isinstance(error, ConnectionResetError)
        said = f"{cause(error)} during the TLS handshake{_LEGACY}" if hung_up else cause(error)
        raise _unreached(host, port, said) from None


def _unreached(host: str, port: int, said: str) -> Failure:
    return Failure(f"{f'[{host}]' if is_address(host) and ':' in host else host}:{port}: {said}")


def distrust(error: ssl.SSLError) -> str:
    """The cause without its advice, for a caller that has its own."""
    return cause(error).partition(" (")[0]


def cause(error: BaseException) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            field = "allowLegacy" if "weak" in error.verify_message else "ca or insecureSkipVerify"
            return f"the certificate is not trusted: {error.verify_message} (see tlsConfig.{field})"
        case ssl.SSLError() if any(sign in (error.reason or "") for sign in _OF_OLD_SERVERS):
            return f"TLS failed: {error.reason}{_LEGACY}"
        case ssl.SSLError():
            return f"TLS failed: {error.reason or error}"
        case OSError(errno=int(number)) if number > 0:
            return os.strerror(number).lower()
    return str(error) or "the server closed the connection"
