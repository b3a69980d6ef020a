"""The extension functions that CEL, Go templates and JavaScript share.

Each row gives the types of the parameters, since CEL needs an overload for every one:
s string, n number, l list, m map, t time (or its text), d duration (or text, or nanoseconds),
a anything. Those after `|` may be left out.
"""

import base64
import csv
import hashlib
import importlib
import ipaddress
import json
import math
import posixpath
import random
import re
import shlex
import string
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote_plus, unquote_plus

import gotime
import yaml

from watchbill_canary import units
from watchbill_canary.expressions import kubernetes, queries
from watchbill_canary.expressions.values import plain, to_json, to_text


class Function(NamedTuple):
    parameters: str
    call: Callable[..., Any]


def _time(value: datetime | str) -> datetime:
    return value if isinstance(value, datetime) else units.moment(value, datetime.now(UTC))


def _duration(value: timedelta | str | float) -> timedelta:
    if isinstance(value, timedelta):
        return value
    return timedelta(seconds=units.seconds(value) if isinstance(value, str) else value / 1e9)


def _since(time: datetime | str) -> timedelta:
    return datetime.now(UTC) - _time(time)


def _number(value: Any) -> float:
    if not isinstance(value, str):
        return (value or 0) + 0
    text = value.strip().replace(",", "")
    return int(text) if text.lstrip("+-").isdigit() else float(text or 0)


def _numbers(values: tuple[Any, ...]) -> list[float]:
    return [_number(v) for value in values for v in (value if isinstance(value, list) else [value])]


def _random(alphabet: str, count: float) -> str:
    return "".join(random.SystemRandom().choices(alphabet, k=int(count)))


def _digest(algorithm: str, value: Any) -> str:
    data = value if isinstance(value, bytes | bytearray) else to_text(value).encode()
    return hashlib.new(algorithm, data).hexdigest()


def _accepted_by(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _sprig(name: str, *arguments: Any) -> Any:
    """For what follows Go's rules closely: regular expressions and version constraints."""
    from templating import PURE_FUNCTIONS

    result = PURE_FUNCTIONS[name](*arguments)
    if error := getattr(result, "error", None):
        raise ValueError(str(error))
    return getattr(result, "value", result)


def _render(source: str, data: Any) -> str:
    # By name, as the worker loads engines, since templates themselves use this table.
    engine = importlib.import_module("watchbill_canary.expressions.gotemplate")
    return str(engine.compile_template(source, frozenset())(data))


def _in_business_hours(time: datetime | str) -> bool:
    local = _time(time).astimezone()
    return local.weekday() < 5 and 9 <= local.hour < 17


def _gcp_incident(incident: dict[str, Any]) -> dict[str, Any]:
    incident = incident.get("incident", incident)
    return {
        "name": f"[{incident.get('incident_id', '')}] {incident.get('summary', '')}",
        "pass": incident.get("state") == "closed",
        "message": incident.get("summary", ""),
        "description": incident.get("policy_name", ""),
        "labels": incident.get("resource", {}).get("labels", {}),
        "detail": incident,
    }


def _no_catalog(*_: Any) -> None:
    raise ValueError("the catalog is Mission Control's database, which Watchbill does not have")


def _to_yaml(value: Any) -> str:
    return yaml.safe_dump(plain(value), allow_unicode=True).removesuffix("...\n")


_TABLE: dict[str, tuple[str, Callable[..., Any]]] = {
    # Formats
    "toJSON": ("a", to_json),
    "toJSONPretty": ("a|s", lambda value, indent="  ": to_json(value, indent)),
    "toYAML": ("a", _to_yaml),
    "JSON": ("s", json.loads),
    "JSONArray": ("s", json.loads),
    "YAML": ("s", yaml.safe_load),
    "YAMLArray": ("s", yaml.safe_load),
    "CSV": ("a", lambda text: list(csv.reader(text if type(text) is list else text.splitlines()))),
    "jq": ("sa", queries.jq),
    "jsonpath": ("sa", queries.jsonpath),
    "jmespath": ("sa", queries.jmespath),
    "xpath": ("ss", queries.xpath),
    "f": ("sa", _render),
    "urlencode": ("s", quote_plus),
    "urldecode": ("s", unquote_plus),
    "base64.encode": ("a", lambda v: plain(v if type(v) is bytes else to_text(v).encode())),
    "base64.decode": ("s", lambda text: base64.b64decode(text + "==")),
    "base64.Encode": ("a", lambda v: plain(to_text(v).encode())),
    "base64.Decode": ("s", lambda text: to_text(base64.b64decode(text + "=="))),
    "shellQuote": ("s", shlex.quote),
    # Collections
    "keys": ("m", sorted),
    "values": ("m", lambda items: [items[key] for key in sorted(items)]),
    "omit": ("ml", lambda items, keys: {k: v for k, v in items.items() if k not in keys}),
    "pick": ("ml", lambda items, keys: {k: v for k, v in items.items() if k in keys}),
    "merge": ("mm", lambda items, others: items | others),
    "uniq": ("l", lambda items: [v for i, v in enumerate(items) if v not in items[:i]]),
    "first": ("a", lambda items: items[0] if items else None),
    "last": ("a", lambda items: items[-1] if items else None),
    "coalesce": (
        "a|aa",
        lambda *all_: next((v for v in all_ if v not in (None, "", [], {})), None),
    ),
    "fromAWSMap": ("l", lambda pairs: {p.get("Name", p.get("Key")): p["Value"] for p in pairs}),
    "sets.contains": ("ll", lambda items, others: all(item in items for item in others)),
    "sets.intersects": ("ll", lambda items, others: any(item in items for item in others)),
    "sets.equivalent": ("ll", lambda a, b: all(v in a for v in b) and all(v in b for v in a)),
    # Time
    "Duration": ("d", _duration),
    "Age": ("t", _since),
    "HumanDuration": ("d", lambda value: units.human_duration(_duration(value).total_seconds())),
    "in_business_hours": ("t", _in_business_hours),
    "time.Now": ("", lambda: datetime.now(UTC)),
    "time.Since": ("t", _since),
    "time.Until": ("t", lambda time: -_since(time)),
    "time.Unix": ("a", lambda seconds: datetime.fromtimestamp(_number(seconds), UTC)),
    "time.Parse": ("ss", lambda layout, text: gotime.Time.parse(layout, text).to_datetime()),
    "time.ParseDuration": ("d", _duration),
    "time.ZoneName": ("", lambda: datetime.now().astimezone().tzname()),
    "time.ZoneOffset": ("", lambda: datetime.now().astimezone().timetuple().tm_gmtoff),
    # Numbers
    "HumanSize": ("a", lambda count: units.human_size(_number(count))),
    "conv.ToInt": ("a", lambda value: int(_number(value))),
    "conv.ToInt64": ("a", lambda value: int(_number(value))),
    "conv.Atoi": ("s", int),
    "conv.ToFloat64": ("a", lambda value: float(_number(value))),
    "conv.ToBool": ("a", lambda value: to_text(value).lower() in ("1", "t", "true", "yes")),
    "conv.ToString": ("a", to_text),
    "math.Add": ("a|n", lambda *values: sum(_numbers(values))),
    "math.Mul": ("a|n", lambda *values: math.prod(_numbers(values))),
    "math.Max": ("a|n", lambda *values: max(_numbers(values))),
    "math.Min": ("a|n", lambda *values: min(_numbers(values))),
    "math.Sub": ("nn", lambda a, b: _number(a) - _number(b)),
    "math.Div": ("nn", lambda a, b: _number(a) / _number(b)),
    "math.Rem": ("nn", lambda a, b: int(math.fmod(_number(a), _number(b)))),
    "math.Pow": ("nn", lambda a, b: math.pow(_number(a), _number(b))),
    "math.Abs": ("n", lambda value: abs(_number(value))),
    "math.Ceil": ("n", lambda value: math.ceil(_number(value))),
    "math.Floor": ("n", lambda value: math.floor(_number(value))),
    "math.Round": ("n", lambda v: math.trunc(_number(v) + math.copysign(0.5, _number(v)))),
    # Text
    "SemverCompare": ("ss", partial(_sprig, "semverCompare")),
    "regexp.Match": ("ss", partial(_sprig, "mustRegexMatch")),
    "regexp.Find": ("ss", partial(_sprig, "mustRegexFind")),
    "regexp.FindAll": ("sns", lambda r, n, text: _sprig("mustRegexFindAll", r, text, int(n))),
    "regexp.Split": ("sns", lambda r, n, text: _sprig("mustRegexSplit", r, text, int(n))),
    "regexp.Replace": ("sss", lambda r, new, text: _sprig("mustRegexReplaceAll", r, text, new)),
    "regexp.ReplaceLiteral": (
        "sss",
        lambda r, new, text: _sprig("mustRegexReplaceAllLiteral", r, text, new),
    ),
    "regexp.QuoteMeta": ("s", partial(re.sub, r"([\\.+*?()|\[\]{}^$])", r"\\\1")),
    "filepath.Base": ("s", lambda path: posixpath.basename(posixpath.normpath(path)) or "/"),
    "filepath.Dir": ("s", lambda path: posixpath.normpath(posixpath.dirname(path))),
    "filepath.Ext": ("s", lambda path: "".join(re.findall(r"\.[^./]*$", path))),
    "filepath.Clean": ("s", posixpath.normpath),
    "filepath.IsAbs": ("s", posixpath.isabs),
    "filepath.Join": ("l", lambda parts: posixpath.normpath("/".join(filter(None, parts)))),
    "net.IsValidIP": ("s", partial(_accepted_by, ipaddress.ip_address)),
    "net.ContainsCIDR": (
        "ss",
        lambda cidr, ip: ipaddress.ip_address(ip) in ipaddress.ip_network(cidr, strict=False),
    ),
    **{
        f"crypto.{name.upper()}": ("a", partial(_digest, name))
        for name in ("sha1", "sha224", "sha256", "sha384", "sha512")
    },
    "uuid.V4": ("", lambda: str(uuid.uuid4())),
    "uuid.IsValid": ("s", partial(_accepted_by, uuid.UUID)),
    "random.Alpha": ("n", partial(_random, string.ascii_letters)),
    "random.AlphaNum": ("n", partial(_random, string.ascii_letters + string.digits)),
    "random.ASCII": ("n", partial(_random, string.printable[:95])),
    "random.Item": ("l", random.choice),
    "random.Number": ("|nn", lambda a=100, b=0: random.randint(*sorted((int(a), int(b))))),
    "random.Float": ("|nn", lambda a=1, b=0: random.uniform(a, b)),
    # Other systems
    "k8s.getHealth": ("m", kubernetes.get_health),
    "k8s.isHealthy": ("m", lambda resource: kubernetes.get_health(resource)["ok"]),
    "k8s.isReady": ("m", lambda resource: kubernetes.get_health(resource)["ready"]),
    "k8s.getStatus": ("m", kubernetes.get_status),
    "k8s.labels": ("m", kubernetes.labels),
    "k8s.neat": (
        "m|s",
        lambda item, form="yaml": (to_json if form == "json" else _to_yaml)(kubernetes.neat(item)),
    ),
    "k8s.cpuAsMillicores": ("a", kubernetes.millicores),
    "k8s.memoryAsBytes": ("a", kubernetes.memory_bytes),
    "k8s.podProperties": ("m", kubernetes.pod_properties),
    "k8s.nodeProperties": ("m", kubernetes.node_properties),
    "gcp.incidents.toCheckResult": ("m", _gcp_incident),
    "catalog.traverse": ("ss|s", _no_catalog),
}

FUNCTIONS = {name: Function(*row) for name, row in _TABLE.items()}
