"""Connects to a port."""

import asyncio
import re

from watchbill_canary.clients import network
from watchbill_canary.probe import Context, Result, deadline
from watchbill_canary.probe.fields import Check

DEFAULT_SECONDS = 10
_ENDPOINT = re.compile(r"(?:\[([0-9a-fA-F:.]+(?:%\w+)?)\]|([^\s:/]+)):(\d{1,5})")


class Tcp(Check):
    endpoint: str = ""
    """host:port, or [IPv6]:port."""
    threshold_millis: int = 0
    """The timeout, which is otherwise 10 s."""

    @property
    def target(self) -> str:
        return self.endpoint

    def validate(self) -> None:
        split_endpoint(self.endpoint)


def split_endpoint(endpoint: str) -> tuple[str, int]:
    if not (match := _ENDPOINT.fullmatch(endpoint.strip())) or not 0 < int(match[3]) < 65536:
        raise ValueError(f"the endpoint must be host:port, and is {endpoint!r}")
    return match[1] or match[2], int(match[3])


async def probe(spec: Tcp, context: Context, result: Result) -> None:
    host, port = split_endpoint(spec.endpoint)
    seconds = spec.threshold_millis / 1000 or DEFAULT_SECONDS
    async with deadline(seconds, f"connecting to {spec.endpoint}"):
        transport, _ = await network.connect(asyncio.Protocol, host, port, context.policy)
    transport.close()
