"""Text from bytes, text cut to size, and names against patterns."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase


def decoded(data: bytes, charset: str | None = None, errors: str = "replace") -> str:
    """Decodes as a browser does: by the byte-order mark, else by `charset`, else as UTF-8."""
    import webencodings  # type: ignore[import-untyped]  # `watchbill crds` runs without the extra

    # Servers written in Python send "latin-1", which the standard spells without the hyphen.
    known = webencodings.lookup((charset or "").lower().replace("latin-", "latin"))
    return str(webencodings.decode(data, known or "utf-8", errors)[0])


def shortened(text: str, limit: int) -> str:
    """At most `limit` bytes of valid UTF-8."""
    if len(text) <= limit and text.isascii():
        return text
    encoded = text.encode(errors="replace")
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: max(limit - 3, 0)].decode(errors="ignore") + "..."


def some_of(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Patterns have `*`, and exclude if they start with `!`. With none to include, all match."""
    parts = [part.strip() for pattern in patterns for part in pattern.split(",") if part.strip()]
    if any(fnmatchcase(name, part[1:]) for part in parts if part[0] == "!"):
        return False
    included = [part for part in parts if part[0] != "!"]
    return not included or any(fnmatchcase(name, part) for part in included)
