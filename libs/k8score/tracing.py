"""Spans, and the context that log lines carry. OpenTelemetry is loaded only if it is used."""

import random
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

__all__ = ["mark_failed", "working_on"]

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

_work: ContextVar[dict[str, str] | None] = ContextVar("work", default=None)
tracer: "Tracer | None" = None
_NO_SPAN = nullcontext()


def span(
    name: str, *, kind: str = "internal", attributes: Mapping[str, str] | None = None
) -> AbstractContextManager[Any]:
    """A child of the current span. Outside a unit of work, as in a watch, it records nothing."""
    if tracer is None or _work.get() is None:
        return _NO_SPAN
    from opentelemetry.trace import SpanKind

    return tracer.start_as_current_span(
        name,
        kind=SpanKind[kind.upper()],
        attributes=attributes,
        # An error's text may quote a Secret's content; its type is enough here.
        record_exception=False,
        set_status_on_exception=False,
    )


def working_on(name: str, **fields: str) -> AbstractContextManager[None]:
    """One unit of work, such as a reconcile: a span, whose log lines carry `fields` and its id."""
    return _Work(name, fields)


class _Work:
    """Every reconcile and check is one, and a generator would cost three times as much."""

    __slots__ = ("_fields", "_name", "_span", "_token")

    def __init__(self, name: str, fields: dict[str, str]) -> None:
        self._name = name
        self._fields = fields

    def __enter__(self) -> None:
        self._token = _work.set(self._fields)
        self._span = span(self._name, attributes=self._fields)
        if current := self._span.__enter__():
            self._fields["trace_id"] = f"{current.get_span_context().trace_id:032x}"

    def __exit__(self, *failure: Any) -> None:
        self._span.__exit__(*failure)
        _work.reset(self._token)


def log_fields() -> Mapping[str, str]:
    """What the lines of the current unit of work carry. With no span, the first makes up an id."""
    if (fields := _work.get()) is None:
        return {}
    fields.setdefault("trace_id", f"{random.getrandbits(128):032x}")
    return fields


def mark_failed(error: BaseException) -> None:
    """Marks the current span as failed, with the error's type and not its text."""
    if tracer is not None:
        from opentelemetry.trace import StatusCode, get_current_span

        get_current_span().set_status(StatusCode.ERROR, type(error).__name__)
