"""Runs a query on PostgreSQL."""

import asyncio
import json
import ssl
from contextlib import suppress
from functools import partial
from typing import Any

from probing.clients import network, passwords
from probing.clients.stores import dsn, sockets, sql
from probing.clients.web.tls import Trust
from probing.probe import Context, Invalid, Result, drivers
from probing.probe.fields import Tls

_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_FILES = ("sslrootcert", "sslcert", "sslkey")
# Every option that is neither one of these nor tuning is a setting of the session.
_CLIENT_OPTIONS = {"sslmode", "sslinline", "target_session_attrs", "client_encoding", *_FILES}
_OR_PLAIN = "send it without TLS with sslmode=disable"


class Postgres(sql.Sql):
    tls_config: Tls | None = None
    """Requires TLS, and verifies the server unless it has insecureSkipVerify."""

    parse = staticmethod(dsn.postgres)


async def probe(spec: Postgres, context: Context, result: Result) -> None:
    await drivers.load("asyncpg")
    await sql.probe(spec, context, result, partial(_fetch, spec))


async def _fetch(
    spec: Postgres, server: dsn.Dsn, query: str, rows: sql.Rows, context: Context
) -> None:
    import asyncpg  # type: ignore[import-untyped]

    errors = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
    with sockets.failing_on(*errors, ValueError, OverflowError):
        connection = await _connect(server, spec.tls_config, context)
        transport = connection._transport
        try:
            for name in ("json", "jsonb"):
                await connection.set_type_codec(
                    name, schema="pg_catalog", encoder=json.dumps, decoder=json.loads
                )
            # Only a cursor can stop at the limit, and a cursor needs a transaction.
            await (transaction := connection.transaction()).start()
            cursor = await connection.cursor(query)
            while batch := await cursor.fetch(sql.BATCH):
                rows.add(list(batch[0].keys()), batch)
                if len(batch) < sql.BATCH:
                    break
            await transaction.commit()
        finally:
            # This waits until the server has been told to cancel what still runs.
            try:
                with suppress(OSError, *errors):
                    await asyncio.wait_for(connection.close(), sockets.GRACE)
            finally:
                transport.abort()


async def _connect(server: dsn.Dsn, given: Tls | None, context: Context) -> Any:
    import asyncpg

    options = server.options
    mode, trust = await _security(options, given, context)
    if not server.user:
        raise Invalid("the connection string names no user")
    # Without an authority of its own, `verify-ca` would accept anybody's public certificate.
    is_verified = trust.verify and (mode == "verify-full" or bool(trust.ca))
    accepts_any = mode == "disable" or bool(given and given.insecure_skip_verify)
    names = options.keys() - _CLIENT_OPTIONS
    settings = {name: options[name] for name in names if not dsn.POSTGRES_TUNING.fullmatch(name)}

    async def attempt(ip: str, port: int, tls: object) -> Any:
        try:
            return await asyncpg.connect(
                host=ip,
                port=port,
                user=server.user,
                password=server.password,  # never None, or it would take this process's own
                database=server.database or server.user,
                ssl=tls,
                timeout=None,
                server_settings={"application_name": "canary-checker"} | settings,
                target_session_attrs=options.get("target_session_attrs", "any"),
            )
        except asyncpg.TargetServerAttributeNotMatched as error:
            raise ConnectionError(str(error)) from None

    async def verified(host: str, ip: str, port: int) -> Any:
        """Any server may ask for the password as plain text, and the driver would give it."""
        tls = await sockets.tls(trust._replace(verify=True), host, any_name=bool(trust.ca))
        try:
            return await attempt(ip, port, tls)
        except ssl.SSLError as error:
            raise passwords.withheld(host, network.distrust(error), passwords.TRUST_IT) from None
        except ConnectionError as error:
            if "rejected SSL" not in str(error):
                raise
            raise passwords.withheld(host, "it has no TLS", _OR_PLAIN) from None

    async def connect(host: str, ip: str, port: int) -> Any:
        if server.password and passwords.is_remote(ip) and not (is_verified or accepts_any):
            return await verified(host, ip, port)
        if mode != "disable":
            tls = await sockets.tls(trust, host, any_name=mode != "verify-full")
            try:
                return await attempt(ip, port, tls)
            except ConnectionError as error:
                if mode not in ("allow", "prefer") or "rejected SSL" not in str(error):
                    raise
            except asyncpg.InvalidAuthorizationSpecificationError as error:
                if mode not in ("allow", "prefer") or "pg_hba.conf" not in str(error):
                    raise
        return await attempt(ip, port, False)

    return await sockets.first_reachable(server.hosts, context, connect)


async def _security(
    options: dict[str, str], given: Tls | None, context: Context
) -> tuple[str, Trust]:
    """The `sslmode` and the trust that the connection string and `tlsConfig` add up to."""
    if (mode := dsn.postgres_ssl_mode(options)) not in _MODES:
        raise Invalid(f"sslmode must be one of {', '.join(_MODES)}")
    ca, cert, key = [await _pem(options, name, context) for name in _FILES]
    if not given:
        verify = mode.startswith("verify") or (mode == "require" and bool(ca))
        return mode, Trust(verify, ca, cert, key)
    if mode == "disable":
        raise Invalid("tlsConfig cannot go with sslmode=disable")
    own = await Trust.of(given, context)
    trust = own._replace(ca=own.ca or ca, cert=own.cert or cert, key=own.key or key)
    return mode if mode == "verify-ca" else "verify-full", trust


async def _pem(options: dict[str, str], name: str, context: Context) -> str:
    if (value := options.get(name, "")) == "system":
        return ""
    inline = options.get("sslinline") == "true"
    return value if inline else await sockets.local_text(value, name, context)
