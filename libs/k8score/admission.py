"""Applies a CRD's schema and rules to an object in a file, as the API server would."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from k8score.crds import Schema, crd
from k8score.errors import Error
from k8score.objects import Object
from k8score.selectors import check_label

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_BOUNDS = {
    *("enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "required"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}


def problems(body: dict[str, Any], kind: type[Object]) -> list[str]:
    """`body` has the right types already. Rules that compare with an old object do not apply."""
    found = list(_of_metadata(body.get("metadata", {})))
    schema = _schema_of(kind)
    ignored = {"status"} if kind.resource.status_subresource else set()
    stored = _defaulted({key: part for key, part in body.items() if key not in ignored}, schema)
    parts = list(_parts(stored, schema, ""))
    found += [problem for part in parts for problem in _of_schema(*part)]
    # The server evaluates no rule of an object that breaks its schema.
    return found or [problem for part in parts for problem in _of_rules(*part)]


@cache
def _schema_of(kind: type[Object]) -> Schema:
    schema: Schema = crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return schema


def _of_metadata(metadata: dict[str, Any]) -> Iterator[str]:
    name = metadata.get("name") or (metadata.get("generateName") and metadata["generateName"] + "x")
    if not name or len(name) > 253 or not re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", name):
        yield "metadata.name: must be a lowercase DNS name of at most 253 characters"
    namespace = metadata.get("namespace")
    if namespace and (len(namespace) > 63 or not re.fullmatch(_DNS_LABEL, namespace)):
        yield "metadata.namespace: must be a lowercase DNS label of at most 63 characters"
    keys = [(key.lower(), "") for key in metadata.get("annotations", ())]
    for key, value in (*metadata.get("labels", {}).items(), *keys):
        try:
            check_label(key, value)
        except ValueError as error:
            yield f"metadata: {error}"


def _children(value: Any, schema: Schema) -> Iterator[tuple[Any, Schema]]:
    if isinstance(value, list) and "items" in schema:
        yield from ((index, schema["items"]) for index in range(len(value)))
    elif isinstance(value, dict):
        for key in value:
            if inner := schema.get("properties", {}).get(key) or schema.get("additionalProperties"):
                yield key, inner


def _defaulted(value: Any, schema: Schema) -> Any:
    if isinstance(value, dict):
        fields = schema.get("properties", {}).items()
        value = {name: it["default"] for name, it in fields if "default" in it} | value
    elif isinstance(value, list):
        value = list(value)
    for key, inner in list(_children(value, schema)):
        value[key] = _defaulted(value[key], inner)
    return value


def _parts(value: Any, schema: Schema, path: str) -> Iterator[tuple[Any, Schema, str]]:
    yield value, schema, path
    for key, inner in _children(value, schema):
        yield from _parts(value[key], inner, _path(path, key))


def _path(path: str, key: str | int) -> str:
    return f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".removeprefix(".")


def _of_schema(value: Any, schema: Schema, path: str) -> Iterator[str]:
    if bounds := {name: schema[name] for name in _BOUNDS & schema.keys()}:
        from jsonschema import Draft4Validator

        for error in Draft4Validator(bounds).iter_errors(value):
            yield f"{path}: {error.message[-200:]}".removeprefix(": ")
    # Go's $ matches only at the very end, and its classes are ASCII.
    pattern = re.sub(r"(?<!\\)\$(?=$|[|)])", r"\\Z", schema.get("pattern", ""))
    if isinstance(value, str) and not re.search(pattern, value, re.ASCII):
        yield f"{path}: {value[:60]!r} does not match {schema['pattern']}"
    if schema.get("x-kubernetes-list-type") in ("set", "map"):
        keys = schema.get("x-kubernetes-list-map-keys")
        items = [repr([it.get(key) for key in keys] if keys else it) for it in value]
        if len(set(items)) < len(items):
            yield f"{path}: an entry is given twice"


def _of_rules(value: Any, schema: Schema, path: str) -> Iterator[str]:
    for rule in schema.get("x-kubernetes-validations", ()):
        if "oldSelf" not in rule["rule"]:
            result = _program(rule["rule"]).eval(data={"self": value})
            if result.plain_value() is not True:
                place = (path + rule.get("fieldPath", "")).removeprefix(".")
                yield f"{place}: {rule['message']}".removeprefix(": ")


@cache
def _program(expression: str) -> Any:
    try:
        from cel_expr_python import cel  # type: ignore[import-untyped]
        from cel_expr_python.ext import ext_optional, ext_strings  # type: ignore[import-untyped]
    except ModuleNotFoundError:
        raise Error("checking a CRD's rules needs the package cel-expr-python") from None
    extensions = [ext_strings.ExtStrings(), ext_optional.ExtOptional()]
    return cel.NewEnv(variables={"self": cel.Type.DYN}, extensions=extensions).compile(expression)
