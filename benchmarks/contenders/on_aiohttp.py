"""The least that could do it: one watch and 16 workers, with no cache, retries or metrics."""

import asyncio
import os
import ssl
import sys

import aiohttp
import msgspec
import uvloop

WIDGETS = f"/apis/bench.watchbill.dev/v1/namespaces/{sys.argv[1]}/widgets"


async def work(session, queue):
    while widget := await queue.get():
        async with session.patch(
            f"{WIDGETS}/{widget['metadata']['name']}/status",
            data=msgspec.json.encode({"status": widget["spec"]}),
            headers={"Content-Type": "application/merge-patch+json"},
        ) as reply:
            await reply.read()


async def main():
    queue = asyncio.Queue()
    session = aiohttp.ClientSession(
        os.environ["SERVER"],
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=os.environ["CA"])),
        headers={"Authorization": f"Bearer {os.environ['TOKEN']}"},
        timeout=aiohttp.ClientTimeout(),
    )
    async with session, asyncio.TaskGroup() as tasks:
        for _ in range(16):
            tasks.create_task(work(session, queue))
        params = {"watch": "true", "resourceVersion": "0"}  # with none, the server may refuse
        while True:  # the server ends a watch that falls behind
            async with session.get(WIDGETS, params=params) as events:
                async for line in events.content:
                    widget = msgspec.json.decode(line)["object"]
                    params["resourceVersion"] = widget["metadata"]["resourceVersion"]
                    if "status" not in widget:
                        queue.put_nowait(widget)


uvloop.run(main())
