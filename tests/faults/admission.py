"""Faults of admission. They hit some objects, and the others must be served on time."""

import signal
from contextlib import AsyncExitStack
from itertools import count

from tests.faults.arena import Violation
from tests.harness import until
from tests.harness.admission import MODES, admission

_SECONDS_TO_SERVE = 20
_bystanders = count()


def _fault(mode):
    async def fault(arena, leader, standby):
        workload, kube = arena.workload, arena.workload.kube
        labels = {"test.watchbill.dev/victim": arena.release.service}
        # A name that is used again would wait for the garbage collector to remove its children.
        bystander = f"bystander-{next(_bystanders)}"
        sample = workload.sample(bystander)
        kind = f"{sample['apiVersion']}/{sample['kind']}"
        group, plural = (
            sample["apiVersion"].rpartition("/")[0],
            (await kube.path(kind)).split("/")[-1],
        )

        async def is_served():
            return workload.is_served(await kube.get(kind, bystander))

        async def remove(name):
            await kube.delete(kind, name)
            await until(lambda: kube.absent(kind, name))

        async def create(obj):
            await kube.create(obj)
            made.push_async_callback(remove, obj["metadata"]["name"])

        resources = [plural, f"{plural}/status"]
        async with (
            arena.plane_lock,
            AsyncExitStack() as made,
            admission(kube, mode, group, resources, labels=labels, hang_seconds=25),
        ):
            for number in range(arena.rng.choice([1, 3])):
                victim = workload.sample(f"victim-{number}")
                victim["metadata"]["labels"] = victim["metadata"].get("labels", {}) | labels
                await create(victim)
            if arena.rng.random() < 0.5:
                leader.signal(
                    signal.SIGKILL
                )  # a leader that is stopped would first wait for its calls
                await until(arena.has_new_leader, 120)
            await create(sample)
            try:
                await until(is_served, _SECONDS_TO_SERVE)
            except (AssertionError, LookupError):
                raise Violation("an object that admission leaves alone was not served") from None

    fault.__name__ = f"admission_{mode}"
    return fault


ADMISSION_FAULTS = {_fault(mode): 1 for mode in MODES}
