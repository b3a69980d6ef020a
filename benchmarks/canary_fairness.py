"""How late a quiet namespace's check runs, beside slow expressions and hanging targets."""

import asyncio
import json
import sys
from itertools import pairwise

from benchmarks.canary import CEL
from benchmarks.probers import target
from benchmarks.report import main
from localkube.processes import running
from tests.canary.servers import silent
from tests.harness import until

SLOW = {"javascript": "for (const end = Date.now() + 1500; Date.now() < end; ); true"}
SECONDS = 30


def canary(namespace, name, **check):
    return {
        "apiVersion": "canaries.flanksource.com/v1",
        "kind": "Canary",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"schedule": "@every 1s", "http": [check]},
    }


async def measure(bench):
    url, arrivals = await target(bench)
    async with silent() as port:
        canaries = [canary("loud", f"slow-{n}", url=f"{url}/loud", test=SLOW) for n in range(36)]
        canaries += [
            canary("loud", f"hang-{n}", url=f"http://127.0.0.1:{port}") for n in range(300)
        ]
        canaries.append(canary("quiet", "quiet", url=f"{url}/quiet", **CEL))
        (file := bench.folder / "canaries.yaml").write_text(
            "\n---\n".join(map(json.dumps, canaries))
        )
        argv = [sys.executable, "-m", "watchbill", "canary", "serve", file, f"--db={file}.db"]
        argv += [f"--{name}-bind-address=0" for name in ("api", "metrics", "health-probe")]
        async with running(argv, log=bench.folder / "log"):
            await until(lambda: len(arrivals[b"/quiet"]) > 1, 300)
            await asyncio.sleep(SECONDS)
    # A run starts only when the last has been judged, so a gap includes the wait for a worker.
    first, *later = (after - before - 1 for before, after in pairwise(arrivals[b"/quiet"]))
    bench.figure("The quiet check's greatest delay", "s", max(later), 2)
    bench.figure("Its delay while the workers start", "s", first)


if __name__ == "__main__":
    main(measure)
