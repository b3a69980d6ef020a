"""A scrape and the status page's requests, while 10,000 checks run from a file, on SQLite.

It needs no cluster and no past results, so it also fits a small machine at ten times the size.
"""

import asyncio
import json

from benchmarks.canary import period_of, scrapes
from benchmarks.canary_history import command, sites, timed
from benchmarks.probers import Prober
from benchmarks.report import main
from localkube.processes import free_port, running
from tests.harness import Service, until


async def measure(bench):
    (file, arrivals), checks = await sites(bench), int(1000 * bench.scale) * 10
    address = f"127.0.0.1:{(port := free_port())}"

    def page(query=""):
        url = f"http://{address}/api/checks?{query}"
        return timed(url, lambda body: json.loads(body)["counts"]["passing"] == checks)

    argv = command(file, bench.folder / "history.db", address)
    async with running(argv, log=bench.folder / "log") as process:
        await until(lambda: len(arrivals) == checks, 900)
        # A delay shows only against an earlier visit.
        await until(lambda: len(arrivals[b"/0/0"]) > 1, period_of(bench) + 60)
        ours = Prober(Service(process, bench.folder, port, 0), arrivals, f"{checks:,} checks")
        await scrapes(bench, ours, checks)
        first, updates, searches = await page(), [], []
        for _ in range(2 * bench.rounds):
            await asyncio.sleep(2)
            updates.append(await page())
            searches.append(await page("q=page-7+site-1"))
    assert all((first, *updates, *searches))
    bench.figure("/api/checks, the first time", "ms", first, 200)
    bench.figure("/api/checks, each later time", "ms", updates, 200)
    bench.figure("/api/checks, with a search", "ms", searches, 200)


if __name__ == "__main__":
    main(measure)
