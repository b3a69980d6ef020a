"""Keeps the scheduler in step with the files of `serve FILE...`."""

import asyncio
import logging
from pathlib import Path

from k8score import Error
from watchbill_canary.controllers.selection import Selection
from watchbill_canary.running import files
from watchbill_canary.scheduling.scheduler import Scheduler

log = logging.getLogger(__name__)

_POLL_SECONDS = 2


async def follow_files(
    paths: tuple[str, ...], namespace: str, scheduler: Scheduler, selection: Selection
) -> None:
    """While any file is unreadable, no Canary is dropped, since it may be in that file."""
    await scheduler.started.wait()
    running, seen = set[str](), None
    while True:
        if (stamps := [_stamp(path) for path in paths]) != seen:
            contents = await asyncio.to_thread(files.read, paths, namespace)
            if contents.errors and seen is None:
                raise Error("; ".join(contents.errors))
            for error in contents.errors:
                log.error("%s", error)
            chosen = [f.canary for f in contents.canaries if selection.includes(f.canary)]
            wanted = {scheduler.follow(canary).canary.metadata.uid for canary in chosen}
            for uid in () if contents.errors else running - wanted:
                await scheduler.discard(uid)
            running, seen = running | wanted if contents.errors else wanted, stamps
        await asyncio.sleep(_POLL_SECONDS)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        info = Path(path).stat()
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns
