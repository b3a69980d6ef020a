"""A namespace's record of use, as the data of a ConfigMap. It stays under 1 MiB."""

import re
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from k8score import UNDECODABLE, Error
from watchbill_lease.api import LeaseSpec
from watchbill_lease.decisions.stays import Stay
from watchbill_lease.decisions.totals import Month, months_of

T = TypeVar("T")

LEDGER = "watchbill-lease-usage"
MONTH = re.compile(r"[0-9]{4}-(0[1-9]|1[0-2])")
_KEPT_MONTHS, _KEPT_KINDS, _KEPT_HOLDS = 13, 200, 15


def mark_of(uid: str) -> str:
    """Enough of a uid to tell the leases of a few seconds apart."""
    return uid[-12:]


class Ledger:
    def __init__(self, data: Mapping[str, str]) -> None:
        self._data = data
        self._months: dict[str, Month] = {}
        self.version = data.get("version", "")
        """It includes every Lease that was released up to this version of the Leases."""
        self.counted = set(data.get("counted", "").split())
        """The marks of the Leases that it includes, and that may have gone only after that."""
        self._holds = self._decoded("holds", dict[str, list[int]]) or {}

    def month(self, name: str) -> Month:
        if name not in self._months:
            self._months[name] = self._decoded(name, Month) or Month()
        return self._months[name]

    def add(self, stay: Stay) -> bool:
        """Says whether it was new."""
        if (mark := mark_of(stay.uid)) in self.counted:
            return False
        self.counted.add(mark)
        for number, (name, seconds) in enumerate(months_of(stay)):
            self.month(name).add(stay, seconds, begins=number == 0)
        for kind in _kinds(stay.job_name, stay.spec):
            self._holds[kind] = [*self._holds.pop(kind, ()), stay.held_seconds][-_KEPT_HOLDS:]
        return True

    def holds_of(self, job_name: str, spec: LeaseSpec) -> list[int]:
        """How long the last such leases were held: of that job name, or else size, or else any."""
        return next(filter(None, map(self._holds.get, _kinds(job_name, spec))), [])

    def changes(self) -> dict[str, str | None]:
        """For a merge patch of the data."""
        months = sorted({*filter(MONTH.fullmatch, self._data), *self._months})
        return {
            **{name: month.encode() for name, month in self._months.items()},
            **dict.fromkeys(months[:-_KEPT_MONTHS]),
            "holds": msgspec.json.encode(dict([*self._holds.items()][-_KEPT_KINDS:])).decode(),
            "counted": " ".join(sorted(self.counted)),
            "version": self.version,
        }

    def _decoded(self, key: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(self._data[key], type=kind) if key in self._data else None
        except UNDECODABLE as error:
            raise Error(f"remove the key {key} of the ConfigMap {LEDGER}: {error}") from error


def _kinds(job_name: str, spec: LeaseSpec) -> list[str]:
    size = f"size {spec.vcpus or 0} {spec.memory or 0}"
    return [f"job {job_name[:200]}", size, "any"] if job_name else [size, "any"]
