"""Runs each check of a store many times against its real server, and counts what stays behind.

python -m benchmarks.stores [--runs N] [SERVER...]
"""

import argparse
import asyncio
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uvloop

from tests.canary.bench import Bench, passed
from tests.canary.stores import servers
from watchbill_canary.expressions.pool import Evaluator

OWN_TYPE = ("postgres", "mysql", "redis", "mongodb", "ldap", "s3", "opensearch", "restic")
SERVERS = {name: [name] for name in OWN_TYPE}
SERVERS |= {"sftp": ["folder"], "smb": ["folder"], "moto": ["cloudwatch", "awsConfig"]}
WARM_UP = 5


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


async def measure(check, server, type, fields, runs):
    """Prints a row, and returns whether nothing was left."""
    fields = fields | {"timeout": 120} | ({"query": "SELECT a"} if type == "awsConfig" else {})

    async def state_after(count):
        for _ in range(count):
            passed(await check(type, **fields))
        await asyncio.sleep(0.5)  # a closed connection gives its descriptor back a moment later
        return (*servers.held(), len(asyncio.all_tasks()), resident_mib(), time.process_time())

    before, after = await state_after(WARM_UP), await state_after(runs)
    *left, memory, cpu = (now - then for now, then in zip(after, before, strict=True))
    cells = (type, server, runs, *left, f"{memory:+.1f}", f"{cpu / runs * 1000:.1f}")
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return max(left) <= 0


async def main(names, runs):
    print("| Check | Server | Runs | Descriptors | Threads | Tasks | MiB | CPU ms a run |")
    print("|---" * 8 + "|")
    # `held` knows the loop's own bounded pool by asyncio's name for it, which uvloop does not use.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(None, "asyncio"))
    clean = True
    async with Evaluator() as evaluator:
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                async with getattr(servers, name)(Path(folder)) as fields:
                    for type in SERVERS[name]:
                        clean &= await measure(Bench(evaluator), name, type, fields, runs)
    return clean


if __name__ == "__main__":
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("servers", nargs="*", default=list(SERVERS))
    arguments = parser.parse_args()
    if unknown := set(arguments.servers) - set(SERVERS):
        parser.error(f"{', '.join(unknown)}: the servers are {', '.join(SERVERS)}")
    sys.exit(not uvloop.run(main(arguments.servers, arguments.runs)))
