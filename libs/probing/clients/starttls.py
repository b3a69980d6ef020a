"""Asks a server to turn to TLS, in each protocol's own words."""

from collections.abc import Awaitable, Callable

from probing.clients.stream import Stream
from probing.probe import Failure, drivers

_LDAP_START_TLS = "1.3.6.1.4.1.1466.20037"
_POSTGRES_SSL_REQUEST = bytes.fromhex("0000000804d2162f")


class Refused(Failure):
    """The server has understood the question, and offers no TLS."""


def _require(line: str, start: str) -> None:
    if not line.upper().startswith(start):
        raise Failure(f"expected {start} on the way to TLS, and got {line[:200]!r}")


async def _smtp(stream: Stream) -> None:
    for command, code in (
        (b"", "220"),
        (b"EHLO watchbill.invalid\r\n", "250"),
        (b"STARTTLS\r\n", "220"),
    ):
        stream.send(command)
        while (line := await stream.line())[3:4] == "-":  # more lines follow
            pass
        _require(line, code)


async def _imap(stream: Stream) -> None:
    _require(await stream.line(), "* OK")
    stream.send(b"A STARTTLS\r\n")
    while (line := await stream.line()).startswith("*"):
        pass
    _require(line, "A OK")


async def _pop3(stream: Stream) -> None:
    _require(await stream.line(), "+OK")
    stream.send(b"STLS\r\n")
    _require(await stream.line(), "+OK")


async def _ldap(stream: Stream) -> None:
    await drivers.load("sansldap")
    import sansldap

    client = sansldap.LDAPClient()
    client.extended_request(_LDAP_START_TLS)
    stream.send(client.data_to_send())
    try:
        while not (replies := client.receive(await stream.read())):
            pass
    except (sansldap.LDAPError, ValueError) as error:
        raise Failure(f"the answer is not LDAP: {error}") from None
    result = getattr(replies[0], "result", None)
    if not result or result.result_code != sansldap.LDAPResultCode.SUCCESS:
        raise Refused(f"the server refuses TLS: {result and result.diagnostics_message[:200]}")


async def _postgres(stream: Stream) -> None:
    stream.send(_POSTGRES_SSL_REQUEST)
    if await stream.read() != b"S":
        raise Refused("the server refuses TLS")


PROTOCOLS: dict[str, Callable[[Stream], Awaitable[None]]] = {
    "smtp": _smtp,
    "imap": _imap,
    "pop3": _pop3,
    "ldap": _ldap,
    "postgres": _postgres,
}
