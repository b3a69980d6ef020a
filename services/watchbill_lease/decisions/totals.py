"""What was used in one month: in all, by Pool, and by the value of each label."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import msgspec

from k8score import Error
from watchbill_lease.decisions.stays import Stay

OTHER, NONE = "(other)", "(none)"
_MOST_LABELS, _MOST_BYTES = 32, 50_000
_STEP = math.log(1.1)  # so a percentile is within 5% of the truth


class Totals(msgspec.Struct, array_like=True):
    vcpu_seconds: int = 0
    memory_seconds: int = 0
    network_seconds: int = 0
    waits: dict[int, int] = {}
    """How many jobs there were, by the logarithm of their wait."""

    @property
    def jobs(self) -> int:
        return sum(self.waits.values())

    def add(self, other: "Totals", sign: int = 1) -> None:
        self.vcpu_seconds += sign * other.vcpu_seconds
        self.memory_seconds += sign * other.memory_seconds
        self.network_seconds += sign * other.network_seconds
        for step, count in other.waits.items():
            self.waits[step] = self.waits.get(step, 0) + sign * count

    def wait(self, fraction: float) -> int | None:
        """The seconds within which this fraction of the jobs were served."""
        left = fraction * self.jobs
        for step, count in sorted(self.waits.items()):
            if count and (left := left - count) <= 0:
                return round(math.expm1(step * _STEP))
        return None


class Month(msgspec.Struct):
    total: Totals = msgspec.field(default_factory=Totals)
    pools: dict[str, Totals] = {}
    labels: dict[str, dict[str, Totals]] = {}

    def add(self, stay: Stay, seconds: int, *, begins: bool) -> None:
        """A job and its wait count in the month in which its first lease `begins`."""
        waits = (
            {round(math.log1p(stay.wait_seconds) / _STEP): 1} if begins and not stay.follows else {}
        )
        count, networks = len(stay.pools), max(len(stay.networks) - stay.shared, 0) * seconds
        whole = Totals(stay.vcpus * count * seconds, stay.memory * count * seconds, networks, waits)
        self.total.add(whole)
        for pool in stay.pools:
            part = Totals(stay.vcpus * seconds, stay.memory * seconds, networks // count, waits)
            _row(self.pools, pool).add(part)
        for label, value in stay.labels.items():
            if value and (label in self.labels or len(self.labels) < _MOST_LABELS):
                _row(self.labels.setdefault(label, {}), value).add(whole)

    def encode(self) -> str:
        """While it is too large, the longest table gives the smaller half of its rows to OTHER."""
        while len(encoded := msgspec.json.encode(self)) > _MOST_BYTES:
            table = max(self.pools, *self.labels.values(), {}, key=len)
            names = sorted(table.keys() - {OTHER}, key=lambda it: (table[it].vcpu_seconds, it))
            if not names:
                break
            for name in names[: len(names) // 2 + 1]:
                table.setdefault(OTHER, Totals()).add(table.pop(name))
        return encoded.decode()

    def by(self, label: str) -> dict[str, Totals]:
        if label == "pool":
            return self.pools
        if label not in self.labels and len(self.labels) >= _MOST_LABELS:
            raise Error(f"that month has totals only by {', '.join(sorted(self.labels))}")
        rows, rest = self.labels.get(label, {}), Totals()
        rest.add(self.total)
        for row in rows.values():
            rest.add(row, -1)
        return rows | (
            {NONE: rest} if rest.jobs or rest.vcpu_seconds or rest.network_seconds else {}
        )


def months_of(stay: Stay) -> Iterator[tuple[str, int]]:
    """The seconds of it that fall into each month, in UTC."""
    start = stay.granted_at.astimezone(UTC)
    end = start + timedelta(seconds=stay.held_seconds)
    while True:
        following = datetime(start.year + start.month // 12, start.month % 12 + 1, 1, tzinfo=UTC)
        yield f"{start:%Y-%m}", int((min(end, following) - start).total_seconds())
        if end <= following:
            return
        start = following


def _row(table: dict[str, Totals], name: str) -> Totals:
    """A name that was folded must not come back with a part of its total."""
    return table.get(name) or table.get(OTHER) or table.setdefault(name, Totals())
