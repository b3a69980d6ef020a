"""The API over 10,000 running checks and 10 million stored results, on both databases.

Each check has a thousand made-up results 30 s apart. The one that is graphed has 30 days of them.
"""

import asyncio
import json
import sys
import time
from collections import defaultdict
from itertools import pairwise
from urllib.parse import quote

import aiohttp

from benchmarks.canary import PERIOD, Target
from benchmarks.report import main
from localkube.processes import free_port, running
from tests.canary.stores import servers
from tests.harness import until
from watchbill_canary import files, plan
from watchbill_canary.history import database, upkeep
from watchbill_canary.history.schema import SECOND, key_of

FILL = f"""INSERT INTO watchbill_results
    WITH RECURSIVE ages(n) AS (SELECT CAST($3 AS BIGINT)
        UNION ALL SELECT n - 1 FROM ages WHERE n > 1)
    SELECT CAST($1 AS BIGINT), CAST($2 AS BIGINT) - n * {PERIOD * SECOND},
    CASE WHEN n % 97 = 0 THEN 1 ELSE 0 END, 2000 + n % 50 * 100, '', '', NULL FROM ages"""


async def fill(db, ids):
    store, now = database.at(db), round(time.time() * SECOND)
    rows = [(key_of(id), now, 1000 if n else 30 * 86400 // PERIOD) for n, id in enumerate(ids)]
    rows.sort()
    for start in range(0, len(rows), 100):
        await store.write(database.Batch(FILL, rows[start : start + 100]))
    await store.close()


async def timed(url, ready):
    started = time.perf_counter()
    async with aiohttp.request("GET", url) as reply:
        body = await reply.read()
    return reply.status == 200 and ready(body) and (time.perf_counter() - started) * 1000


async def scenario(bench, name, db, file, ids, arrivals):
    await fill(db, ids)
    address = f"127.0.0.1:{free_port()}"
    argv = [sys.executable, "-m", "watchbill", "canary", "serve", file, f"--db={db}"]
    argv += [f"--api-bind-address={address}", "--metrics-bind-address=0"]
    argv += ["--health-probe-bind-address=0"]

    def summary():
        return timed(f"http://{address}/api/summary", lambda b: b.count(b'"uptime"') == len(ids))

    def graph():
        url = f"http://{address}/api/graph?check={ids[0]}&since=30d"
        return timed(url, lambda body: body.count(b'"count"') >= 180)

    # A first process lists the checks, so that their results can be rolled up.
    log = bench.folder / f"{name}.log"
    arrivals.clear()
    async with running(argv, log=log):
        await until(lambda: len(arrivals) == len(ids), 900)
        await until(summary, 300)
    await upkeep.sweep(store := database.at(db), upkeep.Retention(), round(time.time() * SECOND))
    await store.close()

    arrivals.clear()
    async with running(argv, log=log):
        await until(lambda: len(arrivals) == len(ids), 900)
        # Two runs of each check, the second while the API is in use.
        arrivals.clear()
        await asyncio.sleep(PERIOD)
        summaries, graphs, end = [], [], time.monotonic() + PERIOD
        while time.monotonic() < end:
            summaries.append(await summary())
            graphs.append(await graph())
            await asyncio.sleep(1)
    assert all((*summaries, *graphs))
    lateness = sorted(b - a - PERIOD for times in arrivals.values() for a, b in pairwise(times))
    bench.figure(f"{name}: /api/summary", "ms", summaries, 500)
    bench.figure(f"{name}: a 30-day graph", "ms", graphs, 100)
    late = lateness[len(lateness) * 99 // 100]
    bench.figure(f"{name}: lateness meanwhile, 99th percentile", "s", late, 1)


async def measure(bench):
    arrivals, file = defaultdict(list), bench.folder / "canaries.yaml"
    loop = asyncio.get_running_loop()
    async with await loop.create_server(
        lambda: Target(arrivals), "127.0.0.1", backlog=4096, port=0
    ) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        specs = [
            {
                "schedule": f"@every {PERIOD}s",
                "http": [{"name": f"page-{n}", "url": f"{url}/{site}/{n}"} for n in range(10)],
            }
            for site in range(int(1000 * bench.scale))
        ]
        documents = [{"metadata": {"name": f"site-{n}"}, "spec": s} for n, s in enumerate(specs)]
        file.write_text("\n---\n".join(map(json.dumps, documents)))
        canaries = files.read([str(file)]).canaries
        ids = [step.check.id for found in canaries for step in plan.steps(found.canary)]

        path = bench.folder / "history.db"
        await scenario(bench, "SQLite", str(path), file, ids, arrivals)
        bench.figure("SQLite: size", "MiB", path.stat().st_size / 2**20)
        (folder := bench.folder / "postgres").mkdir()
        async with servers.postgres(folder) as fields:
            login = f"canary:{quote(servers.PASSWORD, '')}"
            db = fields["url"].replace("$(username):$(password)", login)
            await scenario(bench, "PostgreSQL", db, file, ids, arrivals)


if __name__ == "__main__":
    main(measure)
