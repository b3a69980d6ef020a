"""Makes sure that no grant of an earlier leader can still land.

A leader that was frozen or cut off may have a grant in flight, conditional on the version of a
waiting lease. Moving that version either finds the grant already there or dooms it.
"""

import asyncio
import logging

from k8score import ApiError, Conflict, Manager, NotFound
from watchbill_lease.api import EPOCH, FAILED, FULFILLED, Lease

log = logging.getLogger(__name__)

# The server rejects the object itself, so it would reject the predecessor's grant as well.
_UNWRITABLE = (400, 413, 422)


async def fence(manager: Manager, leases: list[Lease]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for lease in filter(_undecided, leases):
            tasks.create_task(_fence_one(manager, lease))


def _undecided(lease: Lease) -> bool:
    return not lease.deleting and lease.phase not in (FULFILLED, FAILED)


async def _fence_one(manager: Manager, lease: Lease) -> None:
    stamp = {"metadata": {"annotations": {EPOCH: manager.identity}}}
    while True:
        try:
            try:
                await manager.client.patch(lease, stamp)
                return
            except Conflict:
                lease = await manager.client.get(Lease, lease.key)
        except NotFound:
            return
        except ApiError as error:
            log.warning("cannot fence the lease %s: %s", lease.key, error)
            if error.status in _UNWRITABLE:
                return
            await asyncio.sleep(2)
