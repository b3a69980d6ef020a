"""Go templates: `{{ }}` and `$( )` in one pass, with Sprig's and gomplate's functions."""

import json
import operator
import re
import textwrap
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from templating import CHANGING_FUNCTIONS, PURE_FUNCTIONS, Template, actions, go_format
from watchbill_canary.expressions.functions import FUNCTIONS
from watchbill_canary.expressions.values import plain, to_json, to_text

Program = Callable[[dict[str, Any]], str]

_HEADER = re.compile(r"\s*#\s*gotemplate:\s*left-delim=(\S+)\s+right-delim=(\S+)[^\n]*\n")
_KEYWORDS = {"if", "else", "end", "range", "with", "define", "template", "block", "break"}
_KEYWORDS |= {"continue", "nil", "true", "false"}
_VERB = re.compile(r"%[-+# 0-9.]*([a-zA-Z])|%%")
_OURS = ("\x02", "\x03")  # the delimiters that both styles become


class _Duration(timedelta):
    def __str__(self) -> str:
        return to_text(self)


class _Time(datetime):
    def __str__(self) -> str:
        return to_text(self)


def _printable(value: Any) -> Any:
    match value:
        case dict():
            return {key: _printable(item) for key, item in value.items()}
        case list():
            return [_printable(item) for item in value]
        case timedelta():
            return _Duration(value.days, value.seconds, value.microseconds)
        case datetime():
            return _Time.combine(value.date(), value.timetz())
    return value


def _given(value: Any) -> Any:
    """The engine passes a missing key and `nil` as markers of its own."""
    return None if type(value).__module__.startswith("gotpl.runtime") else value


def _adapted(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: _printable(function(*map(_given, arguments)))


def _equal(left: Any, *others: Any) -> bool:
    for other in others:
        kinds = {float if type(v) is int else type(v) for v in (left, other) if v is not None}
        if len(kinds) > 1:  # else `ne .code "500"` would always hold
            raise TypeError("incompatible types for comparison")
    return left in others


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda a, b: compare(*(plain(v) if isinstance(v, timedelta) else v for v in (a, b)))


def _printf(layout: str, *values: Any) -> str:
    verbs = [verb for verb in _VERB.findall(layout) if verb] + ["v"] * len(values)
    pairs = zip(values, verbs, strict=False)
    return go_format(layout, *(float(v) if type(v) is int and c in "efg" else v for v, c in pairs))


def _join(a: Any, b: Any) -> str:
    items, separator = (b, a) if isinstance(a, str) else (a, b)
    return to_text(separator).join(map(to_text, items))


def _flatten(items: list[Any]) -> list[Any]:
    return [v for item in items for v in (_flatten(item) if isinstance(item, list) else [item])]


def _sort(*arguments: Any) -> list[Any]:
    *key, items = arguments
    return sorted(items, key=lambda item: item[key[0]] if key else item)


def _indent(*arguments: Any) -> str:
    *options, text = arguments
    width = next((option for option in options if isinstance(option, int)), 1)
    return textwrap.indent(text, next((o for o in options if isinstance(o, str)), " ") * width)


_SHARED = {name: function.call for name, function in FUNCTIONS.items()}
_GOMPLATE: dict[str, Callable[..., Any]] = {
    # JSON does not tell 5 from 5.0, so here neither do comparisons and `printf`.
    "eq": _equal,
    "ne": lambda a, b: not _equal(a, b),
    **{name: _ordered(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "printf": _printf,
    # Where gomplate and Sprig share a name, existing Canaries expect gomplate's arguments.
    "contains": lambda text, part: part in text,
    "hasPrefix": str.startswith,
    "hasSuffix": str.endswith,
    "split": str.split,
    "trim": str.strip,
    "has": lambda items, item: item in items,
    "append": lambda item, items: [*items, item],
    "prepend": lambda item, items: [item, *items],
    "merge": lambda *maps: {k: v for items in reversed(maps) for k, v in items.items()},
    "omit": lambda *all_: {k: v for k, v in all_[-1].items() if k not in _flatten([*all_[:-1]])},
    "pick": lambda *all_: {k: v for k, v in all_[-1].items() if k in _flatten([*all_[:-1]])},
    "div": _SHARED["math.Div"],
    "add": _SHARED["math.Add"],
    "sub": _SHARED["math.Sub"],
    "mul": _SHARED["math.Mul"],
    "join": _join,
    "flatten": _flatten,
    "sort": _sort,
    "indent": _indent,
    "json": json.loads,
    "jsonArray": json.loads,
    "yaml": _SHARED["YAML"],
    "toJSONPretty": lambda indent, value: to_json(value, indent),
    "toLower": lambda text: to_text(text).lower(),
    "toUpper": lambda text: to_text(text).upper(),
    "trimSpace": str.strip,
    "replaceAll": lambda old, new, text: to_text(text).replace(old, new),
    "humanDuration": _SHARED["HumanDuration"],
    "humanSize": _SHARED["HumanSize"],
    "humanizeBytes": _SHARED["HumanSize"],
    "humanizeTime": lambda time: _SHARED["HumanDuration"](_SHARED["Age"](time)) + " ago",
    "strings.Contains": lambda part, text: part in to_text(text),
    "strings.Split": lambda separator, text: to_text(text).split(separator),
    "strings.SplitN": lambda separator, count, text: to_text(text).split(separator, count - 1),
    "strings.Trim": lambda cutset, text: to_text(text).strip(cutset),
    "coll.Slice": lambda *items: list(items),
    "filepath.Join": lambda *parts: _SHARED["filepath.Join"](parts),
}
_FUNCTIONS = {**PURE_FUNCTIONS, **CHANGING_FUNCTIONS}
_FUNCTIONS |= {name: _adapted(function) for name, function in (_SHARED | _GOMPLATE).items()}
_GROUPS = {
    "strings": "ToLower ToUpper TrimSpace ReplaceAll Indent Title Quote Squote ShellQuote Trunc "
    "Repeat TrimPrefix TrimSuffix Abbrev",
    "coll": "Dict Has Keys Values Append Prepend Uniq Reverse Merge Sort Flatten Pick Omit",
    "conv": "Default Join",
    "data": "ToJSON ToJSONPretty ToYAML",
}
_FUNCTIONS |= {
    f"{group}.{name}": _FUNCTIONS[name[0].lower() + name[1:]]
    for group, names in _GROUPS.items()
    for name in names.split()
}
_FUNCTIONS |= {f"strings.Has{end}": PURE_FUNCTIONS[f"has{end}"] for end in ("Prefix", "Suffix")}
_FUNCTIONS |= {f"data.{name}": _FUNCTIONS[name] for name in ("JSON", "JSONArray", "YAML", "CSV")}
_FUNCTIONS = {name.replace(".", "_"): function for name, function in _FUNCTIONS.items()}


def compile_template(source: str, names: frozenset[str]) -> Program:
    return _compile(source, names & {"last_result"})


def compile_field(source: str, names: frozenset[str]) -> Program:
    """In a URL, a body or a manifest, `$(username)` means `$(.username)`."""
    return _compile(source, names - _KEYWORDS)


def _compile(source: str, bare_variables: frozenset[str]) -> Program:
    delimiters = [("{{", "}}"), ("$(", ")")]
    if header := _HEADER.match(source):
        source, delimiters = source[header.end() :], [(header[1], header[2])]

    def rename(name: str, field: str) -> str:
        if field and (grouped := f"{name}_{field[1:]}") in _FUNCTIONS:
            return grouped
        return f"$.{name}{field}" if name in bare_variables else name + field

    code = "".join(
        part if isinstance(part, str) else part.renamed(rename).join(_OURS)
        for part in actions(source, delimiters)
    )
    template = Template(code, functions=_FUNCTIONS, delimiters=_OURS)
    return lambda variables: template.render(_printable(variables)).strip()
