"""Which Canaries this replica runs. Nothing else decides that."""

from dataclasses import dataclass

from watchbill_canary.api import Canary
from watchbill_canary.policy import matches


@dataclass(frozen=True)
class Selection:
    """Only the leader schedules, so what is left to decide is the `--include` flags."""

    namespaces: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()

    def runs_here(self, canary: Canary) -> bool:
        meta = canary.metadata
        return (
            matches(meta.namespace, self.namespaces)
            and matches(meta.name, self.names)
            and all(matches(meta.labels.get(key, ""), [pattern]) for key, pattern in self.labels)
        )
