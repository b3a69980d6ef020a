"""Reads the Canaries, PieProbes and VCenters that Pools name as their health gates."""

import time
from collections.abc import Iterable
from typing import Any

from k8score import Cache, Index, Key, Manager, Object, Watch, generation_changed
from watchbill_lease.api import HealthGate, Pool
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.decisions.gates import (
    Canary,
    GateStatus,
    PieProbe,
    Reading,
    Result,
    judge,
    vcenter_result,
)


def _subject(pool: Pool, gate: HealthGate) -> Key:
    return Key(gate.namespace or pool.metadata.namespace, gate.name)


class Gates:
    def __init__(self, manager: Manager) -> None:
        self._caches: dict[str, Cache[Canary] | Cache[PieProbe] | Cache[VCenter]] = {
            "Canary": manager.cache(Canary, namespace="", optional=True),
            "PieProbe": manager.cache(PieProbe, namespace="", optional=True),
            "VCenter": manager.cache(VCenter, optional=True),
        }
        gated_by: Index[tuple[str, Key], Pool] = manager.cache(Pool).index(
            lambda pool: [(gate.kind, _subject(pool, gate)) for gate in pool.spec.health_gates]
        )

        def pools(obj: Object) -> list[Key]:
            return [pool.key for pool in gated_by[obj.resource.kind, obj.key]]

        caches: Iterable[Cache[Any]] = self._caches.values()
        self.watches = [Watch(cache, pools) for cache in caches]
        """They give the key of each Pool whose gates may have changed."""
        self.watches.append(Watch(manager.cache(Pool), lambda it: [it.key], generation_changed))

    def status(self, pool: Pool) -> GateStatus:
        return judge([self._read(pool, gate) for gate in pool.spec.health_gates], time.time())

    def _read(self, pool: Pool, gate: HealthGate) -> Reading:
        cache, key = self._caches[gate.kind], _subject(pool, gate)
        result: Result | str = "cannot be read: its kind is not installed, or not allowed to us"
        if key in cache.unreadable:
            result = "cannot be read"
        elif obj := cache.get(key):
            found = vcenter_result(obj) if isinstance(obj, VCenter) else obj.result()
            result = found or "has no result yet"
        elif cache.available:
            result = "does not exist"
        return Reading(f"{gate.kind} {key}", gate.fail_closed, result)
