"""The results of one check in the last hour, for its uptime and latency."""

from array import array
from bisect import bisect_left

_HOUR = 3600


class LastHour:
    """Eight bytes a result: its time, and its duration with the verdict as the sign."""

    __slots__ = ("_times", "_values")

    def __init__(self) -> None:
        self._times, self._values = array("I"), array("f")

    def add(self, at: float, passed: bool, milliseconds: float) -> None:
        self._times.append(max([int(at), *self._times[-1:]]))  # sorted, if the clock is set back
        self._values.append((milliseconds + 1) * (1 if passed else -1))
        self._trim(at)

    def summary(self, now: float) -> tuple[int, int, float]:
        """How many passed, how many there were, and the 95th percentile of their durations."""
        passed, durations = self.results(now)
        count = len(durations)
        return passed, count, sorted(durations)[-(count // 20) - 1] if count else 0

    def results(self, now: float) -> tuple[int, list[float]]:
        """How many passed, and all the durations."""
        self._trim(now)
        return sum(value > 0 for value in self._values), [abs(v) - 1 for v in self._values]

    def _trim(self, now: float) -> None:
        # Only a webhook can give more than one result a second.
        if old := max(bisect_left(self._times, now - _HOUR), len(self._times) - _HOUR):
            del self._times[:old], self._values[:old]
