"""Custom rule files."""

import re
import textwrap
from functools import lru_cache
from typing import Any

import msgspec

from watchbill_monitoring.decisions.validation.promql import check_expression
from watchbill_monitoring.decisions.validation.syntax import (
    METRIC_NAME,
    Text,
    check_labels,
    read,
    seconds,
    within,
)

_VARIABLES = ("$labels", "$externalLabels", "$externalURL", "$value")
_FUNCTIONS = dict.fromkeys(
    [
        "args",
        "externalURL",
        "first",
        "graphLink",
        "humanize",
        "humanize1024",
        "humanizeDuration",
        "humanizePercentage",
        "humanizeTimestamp",
        "label",
        "match",
        "parseDuration",
        "pathPrefix",
        "query",
        "reReplaceAll",
        "safeHtml",
        "sortByLabel",
        "stripDomain",
        "stripPort",
        "strvalue",
        "tableLink",
        "title",
        "tmpl",
        "toLower",
        "toTime",
        "toUpper",
        "value",
    ],
    lambda *arguments: None,  # these templates are only parsed
)
_FUNCTIONS_3 = _FUNCTIONS | dict.fromkeys(
    ("now", "toDuration", "urlQueryEscape"), _FUNCTIONS["args"]
)


class _Rule(msgspec.Struct):
    expr: Text
    record: str = ""
    alert: str = ""
    hold: Text = msgspec.field(default=0, name="for")
    keep_firing_for: Text = 0
    labels: dict[str, Text] = {}
    annotations: dict[str, Text] = {}


class _Group(msgspec.Struct):
    name: Text
    interval: Text = 0
    limit: int = 0
    rules: list[_Rule] = []


class _RuleFile(msgspec.Struct):
    groups: list[_Group] = []


class _Group3(_Group):
    query_offset: Text = 0
    labels: dict[str, Text] = {}


class _RuleFile3(msgspec.Struct):
    groups: list[_Group3] = []


@lru_cache(maxsize=16)
def checked_rules(text: str, major: int = 2) -> str:
    """The file as it goes into the ConfigMap; empty if it holds nothing."""
    # Trimmed only by whole lines, since the first may be indented like the rest.
    text = textwrap.dedent(text).strip("\n").rstrip() + "\n"
    file: Any = read(text, "customRules", _RuleFile3 if major > 2 else _RuleFile)
    if not file:
        return ""
    names = set()
    for group in file.groups:
        with within(f"customRules: group {group.name!r}"):
            if group.name == "" or group.name in names:
                raise ValueError("every group needs a name of its own")
            names.add(group.name)
            seconds(group.interval)
            if major > 2:
                seconds(group.query_offset)
                _check_settable(group.labels, major)
            for number, rule in enumerate(group.rules, 1):
                with within(f"rule {rule.alert or rule.record or number}"):
                    _check(rule, major)
    return text


def _check(rule: _Rule, major: int) -> None:
    if bool(rule.record) == bool(rule.alert):
        raise ValueError("needs either record or alert")
    waits = seconds(rule.hold) + seconds(rule.keep_firing_for)
    name = re.compile("[^{}]+") if major > 2 else METRIC_NAME
    if rule.record and not name.fullmatch(rule.record):
        raise ValueError("its name is not a valid metric name")
    if rule.record and (waits or rule.annotations):
        raise ValueError("only alerts may have for, keep_firing_for or annotations")
    _check_settable(rule.labels, major)
    check_labels(rule.annotations, major)
    with within("expr"):
        check_expression(str(rule.expr), major)
    for key, value in (*rule.labels.items(), *rule.annotations.items()) if rule.alert else ():
        if "{{" in str(value):
            _check_template(key, str(value), major)


def _check_settable(labels: dict[str, Text], major: int) -> None:
    if "__name__" in labels:
        raise ValueError("the label __name__ cannot be set")
    check_labels(labels, major)


@lru_cache(maxsize=4096)  # most are the same for every cluster
def _check_template(name: str, source: str, major: int) -> None:
    from templating import Template

    declarations = "".join(f"{{{{{it} := .}}}}" for it in _VARIABLES if it in source)
    Template(declarations + source, name=name, functions=_FUNCTIONS_3 if major > 2 else _FUNCTIONS)
