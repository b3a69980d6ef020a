"""Apache Kafka."""

import asyncio
import re
from functools import cache
from typing import Any

from k8score import Model
from probing.clients.queues.inbox import MAX_BYTES, Inbox, closed
from probing.clients.stores import members, sockets
from probing.probe import Context, Failure, drivers
from probing.probe.fields import Check

_BROKER = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([^\s:/]+))(?::(\d{1,5}))?")
_PORT = 9092


class Topic(Model):
    brokers: tuple[str, ...] = ()
    group: str = ""
    """A consumer group for this check alone. A new one starts at the end of the topic."""
    topic: str = ""

    @property
    def target(self) -> str:
        return f"kafka://{','.join(self.brokers)}/{self.topic}"

    def places(self) -> list[tuple[str, int]]:
        found = [it for broker in self.brokers if (it := _BROKER.fullmatch(broker.strip()))]
        if len(found) < len(self.brokers) or any(int(it[3] or 0) > 65535 for it in found):
            raise ValueError("a broker must be host:port")
        return [(it[1] or it[2], int(it[3] or _PORT)) for it in found]

    def validate(self) -> None:
        Check.require(brokers=self.places(), group=self.group, topic=self.topic)

    async def prepare(self) -> None:
        await drivers.load("aiokafka")
        _adapt_driver()

    async def pull(self, inbox: Inbox, context: Context) -> None:
        import aiokafka  # type: ignore[import-untyped]

        consumer = aiokafka.AIOKafkaConsumer(
            bootstrap_servers=await sockets.first_reachable(self.places(), context, _answering),
            client_id="canary-checker",
            group_id=self.group,
            enable_auto_commit=False,
            fetch_max_bytes=MAX_BYTES,
            fetch_max_wait_ms=100,
        )
        try:
            with sockets.failing_on(aiokafka.errors.KafkaError):
                await consumer.start()
                if self.topic not in await consumer.topics():  # to subscribe might create it
                    raise Failure(f"there is no topic {self.topic}, or we may not see it")
                await self._consume(consumer, inbox)
        finally:
            await closed(consumer.stop())

    async def _consume(self, consumer: Any, inbox: Inbox) -> None:
        consumer.subscribe([self.topic])
        # To poll raises what has gone wrong with joining the group.
        while not consumer.assignment():
            _keep(await consumer.getmany(timeout_ms=100, max_records=inbox.room), inbox)
        # A new group has no place in the topic yet. The commit keeps that for the next run.
        for partition in consumer.assignment():
            await consumer.position(partition)
        while inbox.is_open():
            wait = inbox.seconds_left() * 1000
            _keep(await consumer.getmany(timeout_ms=wait, max_records=inbox.room), inbox)
        await consumer.commit()


@cache
def _adapt_driver() -> None:
    from aiokafka import client

    dial = client.create_conn

    async def admitted(host: str, port: int, **options: Any) -> Any:
        if not (guard := members.GUARD.get()):
            return await dial(host, port, **options)
        return await guard.connect(host, port, lambda ip: dial(ip, port, **options))

    client.create_conn = admitted


def _keep(batches: dict[Any, list[Any]], inbox: Inbox) -> None:
    for records in batches.values():
        for record in records:
            inbox.add(record.value or b"")


async def _answering(_: str, address: str, port: int) -> str:
    """The driver would not say why it cannot reach a broker."""
    link, _protocol = await asyncio.get_running_loop().create_connection(
        asyncio.Protocol, address, port
    )
    link.close()
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
