"""Pings Redis or Valkey."""

from dataclasses import replace
from typing import Any

from probing.clients import passwords
from probing.clients.stores import dsn, sockets
from probing.clients.stores.servers import Server
from probing.clients.web.tls import Trust
from probing.probe import Context, Invalid, Result, deadline, drivers
from probing.probe.fields import Tls

SECONDS = 10
_PORTS = {"redis": 6379, "rediss": 6379}
_REMEDY = "start the url with rediss://, or with redis:// to send it without TLS"


class RedisTls(Tls):
    enable: bool = False
    """Implied by any of ca, cert and insecureSkipVerify."""


class Redis(Server):
    addr: str = ""
    """The old name of url."""
    db: int | None = None
    tls_config: RedisTls | None = None

    @property
    def address(self) -> str:
        return self.url or self.addr or super().address

    @staticmethod
    def parse(text: str) -> dsn.Dsn:
        if "://" in text:
            return dsn.uri(text, _PORTS)
        return replace(dsn.uri(f"redis://{text}", _PORTS), scheme="")


async def probe(spec: Redis, context: Context, result: Result) -> None:
    await drivers.load("redis.asyncio")
    from redis import RedisError
    from redis.asyncio import Connection

    server, given = await spec.resolve(context), spec.tls_config or RedisTls()
    if server.database and not server.database.isdecimal():
        raise Invalid("the database in the URL must be a number")
    secure = given.enable or given.insecure_skip_verify or given.ca or given.cert
    trust = await Trust.of(given, context) if secure or server.scheme == "rediss" else None

    async def ping(host: str, ip: str, port: int) -> object:
        arguments: dict[str, Any] = {"host": ip, "port": port}
        if trust:
            arguments["ssl"] = await sockets.tls(trust, host)
            arguments |= {"ssl_handshake_timeout": trust.handshake_seconds}
        elif server.password and not server.scheme:
            passwords.refuse_plain(ip, _REMEDY)
        link: Any = Connection(
            db=int(server.database or 0) if spec.db is None else spec.db,
            username=server.user or None,
            password=server.password or None,
            protocol=2,
            driver_info=None,
            socket_timeout=None,
            socket_connect_timeout=None,
        )
        link._connection_arguments = lambda: arguments  # its TLS class would load roots on the loop
        transport = None
        try:
            await link._connect()
            transport = link._writer.transport
            await link.on_connect()
            await link.send_command("PING")
            return await link.read_response()
        finally:
            await link.disconnect(nowait=True)
            if transport:
                transport.abort()  # closing TLS would wait for a stalled server

    async with deadline(spec.timeout or SECONDS):
        with sockets.failing_on(RedisError, ValueError):
            answer = await sockets.first_reachable(server.hosts, context, ping)
    if answer != b"PONG":
        result.fail(f"expected PONG, and got {answer!r:.100}")
