"""What running a check gives."""

import uuid
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

if TYPE_CHECKING:
    from watchbill_canary.api import Canary


class Invalid(Exception):
    """The check's configuration is wrong or not allowed, so trying again cannot help."""


class Failure(Exception):
    """The probe learnt nothing but this cause, so the check's own variables do not exist."""


class Identity(Struct, frozen=True):
    """How a check is listed."""

    id: str
    type: str
    name: str
    namespace: str
    endpoint: str = ""
    description: str = ""
    icon: str = ""
    labels: dict[str, str] = {}
    parent: str = ""
    """The id of the check whose transform generated this one."""
    delete_strategy: str = ""


class Sample(NamedTuple):
    """One observation for a metric other than those that every check has."""

    name: str
    type: str
    value: float
    labels: tuple[tuple[str, str], ...] = ()
    built_in: bool = False


@dataclass(slots=True)
class Result:
    check: Identity
    start: float
    """Seconds since the epoch."""
    passed: bool = True
    invalid: bool = False
    internal: bool = False
    """The failure is the service's own fault."""
    duration: float | None = None
    """Milliseconds. Unless the probe sets it, the time that the probe took."""
    message: str = ""
    error: str = ""
    detail: Any = None
    data: dict[str, Any] = field(default_factory=dict)
    """The variables of its expressions."""
    samples: list[Sample] = field(default_factory=list)
    generated: "list[Result] | None" = None
    """All that the transform generates now. None if that is unknown: then the last ones stay."""
    children: "list[Canary] | None" = None
    """The same, for child Canaries."""
    final: bool = False
    """The check is retired, and this result closes its history."""

    def fail(self, error: str) -> None:
        self.passed = False
        self.error = f"{self.error}, {error}" if self.error else error

    def invalidate(self, error: str) -> None:
        self.invalid = True
        self.fail(error)

    def with_generated(self) -> "list[Result]":
        return [self, *(self.generated or ())]


def stable_id(*parts: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "\0".join(parts)))
