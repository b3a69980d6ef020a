"""How to open each view of the console. Its cost is that of an update after any change."""

import asyncio
import time

import msgspec

from k8score.mirrors import Mirror
from viewkit import Note, Place
from watchbill.catalog import SERVICES, load
from watchbill.console.fleet import Fleet

_ROUNDS = 3

WAYS = {
    **dict.fromkeys(SERVICES, ""),
    "overview": "",
    "lease Pool": "Pool/default/p0",
    "lease Lease": "Lease/default/job-{last}",
    "lease Resource": "Resource/default/board-0",
    "nodes Node": "Node//machine-0",
    "storage Node": "Node//machine-0",
    "storage StorageClass": "StorageClass//sc",
    "storage PieProbe": "PieProbe/default/pie-probe-sc",
    "canary Canary": "Canary/default/site-0",
}
"""The item that each one shows."""


class _Over(Exception):
    """Ends the watches."""


async def timed(world):
    costs, fleet = {}, Fleet(world.bench.client, "", "")
    try:
        async with asyncio.TaskGroup() as tasks:
            mirror = Mirror(world.bench.client, tasks)
            for name, item in WAYS.items():
                place = Place(item.format(last=world.size - 1))
                found = [await _update(fleet, mirror, name, place) for _ in range(_ROUNDS)]
                costs[f"console view {name}"] = min(found)
            raise _Over
    except* _Over:
        pass
    return costs


async def _update(fleet, mirror, name, place):
    started = time.process_time()
    if service := fleet.services.get(name.split()[0]):
        service.views = await load(service.name, "cli.console").load(mirror, "")
        service.needs, service.absence = service.views.needs(), None
        blocks = await service.views.blocks(place)
    else:
        blocks = fleet.overview(place)
    msgspec.json.encode(blocks)
    if all(isinstance(it, Note) for it in blocks):
        return f"it shows only {blocks}"
    return time.process_time() - started
