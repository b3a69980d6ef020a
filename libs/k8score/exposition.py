"""Pieces of Prometheus' text format, for the `text` of `Manager.export`.

prometheus-client sorts, validates and escapes the labels anew for each series. With these, a
service that has very many series writes each set of labels once.
"""

from collections.abc import Iterable
from functools import lru_cache

from prometheus_client.utils import floatToGoString

__all__ = ["heading", "labels", "lines"]

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_LONGEST_VALUE = 1024


def heading(name: str, type: str, help: str) -> str:
    """What comes before the series of a family."""
    return f"# HELP {name} {help}\n# TYPE {name} {type}\n"


def labels(names: tuple[str, ...], values: tuple[str, ...]) -> str:
    """What stands between the braces. A value is cut after 1,024 characters."""
    return _layout(names) % (values if _is_plain("".join(values)) else tuple(map(_escaped, values)))


def lines(name: str, series: Iterable[tuple[str, float]]) -> str:
    """Each series is its `labels` and its value."""
    found = [
        f"{name}{{{own}}} {value if value - value == 0 else _as_in_go(value)}\n"
        if own
        else f"{name} {_as_in_go(value)}\n"
        for own, value in series
    ]
    return "".join(found)


def _as_in_go(value: float) -> str:
    """Python's `inf` and `nan` are no numbers in OpenMetrics."""
    return str(floatToGoString(value)).removesuffix(".0")  # type: ignore[no-untyped-call]


@lru_cache(maxsize=1024)
def _layout(names: tuple[str, ...]) -> str:
    return ",".join(f'{name}="%s"' for name in names)


def _is_plain(text: str) -> bool:
    unquoted = '"' not in text and "\\" not in text
    return unquoted and len(text) <= _LONGEST_VALUE and text.isprintable()


def _escaped(value: str) -> str:
    return value[:_LONGEST_VALUE].encode(errors="replace").decode().translate(_ESCAPES)
