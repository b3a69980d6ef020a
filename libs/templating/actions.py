"""Finds the actions in a template's source, so that two delimiter styles share one pass.

Rendering once per style would run whatever the first pass printed, which makes data into code.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# One that is never closed matches too, or each of its like would scan the same text again.
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"?|`[^`]*+`?|'(?:[^'\\\n]|\\.)*+'?|/\*(?s:.*?)(?:\*/|\Z)"""
_NAME = re.compile(rf"{_QUOTED}|(?<![\w.$])([A-Za-z_]\w*)(\.\w+)?")


class Action(NamedTuple):
    """What stands between two delimiters."""

    code: str

    def renamed(self, rename: Callable[[str, str], str]) -> str:
        """The code, with each bare name and the `.field` after it (if any) put through `rename`."""
        return _NAME.sub(lambda m: rename(m[1], m[2] or "") if m[1] else m[0], self.code)


def actions(source: str, delimiters: Sequence[tuple[str, str]]) -> Iterator[str | Action]:
    """Splits a source into text and actions. Raises ValueError for an action that never ends."""
    closers = dict(delimiters)
    opener = re.compile("|".join(map(re.escape, closers)))
    position = 0
    while opened := opener.search(source, position):
        yield source[position : opened.start()]
        closer = closers[opened[0]]
        end = _end(source, opened.end(), closer)
        if end is None:
            line = source.count("\n", 0, opened.start()) + 1
            raise ValueError(f"line {line}: {opened[0]} is never closed by {closer}")
        yield Action(source[opened.end() : end])
        position = end + len(closer)
    yield source[position:]


def _end(source: str, start: int, closer: str) -> int | None:
    depth = 0
    for token in re.compile(rf"{_QUOTED}|{re.escape(closer)}|[()]").finditer(source, start):
        if token[0] == closer and (depth <= 0 or closer != ")"):
            return token.start()
        depth += {"(": 1, ")": -1}.get(token[0], 0)
    return None
