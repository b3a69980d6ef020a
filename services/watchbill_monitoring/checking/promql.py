"""PromQL. The parser reads Prometheus 3's dialect, so what version 2 lacks is refused here."""

import re

import promql_parser as promql

LONGEST_EXPRESSION = 10_000  # the parser recurses
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*""")
_ONLY_IN_VERSION_3 = re.compile(
    r"\b(?:limitk|limit_ratio|info|double_exponential_smoothing|sort_by_label\w*|fill(?:_left|_right)?"
    r"|(?:mad|first|ts_of_\w+)_over_time|histogram_(?:avg|quantiles))\s*\("
    r"|\[\s*[0-9.]+\s*[\]:]|\boffset\s+-?[0-9.]+(?![\w.])|[{,(]\s*\"\"\s*(?:\}|[=!])|\"\"\s+or\s+\w+\s*[=!]"
)


def check_expression(text: str) -> None:
    if len(text) > LONGEST_EXPRESSION:
        raise ValueError(f"the expression is longer than {LONGEST_EXPRESSION} characters")
    # holt_winters has the same signature under its new name.
    promql.parse(re.sub(r"\bholt_winters\b", "double_exponential_smoothing", text))
    code = _STRING.sub(lambda match: "" if match[0].startswith("#") else '""', text)
    if newer := _ONLY_IN_VERSION_3.search(code):
        raise ValueError(f"Prometheus 2 cannot read the expression at {newer[0]!r}")
