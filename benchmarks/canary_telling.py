"""How soon a message leaves after the result that decides it, with `groupWait: 0s`."""

import asyncio
import json
import sys
import time

from aiohttp import web

from benchmarks.report import main
from localkube.processes import running
from tests.canary import sites
from tests.canary.objects import canary, http
from tests.canary.telling import AT_ONCE, hook, notifier


async def measure(bench):
    site = await bench.stack.enter_async_context(sites.serving())
    messages, changed, status = asyncio.Queue(), None, 500

    def answer(_):
        nonlocal changed
        changed = changed or time.monotonic()
        return web.Response(status=status)

    def hear(_):
        messages.put_nowait(time.monotonic())
        return web.Response()

    site.routes |= {"/": answer, "/told": hear}
    objects = notifier(hook(site)), canary(**AT_ONCE, http=[http(site)])
    (file := bench.folder / "canary.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    argv = [sys.executable, "-m", "watchbill", "canary", "serve", file, f"--db={file}.db"]
    argv += [f"--{name}-bind-address=0" for name in ("api", "metrics", "health-probe")]
    delays = []
    async with running(argv, log=bench.folder / "log"):
        for _ in range(1 + 4 * bench.rounds):
            delays.append(await messages.get() - changed)
            changed, status = None, 200 if status == 500 else 500
    # The first also waits for the sending process to start.
    bench.figure("From the target's answer to the message", "s", delays[1:], 1)


if __name__ == "__main__":
    main(measure)
