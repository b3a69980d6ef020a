"""Binds to an LDAP server and searches it."""

import asyncio
import ssl
from contextlib import closing
from typing import Any

from msgspec import field

from probing.clients import network, passwords, starttls
from probing.clients.stores import dsn, sockets
from probing.clients.stores.servers import Server
from probing.clients.stream import Stream
from probing.clients.web.tls import Trust
from probing.probe import Context, Failure, Invalid, Result, deadline, drivers
from probing.probe.fields import Tls

SECONDS = 10
_OR_PLAIN = "use ldaps://, or send it without TLS with insecurePlaintext"


class Ldap(Server):
    bind_dn: str = field(default="", name="bindDN")
    """Where the search starts. The username is what binds."""
    user_search: str = ""
    """A filter; (objectClass=*) by default."""
    skip_tls_verify: bool = field(default=False, name="skipTLSVerify")
    tls_config: Tls | None = None
    """With ldap://, it requires StartTLS."""
    insecure_plaintext: bool = False
    """With ldap://, sends the password without StartTLS, to any server that answers."""

    def validate(self) -> None:
        super().validate()
        if self.insecure_plaintext and self.tls_config:
            raise ValueError("give either insecurePlaintext or tlsConfig")

    @staticmethod
    def parse(text: str) -> dsn.Dsn:
        return dsn.uri(text, {"ldap": 389, "ldaps": 636})


async def probe(spec: Ldap, context: Context, result: Result) -> None:
    await drivers.load("sansldap")
    import sansldap

    server, text = await spec.resolve(context), spec.user_search.strip() or "(objectClass=*)"
    if server.user and not server.password:  # a server takes that for an anonymous bind
        raise Invalid("a username needs a password")
    try:
        wanted = sansldap.LDAPFilter.from_string(text)
    except ValueError as error:
        raise Invalid(f"userSearch is not a filter: {error}") from None

    secure = server.scheme == "ldaps"
    trust = await Trust.of(spec.tls_config or Tls(), context)
    trust = trust._replace(verify=trust.verify and not spec.skip_tls_verify)

    async def connect(host: str, ip: str, port: int) -> tuple[Stream, str]:
        loop, tls = asyncio.get_running_loop(), await sockets.tls(trust, host) if secure else None
        _, stream = await loop.create_connection(Stream, ip, port, ssl=tls)
        return stream, host

    async with deadline(spec.timeout or SECONDS):
        stream, host = await sockets.first_reachable(server.hosts, context, connect)
        with closing(stream), sockets.failing_on(sansldap.LDAPError, ValueError):
            if not secure and spec.tls_config:
                await _start_tls(stream, trust, host)
            elif not secure and server.password and not spec.insecure_plaintext:
                await _verify_if_remote(stream, trust, host)
            client = sansldap.LDAPClient()
            client.bind_simple(server.user, server.password)
            await _exchange("the bind", client, stream)
            # One entry is enough, and 1.1 asks for none of its attributes.
            client.search_request(spec.bind_dn, size_limit=1, filter=wanted, attributes=["1.1"])
            replies = await _exchange("the search", client, stream)
            client.unbind()
            stream.send(client.data_to_send())
    if not any(isinstance(reply, sansldap.SearchResultEntry) for reply in replies):
        result.fail(f"no entry under {spec.bind_dn} matches {text}")


async def _start_tls(stream: Stream, trust: Trust, host: str) -> None:
    await starttls.PROTOCOLS["ldap"](stream)
    await stream.secure(trust, host)


async def _verify_if_remote(stream: Stream, trust: Trust, host: str) -> None:
    """A simple bind sends the password itself."""
    if not passwords.is_remote(stream.address):
        return
    try:
        await _start_tls(stream, trust, host)
    except starttls.Refused:
        raise passwords.withheld(host, "it refuses StartTLS", _OR_PLAIN) from None
    except Failure as failure:
        if not isinstance(error := failure.__context__, ssl.SSLError):
            raise
        raise passwords.withheld(host, network.distrust(error), passwords.TRUST_IT) from None


async def _exchange(what: str, client: Any, stream: Stream) -> list[Any]:
    """Sends what is pending, and reads up to the message that has its result."""
    stream.send(client.data_to_send())
    replies = list[Any]()
    while not (replies and hasattr(replies[-1], "result")):
        try:
            replies += client.receive(await stream.read())
        except Failure as failure:
            raise type(failure)(f"{failure} during {what}") from None
    outcome = replies[-1].result
    if (code := outcome.result_code.name) not in ("SUCCESS", "SIZE_LIMIT_EXCEEDED"):
        cause = f"{code.lower().replace('_', ' ')} {outcome.diagnostics_message}"
        raise Failure(f"{what} failed: {cause.strip()}")
    return replies
