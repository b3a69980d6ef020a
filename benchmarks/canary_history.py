"""The API over 10,000 running checks and 10 million stored results, on both databases.

Each check has a thousand made-up results 30 s apart. The one that is graphed has 30 days of them.
"""

import asyncio
import json
import re
import sys
import time

import aiohttp

from benchmarks.canary import period_of
from benchmarks.probers import target
from benchmarks.report import main
from checkstore import retention
from checkstore.columns import SECOND, key_of
from checkstore.database import Batch
from checkstore.results import Retention
from checkstore.writer import Writer
from localkube.processes import free_port, running
from probing.probe.policy import Policy
from probing.probe.results import Result
from probing.running import plan
from tests.canary import servers
from tests.harness import Service, until
from watchbill_canary import databases, files
from watchbill_runner.decisions.state import States
from watchbill_runner.recording.recorder import Recorder

PERIOD = 30
FILL = f"""INSERT INTO watchbill_results (key, at, outcome, duration, message, error, detail)
    WITH RECURSIVE ages(n) AS (SELECT CAST($3 AS BIGINT)
        UNION ALL SELECT n - 1 FROM ages WHERE n > 1)
    SELECT CAST($1 AS BIGINT), CAST($2 AS BIGINT) - n * {PERIOD * SECOND},
    CASE WHEN n % 97 = 0 THEN 1 ELSE 0 END, 2000 + n % 50 * 100, '', '', NULL FROM ages"""


async def fill(db, canaries, ids):
    store, now = databases.at(db), round(time.time() * SECOND)
    states = States(Policy(), [Recorder(writer := Writer(store))])
    for canary in canaries:  # only the results of listed checks are rolled up
        checks = [step.check for step in plan.steps(canary)]
        state = states.follow(canary, checks, time.time())
        for check in checks:
            states.record(state, Result(check, time.time(), duration=2), time.time())
    await writer.flush(everything=True)
    rows = [(key_of(id), now, 1000 if n else 30 * 86400 // PERIOD) for n, id in enumerate(ids)]
    rows.sort()
    for start in range(0, len(rows), 100):
        await store.write(Batch(FILL, rows[start : start + 100]))
    await retention.sweep(store, Retention(), now)
    await store.close()


async def timed(url, ready):
    started = time.perf_counter()
    async with aiohttp.request("GET", url) as reply:
        body = await reply.read()
    return reply.status == 200 and ready(body) and (time.perf_counter() - started) * 1000


def command(file, db, address):
    argv = [sys.executable, "-m", "watchbill", "canary", "serve", file, f"--db={db}"]
    argv += [f"--api-bind-address={address}", f"--metrics-bind-address={address}"]
    return [*argv, "--health-probe-bind-address=0"]


async def scenario(bench, name, db, file, graphed, checks, arrivals):
    address = f"127.0.0.1:{(port := free_port())}"

    def summary():
        return timed(f"http://{address}/api/summary", lambda b: b.count(b'"uptime"') == checks)

    def graph():
        url = f"http://{address}/api/graph?check={graphed}&since=30d"
        return timed(url, lambda body: body.count(b'"count"') >= 180)

    arrivals.clear()
    async with running(command(file, db, address), log=bench.folder / f"{name}.log") as process:
        service, summaries, graphs = Service(process, bench.folder, port, 0), [], []

        async def runs():
            """All of them, and those that started within a second."""
            text = (await service.fetch(port, "/metrics"))[1].partition("\ncanary_check{")[0]
            counts = dict(re.findall(r'canary_lateness_seconds_bucket{le="(.+)"} (.+)', text))
            return float(counts["+Inf"]), float(counts["1.0"])

        await until(lambda: len(arrivals) == checks, 900)
        before = await runs()
        for _ in range(2 * bench.rounds):
            summaries.append(await summary())
            graphs.append(await graph())
            await asyncio.sleep(0.5)
        started, punctual = (now - then for now, then in zip(await runs(), before, strict=True))
    assert all((*summaries, *graphs))
    bench.figure(f"{name}: /api/summary", "ms", summaries, 500)
    bench.figure(f"{name}: a 30-day graph", "ms", graphs, 100)
    late = 100 * (started - punctual) / max(started, 1)
    bench.figure(f"{name}: runs over a second late meanwhile", "%", late, 1)


async def sites(bench):
    """A file of Canaries with ten checks each, and the times at which those visit."""
    (url, arrivals), file = await target(bench), bench.folder / "canaries.yaml"
    specs = [
        {
            "schedule": f"@every {period_of(bench)}s",
            "http": [{"name": f"page-{n}", "url": f"{url}/{site}/{n}"} for n in range(10)],
        }
        for site in range(int(1000 * bench.scale))
    ]
    documents = [{"metadata": {"name": f"site-{n}"}, "spec": s} for n, s in enumerate(specs)]
    file.write_text("\n---\n".join(map(json.dumps, documents)))
    return file, arrivals


async def measure(bench):
    file, arrivals = await sites(bench)
    canaries = [canary for _, canary in files.read([str(file)]).objects]
    ids = [step.check.id for canary in canaries for step in plan.steps(canary)]

    path = bench.folder / "history.db"
    async with servers.postgres_at_a_url() as postgres:
        places = {"SQLite": str(path), "PostgreSQL": postgres}
        await asyncio.gather(*(fill(db, canaries, ids) for db in places.values()))
        bench.figure("SQLite: size", "MiB", path.stat().st_size / 2**20)
        for name, db in places.items():
            await scenario(bench, name, db, file, ids[0], len(ids), arrivals)


if __name__ == "__main__":
    main(measure)
