"""`--deny-targets` holds for a broker that a Kafka cluster announces."""

import asyncio
import struct
from contextlib import closing, suppress
from ipaddress import ip_network

import pytest
from aiokafka.protocol.admin import ApiVersionResponse_v0
from aiokafka.protocol.metadata import MetadataResponse_v1

from tests.canary.bench import failed, invalid

pytestmark = pytest.mark.asyncio(loop_scope="session")

METADATA, VERSIONS = 3, 18


async def test_kafka_reaches_only_the_brokers_that_the_policy_admits(check):
    visits = []

    def member(_, writer):
        visits.append(writer)
        writer.close()

    async def seed(reader, writer):
        brokers = [(1, *second.sockets[0].getsockname(), None)]
        answers = {
            VERSIONS: ApiVersionResponse_v0(0, [(METADATA, 1, 1), (VERSIONS, 0, 0)]),
            METADATA: MetadataResponse_v1(brokers, 1, []),
        }
        with closing(writer), suppress(EOFError, OSError):
            while True:
                request = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
                body = request[4:8] + answers[int.from_bytes(request[:2])].encode()
                writer.write(struct.pack(">i", len(body)) + body)

    async with (
        await asyncio.start_server(member, "127.0.0.2", 0) as second,
        await asyncio.start_server(seed, "127.0.0.1", 0) as first,
    ):
        place = f"127.0.0.1:{first.sockets[0].getsockname()[1]}"
        fields = {"kafka": {"brokers": [place], "group": "g", "topic": "t"}}
        fields |= {"wait": "1ms", "timeout": 1}
        wary = check.under(denied_networks=(ip_network("127.0.0.2"),))
        invalid(await wary("pubsub", **fields), "127.0.0.2 is refused: --deny-targets")
        assert not visits
        failed(await check("pubsub", **fields), "")
        assert visits
