"""Pings the primary of a MongoDB deployment."""

import asyncio
import re
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from probing.clients import network, passwords
from probing.clients.stores import dsn, members, sockets
from probing.clients.stores.servers import Server
from probing.probe import Context, Failure, Invalid, Result, deadline, drivers

SECONDS = 5
_OWN_LOGINS = ("", "DEFAULT", "SCRAM-SHA-1", "SCRAM-SHA-256", "PLAIN", "MONGODB-X509")
_REMEDY = "add tls=true to the url, or tls=false to send it without TLS"


class Mongodb(Server):
    @staticmethod
    def parse(text: str) -> dsn.Dsn:
        return dsn.uri(text, {"mongodb": 27017, "mongodb+srv": 27017})


async def probe(spec: Mongodb, context: Context, result: Result) -> None:
    await drivers.load("pymongo", "pymongo.uri_parser")
    _adapt_driver()
    uri = _uri(await spec.resolve(context), context)
    with members.guarded(context.policy):
        await _ping(uri, spec.timeout or SECONDS, context)


@cache
def _adapt_driver() -> None:
    from pymongo import pool_shared

    dial = pool_shared._async_create_connection

    async def admitted(address: Any, options: Any) -> Any:
        host, port = address
        if not (guard := members.GUARD.get()):
            return await dial(address, options)
        return await guard.connect(host, port or 0, lambda ip: dial((ip, port), options))

    pool_shared._async_create_connection = admitted


async def _ping(uri: str, seconds: int, context: Context) -> None:
    import pymongo
    from pymongo import errors, uri_parser

    # The driver gives up first, since it knows what each member did wrong.
    async with deadline(seconds + sockets.GRACE):
        try:
            parsed = await asyncio.to_thread(uri_parser.parse_uri, uri, connect_timeout=seconds)
            client: Any = await asyncio.to_thread(
                pymongo.AsyncMongoClient,
                uri,
                timeoutMS=seconds * 1000,
                serverMonitoringMode="poll",
            )
        except (errors.PyMongoError, ValueError, OSError) as error:
            unresolved = uri.startswith("mongodb+srv") and "DNS" in str(error)
            raise (Failure if unresolved else Invalid)(str(error)) from None
        try:
            await _admit([host for host, _ in parsed["nodelist"]], context)
            await client.admin.command("ping", read_preference=pymongo.ReadPreference.PRIMARY)
        except errors.PyMongoError as error:
            cause = re.sub(
                r" \(configured timeouts.*?\)|, (Timeout|full error): .*", "", str(error)
            )
            raise Failure(f"timed out after {seconds}s: " * error.timeout + cause) from None
        finally:
            with suppress(errors.PyMongoError), pymongo.timeout(sockets.GRACE):
                await client.close()


async def _admit(seeds: list[str], context: Context) -> None:
    """A seed that does not resolve is a member that is down, which the others make up for."""
    failures = []
    for host in seeds:
        try:
            await network.addresses(host, context.policy)
        except Failure as failure:
            failures.append(failure)
    if len(failures) == len(seeds):
        raise failures[0]


def _uri(server: dsn.Dsn, context: Context) -> str:
    for name, value in server.options.items():
        if name.lower().endswith("file"):
            context.policy.require("local-files", name)
        if name.lower() == "authmechanism" and value.upper() not in _OWN_LOGINS:
            context.policy.require("ambient-credentials", f"authMechanism {value}")
    if any(not re.fullmatch(r"[\w.:-]+(?<!\.sock)", host) for host, _ in server.hosts):
        raise Invalid("only TCP hosts are supported")
    _refuse_plain_login(server)
    hosts = [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in server.hosts]
    place = server.hosts[0][0] if server.scheme.endswith("srv") else ",".join(hosts)
    login = ":".join(quote(part, safe="") for part in (server.user, server.password) if part)
    query = urlencode(server.options)
    return f"{server.scheme}://{login and login + '@'}{place}/{quote(server.database)}?{query}"


def _refuse_plain_login(server: dsn.Dsn) -> None:
    """The other mechanisms prove the password without sending it. An SRV URI implies TLS."""
    options = {name.lower(): value.upper() for name, value in server.options.items()}
    states_tls = server.scheme.endswith("srv") or options.keys() & {"tls", "ssl"}
    if options.get("authmechanism") == "PLAIN" and not states_tls:
        for host, _ in server.hosts:
            passwords.refuse_plain(host, _REMEDY)
