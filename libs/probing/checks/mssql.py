"""Runs a query on SQL Server."""

import asyncio
import logging
import socket
import ssl
from contextlib import suppress
from functools import cache
from typing import Any

from probing.clients import network, passwords
from probing.clients.stores import dsn, sockets, sql
from probing.probe import Context, Failure, Invalid, Result, drivers

_YES, _NO = ("true", "yes", "1", "t", "mandatory"), ("false", "no", "0", "f", "optional")
_UNVERIFIED, _SYSTEM = "\0unverified", "\0system"  # in place of the path of a CA file
_ADVICE = "give its authority as `certificate`, or accept any with TrustServerCertificate=true"
_OR_PLAIN = "send it without TLS with encrypt=disable"
_MOST_REDIRECTS = 3


class Mssql(sql.Sql):
    parse = staticmethod(dsn.mssql)


async def probe(spec: Mssql, context: Context, result: Result) -> None:
    await drivers.load("pytds")
    await sql.probe(spec, context, result, _fetch)


class _Rerouted(Exception):
    """The server has named another host and port, which are the arguments."""


async def _fetch(server: dsn.Dsn, query: str, rows: sql.Rows, context: Context) -> None:
    _adapt_driver()
    place = server.hosts[0]
    for _ in range(_MOST_REDIRECTS + 1):
        try:
            return await _fetch_from(place, server, query, rows, context)
        except _Rerouted as route:
            place = route.args
    raise Failure(f"stopped after {_MOST_REDIRECTS} redirects")


@cache
def _adapt_driver() -> None:
    import pytds  # type: ignore[import-untyped]

    logging.getLogger("pytds").setLevel(logging.CRITICAL)  # it logs queries and tracebacks
    # The driver takes no context, and by itself can neither skip verification nor read a SAN.
    pytds.tls.create_context, pytds.tls.validate_host = _tls_context, _is_for
    log_in = pytds._connect

    def only_on_our_socket(**arguments: Any) -> Any:
        """The driver would follow a redirect by itself, past the policy and the deadline."""
        if not arguments["sock"]:
            raise _Rerouted(arguments["host"].partition("\\")[0], arguments["port"])
        return log_in(**arguments)

    pytds._connect = only_on_our_socket


async def _fetch_from(
    place: tuple[str, int], server: dsn.Dsn, query: str, rows: sql.Rows, context: Context
) -> None:
    import pytds
    from OpenSSL import SSL

    settings = _encryption(server.options, place[0], context)
    if not server.user:
        raise Invalid("the connection string names no user id")
    link = await sockets.first_reachable([place], context, _dial)

    def run() -> None:
        with pytds.connect(
            *(place[0], server.database, server.user, server.password),
            port=place[1],
            sock=link,
            appname=server.options.get("app name", "canary-checker"),
            readonly=server.options.get("applicationintent", "").lower() == "readonly",
            login_timeout=86400,  # the check has its own deadline
            autocommit=True,
            disable_connect_retry=True,
            **settings,
        ) as connection:
            (cursor := connection.cursor()).execute(query)
            columns = [column[0] for column in cursor.description or ()]
            while columns and (batch := cursor.fetchmany(sql.BATCH)):
                rows.add(columns, batch)

    def abort() -> None:
        with suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)

    try:
        with link, sockets.failing_on(pytds.Error, SSL.Error, ValueError):
            async with sockets.own_thread(abort) as call:
                await call(run)
    except Failure as failure:
        if "requested encryption but it is not supported" in str(failure):
            raise passwords.withheld(place[0], "it has no TLS", _OR_PLAIN) from None
        if "certificate verify failed" not in str(failure):
            raise
        raise Failure(
            f"the certificate is not trusted, so the password was not sent; {_ADVICE}"
        ) from None


async def _dial(host: str, ip: str, port: int) -> socket.socket:
    link = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET)
    try:
        link.setblocking(False)
        await asyncio.get_running_loop().sock_connect(link, (ip, port))
    except BaseException:
        link.close()
        raise
    return link


def _encryption(options: dict[str, str], host: str, context: Context) -> dict[str, Any]:
    """Without `encrypt`, Go would encrypt only the login, and would trust any server."""
    if (mode := options.get("encrypt", "false").lower()) == "disable":
        return {}
    if mode not in _YES + _NO:
        raise Invalid("encrypt must be true, false or disable")
    trusting = options.get("trustservercertificate", "false").lower() in _YES
    if path := options.get("certificate"):
        context.policy.require("local-files", "certificate")
    roots = _UNVERIFIED if trusting else path or _SYSTEM
    # Asked for the login alone, a server may answer that it has no TLS and get the plain password.
    login_only = mode in _NO and not passwords.is_remote(host)
    return {"cafile": roots, "validate_host": not trusting, "enc_login_only": login_only}


def _tls_context(roots: str) -> Any:
    from OpenSSL import SSL

    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    context.set_max_proto_version(SSL.TLS1_2_VERSION)  # the most that TDS 7 can carry
    if roots != _UNVERIFIED:
        context.set_verify(SSL.VERIFY_PEER)
        system = ssl.get_default_verify_paths()
        places = (system.cafile, system.capath) if roots == _SYSTEM else (roots, None)
        context.load_verify_locations(*places)
    return context


def _is_for(cert: Any, name: bytes) -> bool:
    from service_identity import CertificateError, VerificationError
    from service_identity import cryptography as identity

    verify = identity.verify_certificate_hostname
    if network.is_address(host := name.decode()):
        verify = identity.verify_certificate_ip_address  # type: ignore[assignment]
    try:
        verify(cert.to_cryptography(), host)
    except (CertificateError, VerificationError, ValueError):
        return False
    return True
