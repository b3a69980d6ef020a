"""RabbitMQ."""

import asyncio
from typing import Any

from yarl import URL

from k8score import Model
from probing.clients import passwords
from probing.clients.queues.inbox import Inbox, closed
from probing.clients.stores import sockets
from probing.clients.web.tls import Trust
from probing.probe import Context, drivers
from probing.probe.fields import Check, Tls

_REMEDY = "give a tlsConfig and the port for TLS, or send it without TLS with insecurePlaintext"


class RabbitQueue(Model):
    host: str = ""
    port: int = 5672
    username: str = ""
    password: str = ""
    connection: str = ""
    """connection://NAME: a Secret with the keys username and password."""
    vhost: str = "/"
    queue: str = ""
    tls_config: Tls | None = None
    """Speaks TLS, even if it is empty. Give the port too, which is usually 5671."""
    insecure_plaintext: bool = False
    """Sends the password without TLS, to any server that answers."""

    @property
    def target(self) -> str:
        return f"amqp://{self.host}:{self.port}/{self.queue}"

    def validate(self) -> None:
        Check.require(host=self.host, queue=self.queue)
        if not 0 < self.port < 65536:
            raise ValueError("port must be between 1 and 65535")

    async def prepare(self) -> None:
        await drivers.load("aiormq")

    async def pull(self, inbox: Inbox, context: Context) -> None:
        import aiormq
        from pamqp.exceptions import PAMQPException

        stored = await context.stored_connection(self.connection)
        user = self.username or stored.get("username", "").strip()
        password = self.password or stored.get("password", "").rstrip("\r\n")
        context.redactor.add(password)

        trust = await Trust.of(self.tls_config, context) if self.tls_config else None

        async def connect(host: str, address: str, port: int) -> Any:
            if password and not (trust or self.insecure_plaintext):
                passwords.refuse_plain(address, _REMEDY)
            tls = await sockets.tls(trust, host) if trust else None
            link, url = await asyncio.open_connection(address, port, ssl=tls), URL("amqp://broker")

            class Connected(aiormq.TransportFactory):
                async def create(self, url: URL, **_: Any) -> Any:
                    return link

            url = url.with_user(user or None).with_password(password or None)
            connection = aiormq.Connection(url, transport_factory=Connected())
            connection.vhost = self.vhost
            return connection, link[1]

        connection, writer = await sockets.first_reachable(
            [(self.host, self.port)], context, connect
        )
        gone = aiormq.ChannelInvalidStateError
        try:
            with sockets.failing_on(aiormq.AMQPError, PAMQPException, gone, ValueError):
                await connection.connect()
                await self._consume(await connection.channel(publisher_confirms=False), inbox)
        finally:
            await closed(connection.close())
            writer.transport.abort()

    async def _consume(self, channel: Any, inbox: Inbox) -> None:
        while inbox.is_open():
            message = await channel.basic_get(self.queue)
            if message.delivery_tag is None:
                await inbox.pause()
            else:
                inbox.add(message.body)
                await channel.basic_ack(message.delivery_tag)
        await channel.close()  # its answer shows that the last confirmation has arrived
