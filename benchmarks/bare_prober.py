"""The least that a check can cost on our event loop: it connects, asks, reads once and hangs up.

It parses nothing, has no deadline and keeps no result. Like a Canary, it makes ten visits in a row.
"""

import asyncio
import ssl
import sys
import time
from itertools import count
from urllib.parse import urlsplit

import uvloop

IN_A_ROW = 10
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


class Visit(asyncio.Protocol):
    def __init__(self):
        self.answered = asyncio.get_running_loop().create_future()

    def data_received(self, data):
        self.answered.set_result(None)


async def keep_visiting(url, rate, authority):
    loop, started, tls = asyncio.get_running_loop(), time.monotonic(), {}
    if url.scheme == "https":
        tls = {"ssl": ssl.create_default_context(cafile=authority), "server_hostname": url.hostname}
    for number in count(0, IN_A_ROW):
        await asyncio.sleep(started + number / rate - time.monotonic())
        for _ in range(IN_A_ROW):
            link, visit = await loop.create_connection(Visit, "127.0.0.1", url.port, **tls)
            link.write(REQUEST)
            await visit.answered
            link.abort()


if __name__ == "__main__":
    uvloop.run(keep_visiting(urlsplit(sys.argv[1]), float(sys.argv[2]), sys.argv[3]))
