"""PromQL. The parser reads Prometheus 3's dialect, so what version 2 lacks is refused here."""

import re

LONGEST_EXPRESSION = 10_000
# The parser copies each operand at each level: a sum of 5,000 terms would take 4 GiB.
MOST_OPERATIONS = 500
_OPERATION = re.compile(r"[-+*/%^(\[<>]|[=!]=|(?<![a-z_])(?:and|or|unless|atan2)\b", re.IGNORECASE)
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|`[^`]*`?|#[^\r\n]*""")
_ONLY_IN_VERSION_3 = re.compile(
    r"\b(?:limitk|limit_ratio|info|double_exponential_smoothing|sort_by_label\w*|fill(?:_left|_right)?"
    r"|(?:mad|first|ts_of_\w+)_over_time|histogram_(?:avg|quantiles))\s*\("
    r"|\[\s*[0-9.]+\s*[\]:]|\boffset\s+-?[0-9.]+(?![\w.])|[{,(]\s*\"\"\s*(?:\}|[=!])|\"\"\s+or\s+\w+\s*[=!]"
)


def check_expression(text: str) -> None:
    import promql_parser

    if len(text) > LONGEST_EXPRESSION:
        raise ValueError(f"the expression is longer than {LONGEST_EXPRESSION:,} characters")
    code = _STRING.sub(lambda match: "" if match[0].startswith("#") else '""', text)
    if len(_OPERATION.findall(code)) > MOST_OPERATIONS:
        raise ValueError(f"the expression has more than {MOST_OPERATIONS} operators and brackets")
    # holt_winters has the same signature under its new name.
    promql_parser.parse(re.sub(r"\bholt_winters\b", "double_exponential_smoothing", text))
    if newer := _ONLY_IN_VERSION_3.search(code):
        raise ValueError(f"Prometheus 2 cannot read the expression at {newer[0]!r}")
