"""A public page of 2,000 checks in 200 rows, with 90 days at 99.9%, on SQLite.

Each check was down 26 times for five minutes. Between two editions, 1% of the checks change.
"""

import asyncio
import http.client
import random
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from aiohttp.test_utils import TestClient, TestServer

from benchmarks import histories
from benchmarks.report import main
from probing.probe import Result
from tests.canary.history.stories import Process, typed
from watchbill_runner.api import Canary
from watchbill_status.api import StatusPage
from watchbill_status.server import public

VIEWS = 2000


def view(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for _ in range(VIEWS):
        connection.request("GET", "/default/all/", headers={"Accept-Encoding": "gzip"})
        size = len(connection.getresponse().read())
    return size


async def measure(bench):
    names, chance = [f"site-{n}" for n in range(int(200 * bench.scale))], random.Random(1)
    entries = [{"displayName": name, "canary": name} for name in names]
    groups = [{"name": f"g{n}", "checks": entries[n : n + 50]} for n in range(0, len(names), 50)]
    objects = {StatusPage: [typed(StatusPage, "all", title="All", groups=groups)]}
    process = Process(str(bench.folder / "history.db"), objects, None)
    process.status.runner_fails = lambda: False
    tcp = [{"name": f"part-{number}", "endpoint": "host:1"} for number in range(10)]
    canaries = [typed(Canary, name, schedule="@every 30m", tcp=tcp) for name in names]
    every = await histories.fill(process, canaries)

    async with TestClient(TestServer(process.status.public_application())) as client:

        async def cost(path):
            started = time.process_time()
            reply = await client.get(f"/default/all/{path}", auto_decompress=False)
            assert reply.status == 200
            await reply.read()
            return (time.process_time() - started) * 1000

        first, pages, badges = await cost(""), [], []
        for _ in range(2 * bench.rounds):
            await asyncio.sleep(public.CACHE_SECONDS)
            for state, check in chance.sample(every, len(every) // 100):
                for passed in (False, True):
                    process.states.record(state, Result(check, time.time(), passed), time.time())
            await process.writer.flush(everything=True)
            badges.append(await cost("g0.svg"))
            pages.append(await cost("") + await cost("feed.atom"))

        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            started = time.process_time()
            size = await asyncio.wrap_future(pool.submit(view, client.port))
            each = (time.process_time() - started) * 1000 / VIEWS
    await process.database.close()
    bench.figure("The first edition after a start, CPU", "ms", first, 50)
    bench.figure("Each later edition of the page and the feed, CPU", "ms", pages, 50)
    bench.figure("Each edition of the badges, CPU", "ms", badges, 50)
    bench.figure("A view of what has not changed, CPU", "ms", each, 0.5)
    bench.figure("The page, compressed", "KiB", size / 1024)


if __name__ == "__main__":
    main(measure)
