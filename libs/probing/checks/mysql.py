"""Runs a query on MySQL or MariaDB."""

import asyncio
import json
import re
import ssl
from contextlib import suppress
from functools import cache, partial
from typing import Any

from probing.clients import network, passwords
from probing.clients.stores import dsn, sockets, sql
from probing.clients.web.tls import Trust
from probing.probe import Context, Failure, Invalid, Result, drivers
from probing.probe.fields import Tls

_JSON, _BIT = 245, 16
_TLS_MODES = ("false", "true", "skip-verify", "preferred")
_REMEDY = f"{passwords.TRUST_IT}, or send it without TLS with tls=false"
# As in Go, an option that is not the driver's sets a variable. The driver's have no underscore.
_VARIABLE = re.compile(r"autocommit|[a-z]+(_[a-z]+)+")


class Mysql(sql.Sql):
    tls_config: Tls | None = None
    """Requires TLS, and verifies the server unless it has insecureSkipVerify."""

    parse = staticmethod(dsn.mysql)


async def probe(spec: Mysql, context: Context, result: Result) -> None:
    await drivers.load("asyncmy")
    await sql.probe(spec, context, result, partial(_fetch, spec))


async def _fetch(
    spec: Mysql, server: dsn.Dsn, query: str, rows: sql.Rows, context: Context
) -> None:
    from asyncmy import cursors, errors

    mode, trust = await _security(server.options, spec.tls_config, context)
    if not server.user:
        raise Invalid("the connection string names no user")

    async def verified(host: str, ip: str, port: int) -> tuple[Any, tuple[str, int, object]]:
        """Any server may ask for the password itself, under a key of its own choosing."""
        tls = await sockets.tls(Trust(), host)
        try:
            return await _connect(server, ip, port, tls), (ip, port, tls)
        except ssl.SSLError as error:
            raise passwords.withheld(host, network.distrust(error), _REMEDY) from None

    async def connect(host: str, ip: str, port: int) -> tuple[Any, tuple[str, int, object]]:
        if server.password and passwords.is_remote(ip) and mode in ("", "preferred"):
            return await verified(host, ip, port)
        tls = None if mode in ("", "false") else await sockets.tls(trust, host)
        try:
            return await _connect(server, ip, port, tls), (ip, port, tls)
        except (OSError, errors.MySQLError):
            if mode != "preferred":
                raise
        return await _connect(server, ip, port, None), (ip, port, None)

    try:
        with sockets.failing_on(ValueError, EOFError):
            connection, place = await sockets.first_reachable(server.hosts, context, connect)
            session = connection.thread_id()
            try:
                await _read(connection.cursor(cursors.SSCursor), server, query, rows)
                await connection.ensure_closed()
            except (asyncio.CancelledError, Failure):
                connection.close()
                with suppress(OSError, errors.MySQLError):
                    await asyncio.wait_for(_kill(session, server, *place), sockets.GRACE)
                raise
            finally:
                connection.close()
    except errors.MySQLError as error:
        raise Failure(": ".join(map(str, error.args))) from None


async def _security(
    options: dict[str, str], given: Tls | None, context: Context
) -> tuple[str, Trust]:
    """The mode, which is empty if nothing states one, and the trust that goes with it."""
    if (mode := options.get("tls", "").lower()) not in ("", *_TLS_MODES):
        raise Invalid(f"tls must be one of {', '.join(_TLS_MODES)}")
    if not given:
        return mode, Trust(mode == "true")
    if mode in ("false", "skip-verify"):
        raise Invalid(f"tlsConfig cannot go with tls={mode}")
    return "true", await Trust.of(given, context)


async def _read(cursor: Any, server: dsn.Dsn, query: str, rows: sql.Rows) -> None:
    for name, value in server.options.items():
        if _VARIABLE.fullmatch(name):
            await cursor.execute(f"SET {name} = {value}")
    await cursor.execute(query)
    while not cursor.description and await cursor.nextset():
        pass
    columns = cursor.description or ()
    names, kinds = [column[0] for column in columns], [column[1] for column in columns]
    while columns and (batch := await cursor.fetchmany(sql.BATCH)):
        rows.add(names, (map(_value, kinds, row) for row in batch))
    while await cursor.nextset():  # a later statement may fail
        pass


def _value(kind: int, value: Any) -> Any:
    if value is not None and kind in (_JSON, _BIT):
        return json.loads(value) if kind == _JSON else int.from_bytes(value)
    return value


@cache
def _connection_class() -> Any:
    from asyncmy.connection import Connection

    def close(link: Any) -> None:
        if link._transport:
            link._transport.abort()  # closing TLS would wait for a stalled server
        Connection.close(link)

    return type("Connection", (Connection,), {"close": close})


async def _connect(server: dsn.Dsn, ip: str, port: int, tls: object) -> Any:
    from asyncmy import errors

    link = _connection_class()(
        host=ip,
        port=port,
        user=server.user,
        password=server.password.encode(errors="surrogateescape"),
        database=server.database or None,
        ssl=tls,
        autocommit=True,
        connect_timeout=86400,  # the check has its own deadline
        enable_cleartext_plugin=server.options.get("allowCleartextPasswords") in ("true", "1"),
        allow_public_key_retrieval=True,
    )
    try:
        await link.connect()
    except BaseException as error:
        link.close()
        cause = error.__cause__ or error.__context__
        if isinstance(error, errors.MySQLError) and isinstance(cause, OSError):
            raise cause from None
        raise
    return link


async def _kill(session: int, server: dsn.Dsn, ip: str, port: int, tls: object) -> None:
    """The server goes on with a query whose client has left."""
    link = await _connect(server, ip, port, tls)
    try:
        await link.query(f"KILL {session:d}")
        await link.ensure_closed()
    finally:
        link.close()
