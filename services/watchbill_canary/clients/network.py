"""Resolves and connects, for checks. The policy sees every address before it is used."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable
from typing import Any, TypeVar

from watchbill_canary.fairness import FairSlots
from watchbill_canary.probe import Failure, Policy

P = TypeVar("P", bound=asyncio.BaseProtocol)

_OF_OLD_SERVERS = ("PROTOCOL", "HANDSHAKE_FAILURE", "TOO_SMALL", "SIGNATURE", "SIGALG")
_LEGACY = " (for an old server, see tlsConfig.allowLegacy)"
RESOLVER_THREADS = 64
_RESOLVING = FairSlots(
    RESOLVER_THREADS // 2, RESOLVER_THREADS // 4
)  # libuv gives lookups half of its threads
_HEAD_START = 0.25  # seconds that each address gets before the next is tried, as in RFC 8305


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


async def addresses(host: str, policy: Policy) -> list[str]:
    """The host's IP addresses, once the policy has admitted each. Connect only to these."""
    found = [host]
    if not is_address(host):
        try:
            entries = await _resolve(host)
        except (OSError, ValueError) as error:
            raise Failure(f"cannot resolve {host}: {getattr(error, 'strerror', error)}") from None
        found = list(dict.fromkeys(str(entry[4][0]) for entry in entries))
    for address in found:
        policy.admit(address)
    return found


async def connect(
    protocol: Callable[[], P], host: str, port: int, policy: Policy, **tls: Any
) -> tuple[asyncio.Transport, P]:
    """`tls` is passed to `create_connection`. Has no deadline of its own."""
    loop, found = asyncio.get_running_loop(), await addresses(host, policy)
    try:
        if len(found) == 1:
            return await loop.create_connection(protocol, found[0], port, **tls)
        from aiohappyeyeballs import start_connection

        choices = [(_family(ip), socket.SOCK_STREAM, 0, "", (ip, port)) for ip in found]
        connected = await start_connection(choices, happy_eyeballs_delay=_HEAD_START)
        return await loop.create_connection(protocol, sock=connected, **tls)
    except OSError as error:
        hung_up = tls and isinstance(error, ConnectionResetError)
        said = f"{cause(error)} during the TLS handshake{_LEGACY}" if hung_up else cause(error)
        raise Failure(f"{f'[{host}]' if ':' in host else host}:{port}: {said}") from None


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
