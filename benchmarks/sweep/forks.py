"""Runs a command in a fork of a process that has imported everything.

The imports are most of a small command's CPU, and would hide how the rest grows.
"""

import asyncio
import multiprocessing
import os
import resource
import time

from watchbill import cli

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["benchmarks.sweep.preloaded"])
_PATIENCE_SECONDS = 120


async def run(argv, environment, log):
    """Gives the exit status, and the CPU seconds of the command and its children."""
    seconds = _CONTEXT.RawValue("d")
    process = _CONTEXT.Process(target=_child, args=(argv, environment, log, seconds))
    process.start()
    await asyncio.to_thread(process.join, _PATIENCE_SECONDS)
    if process.is_alive():
        process.kill()
        process.join()
    return process.exitcode, seconds.value


def _child(argv, environment, log, seconds):
    os.environ.update(environment)
    with log.open("wb") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    started = time.process_time()
    try:
        cli.main(argv, prog_name="watchbill")
    finally:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds.value = time.process_time() - started + children.ru_utime + children.ru_stime
