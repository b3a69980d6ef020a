"""Makes sure that no decision of an earlier leader can still land.

A leader that was frozen or cut off may have a write in flight, conditional on the version of an
undecided object. Moving that version either finds the write already there or dooms it.
"""

import asyncio
import logging
from collections.abc import Iterable

from k8score.errors import ApiError, Conflict, NotFound
from k8score.manager import Manager
from k8score.objects import Object
from k8score.transport import CONCURRENCY

log = logging.getLogger(__name__)


async def fence(manager: Manager, undecided: Iterable[Object]) -> None:
    """Returns when each object has moved on. Call it in `before_leading`."""
    remaining = iter(undecided)

    async def work() -> None:
        for obj in remaining:
            await _fence_surely(manager, obj)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(CONCURRENCY):
            tasks.create_task(work())


async def fence_once(manager: Manager, obj: Object) -> None:
    """Moves this very version on, by writing the annotation watchbill.dev/epoch."""
    # With the version in it, the value is always new. An empty change would move no version.
    epoch = f"{manager.identity}/{obj.metadata.resource_version}"
    await manager.client.patch(obj, {"metadata": {"annotations": {"watchbill.dev/epoch": epoch}}})


async def _fence_surely(manager: Manager, obj: Object) -> None:
    while True:
        try:
            try:
                await fence_once(manager, obj)
                return
            except Conflict:
                obj = await manager.client.get(type(obj), obj.key)
        except NotFound:
            return
        except ApiError as error:
            log.warning("cannot fence the %s %s: %s", obj.resource.kind, obj.key, error)
            if _objects_to_it(error):
                return
            await asyncio.sleep(2)


def _objects_to_it(error: ApiError) -> bool:
    """Admission would refuse a predecessor's write as well. Withdrawn RBAC may not have."""
    return error.status in (400, 413, 422) or (error.status == 403 and " cannot " not in str(error))
