"""Incidents, the messages that tell of them, maintenances and objectives."""

from collections.abc import Iterable
from typing import Any, TypeVar

from k8score import Object

T = TypeVar("T", bound=Object)


class Resources:
    """The Notifiers, Maintenances and StatusPages that exist now, in the cluster or in files."""

    def __init__(self) -> None:
        self.by_kind: dict[type[Object], Iterable[Any]] = {}

    def of(self, kind: type[T]) -> list[T]:
        return list(self.by_kind.get(kind, ()))
