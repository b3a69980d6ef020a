"""The base of every type, and how a value of such types is written to the API server."""

import weakref
from collections.abc import Mapping
from functools import cache
from typing import Any, dataclass_transform

import msgspec

# By the id of a Model: the fields that its constructor was given and that msgspec would omit.
_set_on_purpose: dict[int, tuple[list[str], weakref.ref[Any]]] = {}


class _ModelType(msgspec.StructMeta):
    def __new__(cls, name: str, bases: Any, namespace: Any, /, **options: Any) -> Any:
        # kw_only is not inherited like the other options, and a weak reference needs gc.
        options = {"kw_only": True, **options}
        if any(base.__struct_config__.weakref for base in bases if isinstance(base, cls)):
            options.pop("gc", None)
        elif bases != (msgspec.Struct,) and options.get("gc", True):
            options["weakref"] = all(it.__struct_config__.gc for it in bases if isinstance(it, cls))
        return super().__new__(cls, name, bases, namespace, **options)

    def __call__(cls, /, *values: Any, **fields: Any) -> Any:  # noqa: N805
        model, defaults = super().__call__(*values, **fields), _defaults(cls)
        if names := [
            name for name in fields if name in defaults and fields[name] == defaults[name]
        ]:
            key = id(model)
            _set_on_purpose[key] = names, weakref.ref(model, lambda _: _set_on_purpose.pop(key))
        return model


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(msgspec.field,))
class Model(msgspec.Struct, metaclass=_ModelType, frozen=True, rename="camel", omit_defaults=True):
    """A part of an object. It is frozen, and its fields are camelCase on the wire.

    The client writes every field that the constructor was given, unless its value is None, and
    leaves the others out. In a copy made by `replace`, or with `gc=False`, it leaves out all
    that equal their default.
    """


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    names, defaults = kind.__struct_fields__, kind.__struct_defaults__
    found = dict(zip(reversed(names), reversed(defaults), strict=False))
    return {
        name: it.factory() if getattr(it, "factory", None) in (dict, list, set) else it
        for name, it in found.items()
        if it is not None and kind.__struct_config__.weakref
    }


def as_written(value: Any) -> Any:
    """The JSON value for `value`, with the defaults that were set on purpose."""
    plain = msgspec.json.decode(msgspec.json.encode(value))
    _restore(value, plain)
    return plain


def encode(value: Any) -> bytes:
    return msgspec.json.encode(as_written(value) if _set_on_purpose else value)


def _restore(value: Any, plain: Any) -> None:
    if isinstance(value, msgspec.Struct):
        names = _set_on_purpose.get(id(value), ((),))[0]
        for name, key in zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True):
            if name in names:
                plain[key] = as_written(getattr(value, name))
            elif isinstance(plain.get(key), dict | list):
                _restore(getattr(value, name), plain[key])
    elif isinstance(value, Mapping | list | tuple):
        parts = (value.values(), plain.values()) if isinstance(value, Mapping) else (value, plain)
        for item, plain_item in zip(*parts, strict=True):
            if isinstance(plain_item, dict | list):
                _restore(item, plain_item)


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON merge patch that turns `old` into `new`; empty if they are equal."""
    patch: dict[str, Any] = {key: None for key in old if key not in new and old[key] is not None}
    for key, value in new.items():
        before = old.get(key)
        if value != before:
            both_maps = isinstance(value, Mapping) and isinstance(before, Mapping)
            patch[key] = merge_patch(old[key], value) if both_maps else value
    return patch


def status_patch(obj: Any, wanted: Model) -> dict[str, Any]:
    """The merge patch that makes an object's status equal `wanted`."""
    status = getattr(obj, "status", None)
    is_absent = any(status is default for default in obj.__struct_defaults__)
    if status == wanted and not is_absent:
        return {}
    patch = merge_patch(as_written(status) or {}, as_written(wanted))
    _spell_out(patch, wanted)
    return patch


def _spell_out(patch: dict[str, Any], wanted: msgspec.Struct) -> None:
    """A flag or a count that returns to its default is written, and not removed."""
    for name, key in zip(wanted.__struct_fields__, wanted.__struct_encode_fields__, strict=True):
        if key in patch:
            value = getattr(wanted, name)
            if isinstance(value, msgspec.Struct):
                _spell_out(patch[key] or {}, value)
            elif isinstance(value, int | float) or (isinstance(value, str) and value):
                patch[key] = value
