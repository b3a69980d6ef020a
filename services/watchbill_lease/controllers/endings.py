"""Deletes the leases whose duration is over, after a warning."""

from datetime import UTC, datetime

from k8score import Key, Manager, format_duration
from watchbill_lease.api import FULFILLED, Lease
from watchbill_lease.controllers import metrics
from watchbill_lease.decisions.extensions import warning_seconds
from watchbill_lease.decisions.grants import Grant
from watchbill_lease.decisions.records import granted_at
from watchbill_lease.decisions.state import NamespaceState

_LONGEST_PAUSE = 60.0  # the time of day may jump


class Endings:
    def __init__(self, manager: Manager) -> None:
        self._client, self._events = manager.client, manager.events
        self._said: dict[Key, dict[str, object]] = {}

    def forget(self, key: Key) -> None:
        self._said.pop(key, None)

    async def review(self, lease: Lease, grant: Grant, state: NamespaceState) -> float | None:
        """Returns the seconds after which to look again, or 0 if it has deleted the lease."""
        if not (grant.ends_at and lease.phase == FULFILLED):
            return None
        at, end = datetime.now(UTC), f"{grant.ends_at:%Y-%m-%dT%H:%M:%SZ}"
        length = (grant.ends_at - (granted_at(lease, grant) or at)).total_seconds()
        if (left := (grant.ends_at - at).total_seconds()) <= 0:
            # Conditional, because an extension may have landed that our watch has yet to bring.
            await self._client.delete(lease, if_unchanged=True)
            if self._say(lease, "Ended", f"its {format_duration(length)} are over"):
                metrics.ENDED.labels(lease.metadata.namespace).inc()
            return 0
        if cause := state.end_of(lease, grant)[1]:
            self._say(
                lease,
                "DurationCut",
                f"it ends at {end}, before {lease.spec.duration} are over: {cause}",
            )
        if (before_the_warning := left - warning_seconds(length)) > 0:
            return min(before_the_warning, _LONGEST_PAUSE)
        self._say(lease, "EndingSoon", f"it will be deleted at {end}, when its duration is over")
        return min(left, _LONGEST_PAUSE)

    def _say(self, lease: Lease, reason: str, message: str) -> bool:
        """Once, since every heartbeat brings a review."""
        said, news = self._said.setdefault(lease.key, {}), (lease.metadata.uid, message)
        if is_new := said.get(reason) != news:
            said[reason] = news
            self._events.warning(lease, reason, message)
        return is_new
