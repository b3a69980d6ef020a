"""Where the time of a visit went."""

from probing import stopwatch
from probing.probe.results import PHASES

DNS, CONNECT, TLS, FIRST_BYTE, TRANSFER = range(len(PHASES))
_DOING = (
    "resolving",
    "connecting",
    "the TLS handshake",
    "waiting for a reply",
    "reading the reply",
)


class Phases:
    """Adds up the phases of exchanges that follow one another, as redirects do."""

    __slots__ = ("_current", "_since", "milliseconds")

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.milliseconds = [0.0] * len(PHASES)
        self._current: int | None = None
        self._since = 0.0

    def enter(self, phase: int | None) -> None:
        """Ends the phase under way. The time after None counts for no phase."""
        if phase is None and self._current is None:
            return
        now = stopwatch.now()
        if self._current is not None:
            self.milliseconds[self._current] += (now - self._since) * 1000
        self._current, self._since = phase, now

    def __str__(self) -> str:
        return "" if self._current is None else _DOING[self._current]
