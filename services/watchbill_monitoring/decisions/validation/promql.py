"""PromQL, in the dialect of Prometheus 2.51 or 3 with no feature flags.

The parser accepts more than either, and has Rust's regular expressions. So those are checked
apart, and what a version lacks is refused here.
"""

import ast
import re
import warnings

from watchbill_monitoring.decisions.validation.syntax import check_regex

LONGEST_EXPRESSION = 10_000
# The parser copies each operand at each level: a sum of 5,000 terms would take 4 GiB.
MOST_OPERATIONS = 500
_OPERATION = re.compile(r"[-+*/%^(\[<>]|[=!]=|(?<![a-z_])(?:and|or|unless|atan2)\b", re.IGNORECASE)
_QUOTED = r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|`[^`]*`?"""
_TOKEN = re.compile(rf"(?P<matcher>[=!]~\s*)?(?P<text>{_QUOTED})|#[^\r\n]*")
_EXPERIMENTAL = re.compile(
    r"\b(?:limitk|limit_ratio|info|double_exponential_smoothing|sort_by_label\w*|fill(?:_left|_right)?"
    r"|(?:mad|first|ts_of_\w+)_over_time|histogram_quantiles)\s*\("
    r"|\b(?:limitk|limit_ratio)\s+(?:by|without)\b|\"\"\s+or\s+\w+\s*[=!]"
)
_DURATION = r"(?:[0-9]+(?:ms|[smhdwy]))+(?![\w.])"
_WHERE_DURATIONS_BELONG = re.compile(rf"\[[^\]]*\]|\b(?i:offset)\s*[-+]?\s*{_DURATION}")
_ONLY_IN_VERSION_3 = re.compile(
    r"\[\s*[0-9][0-9.e]*\s*[\]:]|:\s*[0-9.]+\s*\]|\b(?i:offset)\s*[-+]?\s*[0-9.]+(?![\w.])"
    r"|\b(?i:by|without|on|ignoring|group_left|group_right)\s*\([^()]*\"\"|\b[0-9]+_[0-9]"
)


def check_expression(text: str, major: int = 2) -> None:
    import promql_parser

    if len(text) > LONGEST_EXPRESSION:
        raise ValueError(f"the expression is longer than {LONGEST_EXPRESSION:,} characters")
    code = _TOKEN.sub(lambda it: f'{it["matcher"] or ""}""' if it["text"] else "", text)
    if len(_OPERATION.findall(code)) > MOST_OPERATIONS:
        raise ValueError(f"the expression has more than {MOST_OPERATIONS} operators and brackets")
    plain = _TOKEN.sub(_with_a_plain_regex, text)
    if major == 2:  # holt_winters has the same signature under its new name
        plain = re.sub(r"\bholt_winters\b", "double_exponential_smoothing", plain)
    promql_parser.parse(plain)
    lacking = _EXPERIMENTAL.search(code)
    if major == 2:
        as_a_number = re.search(rf"(?<![\w.:]){_DURATION}", _WHERE_DURATIONS_BELONG.sub("", code))
        lacking = lacking or _ONLY_IN_VERSION_3.search(code) or as_a_number
    if lacking:
        raise ValueError(f"Prometheus {major} cannot read the expression at {lacking[0]!r}")


def _with_a_plain_regex(token: re.Match[str]) -> str:
    """All that the parser needs to know is whether the matcher takes the empty text."""
    if not token["matcher"]:
        return token[0]
    quoted = token["text"]
    try:
        with warnings.catch_warnings(action="error"):  # Go refuses the escapes that Python warns of
            pattern = quoted[1:-1] if quoted[0] == quoted[-1] == "`" else ast.literal_eval(quoted)
    except (SyntaxError, ValueError, Warning):
        raise ValueError(
            f"{quoted[:100]} is not a valid string; write \\\\ for a backslash"
        ) from None
    return token["matcher"] + ('".*"' if check_regex(pattern) else '".+"')
