"""CEL, through cel-expr-python."""

import itertools
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import (  # type: ignore[import-untyped]
    ext_bindings,
    ext_lists,
    ext_math,
    ext_optional,
    ext_strings,
)
from google.protobuf import duration_pb2, timestamp_pb2  # type: ignore[import-untyped]

from watchbill_canary.expressions.functions import FUNCTIONS, Function
from watchbill_canary.expressions.values import to_text

_T = cel.Type
_TYPES = {
    "s": [_T.STRING],
    "n": [_T.INT, _T.DOUBLE],
    "l": [_T.LIST],
    "m": [_T.MAP],
    "t": [_T.TIMESTAMP, _T.STRING],
    "d": [_T.DURATION, _T.STRING, _T.INT, _T.DOUBLE],
    # A parameter declared as DYN never matches at run time.
    "a": [_T.NULL, _T.BOOL, _T.INT, _T.UINT, _T.DOUBLE, _T.STRING, _T.BYTES, _T.LIST, _T.MAP],
}
_TYPES["a"] += [_T.TIMESTAMP, _T.DURATION]
_EXACT = 2**53
_STRING = (
    r"""[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')|(?P<q>"{3}|'{3}|"|')(?:\\.|.)*?(?P=q)"""
)
_CALL = re.compile(r"([A-Za-z_][\w.]*)\s*\(")


def _milliseconds(value: datetime | timedelta) -> int:
    if isinstance(value, datetime):
        return value.microsecond // 1000
    return int(value / timedelta(milliseconds=1))


# The library has functions of these names that differ from the original's: its `getMilliseconds`
# gives only a duration's last three digits, and its `first` and `last` give optionals. A function
# cannot be declared twice, so calls are renamed.
_REPLACED = {
    "getMilliseconds": Function("a", _milliseconds),
    "first": FUNCTIONS["first"],
    "last": FUNCTIONS["last"],
}
_FUNCTIONS = {name: f for name, f in FUNCTIONS.items() if name not in _REPLACED}
_FUNCTIONS |= {f"{name}_": function for name, function in _REPLACED.items()}
_REWRITTEN = re.compile(
    rf"{_STRING}|(?P<comment>//[^\n]*)|\b(?P<replaced>{'|'.join(_REPLACED)})"
    r"(?=\((?!\)\.(?:or|orValue|value|hasValue|optMap)\())"
    r"|(?<![\w.?])(?:(?P<last>last_result\(\s*\))|(?P<bare>\w+)(?=\.orValue\())",
    re.DOTALL,
)


def compile_expression(source: str, names: frozenset[str]) -> Callable[[dict[str, Any]], str]:
    def rewrite(match: re.Match[str]) -> str:
        if match["replaced"]:
            return f"{match[0]}_"
        if match["last"]:
            return "last_result"
        if match["bare"] in names:  # the original lets `orValue` follow a plain variable
            return f"(dyn({match[0]}) == null ? optional.none() : optional.of({match[0]}))"
        return "" if match["comment"] else match[0]

    code = _REWRITTEN.sub(rewrite, source).replace("\n", " ")
    # `a.b.f(` may call a function named f, b.f or a.b.f.
    called = {
        name.split(".", skip)[-1]
        for name in _CALL.findall(code)
        for skip in range(name.count(".") + 1)
    }
    try:
        program = _environment(names, frozenset(called & _FUNCTIONS.keys())).compile(code)
    except RuntimeError as error:
        raise ValueError(_explain(str(error))) from None

    def run(variables: dict[str, Any]) -> str:
        try:
            result = program.eval(data=_to_cel(variables))
            value = result.plain_value()
        except (RuntimeError, SystemError) as error:
            raise ValueError(_explain(str(error.__cause__ or error))) from None
        if result.type() == _T.ERROR:
            raise ValueError(_explain(str(value)))
        return to_text(value)

    return run


@lru_cache(maxsize=128)
def _environment(names: frozenset[str], functions: frozenset[str]) -> cel.Env:
    return cel.NewEnv(
        variables=dict.fromkeys(names, _T.DYN),
        extensions=[
            ext_strings.ExtStrings(),
            ext_optional.ExtOptional(),
            ext_lists.ExtLists(),
            ext_math.ExtMath(),
            ext_bindings.ExtBindings(),
        ],
        functions=[cel.FunctionDecl(name, list(_overloads(name))) for name in functions],
    )


def _overloads(name: str) -> Iterator[cel.Overload]:
    parameters, call = _FUNCTIONS[name]
    required, _, optional = parameters.partition("|")
    doubles = name in ("JSON", "JSONArray")

    def run(*arguments: Any) -> Any:
        values = (bytes(value) if type(value) is bytearray else value for value in arguments)
        return _to_cel(call(*values), doubles)

    for count in range(len(optional) + 1):
        kinds = [_TYPES[letter] for letter in required + optional[:count]]
        for number, types in enumerate(itertools.product(*kinds)):
            for member in (False, True) if types and "." not in name else (False,):
                yield cel.Overload(f"{name}/{count}/{number}/{member}", _T.DYN, types, member, run)


def _to_cel(value: Any, doubles: bool = False) -> Any:
    """Numbers from JSON are doubles, so `json.a / json.b` does not depend on how they were written.

    Only as protobuf messages can times and durations stand inside other values.
    """
    match value:
        case str() | bool() | float() | None:
            return value
        case dict():
            return {key: _to_cel(item, doubles or key == "json") for key, item in value.items()}
        case list() | tuple():
            return [_to_cel(item, doubles) for item in value]
        case int():
            as_double = (doubles and abs(value) <= _EXACT) or not -(2**63) <= value < 2**63
            return float(value) if as_double else value
        case datetime():
            stamp = timestamp_pb2.Timestamp()
            stamp.FromDatetime(value)
            return stamp
        case timedelta():
            duration = duration_pb2.Duration()
            duration.FromTimedelta(value)
            return duration
    return value if isinstance(value, bytes) else str(value)


def _explain(error: str) -> str:
    if missing := re.search(r'Key not found in map : "?(.*?)"?$', error):
        key = missing[1]
        optional = f".?{key}" if key.isidentifier() else f'[?"{key}"]'
        return f'no such key "{key}"; if it may be absent, write {optional}.orValue(...)'
    if "Iteration budget" in error:
        return "went past the limit of 10,000 loop rounds"
    if "Unimplemented type: 17" in error:
        return "the result is an optional; end it with .orValue(...)"
    first = error.split("\n")[0].replace(" (in container '')", "")
    return re.sub(r"^[A-Z_]+: (ERROR: <input>:\d+:\d+: )?| \[[A-Z_]+\]$", "", first)
