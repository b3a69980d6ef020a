"""Prints metric families in Prometheus' text format.

A large cluster has hundreds of thousands of series with few distinct labels. prometheus-client
sorts, validates and escapes them anew for each series, which takes it seconds.
"""

from collections.abc import Iterable, Iterator
from functools import cache

from prometheus_client import Metric

_SERIES_AT_ONCE = 2000
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def text(families: Iterable[Metric]) -> Iterator[str]:
    """In small parts. A family without series is left out."""

    @cache
    def pair(label: tuple[str, str]) -> str:
        return f'{label[0]}="{label[1].translate(_ESCAPES)}"'

    for family in families:
        if family.samples:
            name = family.name + "_total" * (family.type == "counter")
            yield f"# HELP {name} {family.documentation}\n# TYPE {name} {family.type}\n"
        for start in range(0, len(family.samples), _SERIES_AT_ONCE):
            yield "".join(
                f"{it.name}{{{','.join(map(pair, it.labels.items()))}}} {it.value}\n"
                for it in family.samples[start : start + _SERIES_AT_ONCE]
            )
