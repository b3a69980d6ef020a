"""Tells the CEL that is sure to be quick, whoever wrote it and whatever a target has replied.

It is a short row of comparisons, over small data. Such an expression has no loop, no regular
expression and no operator that builds a longer text or list, and it searches a text only for a
literal. So each of its steps reads each value of the data at most once.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

LONGEST_SOURCE = 256
MOST_VALUES = 256
MOST_CHARACTERS = 64 << 10
DEEPEST = 8
_SCALARS = frozenset((type(None), bool, float, datetime, timedelta))

# With no escape and no prefix, a string ends at the same place for this pattern and for CEL.
_STRING = r"""(?:"[^"\\\n\r]*+"|'[^'\\\n\r]*+')"""
_LITERAL = rf"(?:{_STRING}|-?\d++(?:\.\d++)?|true\b|false\b|null\b)"
_NAME = r"[A-Za-z_]\w*+(?!\s*+\()"
_METHOD = rf"(?:size|hasValue)\(\)|(?:contains|startsWith|endsWith|orValue)\({_LITERAL}\)"
_PATH = rf"{_NAME}(?:\.(?:{_METHOD})|\.\??{_NAME}|\[\??{_LITERAL}\]){{0,8}}+"
_LIST = rf"\[{_LITERAL}(?:,\s*+{_LITERAL}){{0,15}}+\]"
_CALL = rf"(?:size|has|int|double|string)\({_PATH}\)|[dD]uration\({_STRING}\)"
_TERM = rf"\s*+[!(]{{0,3}}+(?>{_LITERAL}|{_LIST}|{_CALL}|{_PATH})\){{0,3}}+\s*+"
_OPERATOR = r"(?:&&|\|\||[=!]=|[<>]=?+|(?<=\s)in\s|[-*/%?:])"
_BOUNDED = re.compile(rf"{_TERM}(?:{_OPERATOR}{_TERM}){{0,15}}+", re.ASCII)


@lru_cache(maxsize=8192)
def is_bounded(source: str) -> bool:
    return len(source) <= LONGEST_SOURCE and source.isascii() and bool(_BOUNDED.fullmatch(source))


def is_small(values: Iterable[Any]) -> bool:
    """Also false for a type that JSON and the probes do not give. It stops early on large data."""
    level, count, characters = list(values), 0, 0
    for _ in range(DEEPEST):
        below: list[Any] = []
        for value in level:
            kind = type(value)
            if kind is str:
                characters += len(value)
            elif kind is dict or kind is list:
                count += len(value)
                if count > MOST_VALUES:
                    return False
                below += value
                below += value.values() if kind is dict else ()
            elif not (kind in _SCALARS or (kind is int and value.bit_length() < 64)):
                return False
        if not below:
            return characters <= MOST_CHARACTERS
        level = below
    return False
