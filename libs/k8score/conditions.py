"""Status conditions."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, TypeVar

from msgspec.structs import replace

from k8score.crds import schema
from k8score.objects import Model

_LONGEST_MESSAGE = 32768  # metav1.Condition's limit


class Condition(Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None
    observed_generation: int | None = None


KEYED_BY_TYPE = schema(list_type="map", list_map_keys=["type"])
Conditions = Annotated[tuple[Condition, ...], KEYED_BY_TYPE]

C = TypeVar("C", bound=Condition)


def find_condition(conditions: Iterable[C], type: str) -> C | None:
    return next((condition for condition in conditions if condition.type == type), None)


def changed_conditions(old: Iterable[C], new: Iterable[C]) -> list[C]:
    """Those that are news, and may be worth an Event. A new message alone is none."""
    known = {(it.type, it.status, it.reason) for it in old}
    return [it for it in new if (it.type, it.status, it.reason) not in known]


def set_conditions(conditions: Iterable[C], *updates: C, at: datetime) -> tuple[C, ...]:
    """The conditions with `updates` in place, sorted by type.

    A transition time moves to `at` only when that condition's status flips.
    """
    by_type = {condition.type: condition for condition in conditions}
    for update in updates:
        old = by_type.get(update.type)
        since = old.last_transition_time if old and old.status == update.status else None
        by_type[update.type] = replace(
            update, last_transition_time=since or at, message=update.message[:_LONGEST_MESSAGE]
        )
    return tuple(by_type[type] for type in sorted(by_type))
