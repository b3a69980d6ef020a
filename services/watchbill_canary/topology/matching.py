"""Whether a selector matches a component or a check."""

from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from k8score import Selector
from watchbill_canary.history.items import Item
from watchbill_canary.policy import matches
from watchbill_canary.topology.spec import ComponentSelector
from watchbill_canary.topology.tree import Node

_FIELDS = ("name", "namespace", "type", "status", "owner", "external_id")


@lru_cache(maxsize=4096)
def compiled(selector: ComponentSelector) -> Callable[[Node | Item], bool]:
    """Raises ValueError. An empty selector is refused, as it would take in everything."""
    if (
        selector.health
        or selector.limit
        or selector.scope
        or selector.search
        or selector.tag_selector
    ):
        raise ValueError("health, limit, scope, search and tagSelector are not supported")
    if replace(selector, agent="", cache="", include_deleted=False) == ComponentSelector():
        raise ValueError("a selector is empty")
    labels = Selector.parse(selector.label_selector)
    fields = []
    for term in filter(str.strip, selector.field_selector.split(",")):
        name, equals, value = term.replace("==", "=").partition("=")
        if not equals or name.strip(" !") not in _FIELDS:
            raise ValueError(f"fieldSelector takes FIELD=VALUE, for {', '.join(_FIELDS)}")
        fields.append((name.strip(" !"), value.strip(), not name.endswith("!")))

    def match(it: Node | Item) -> bool:
        return (
            labels.matches(it.labels)
            and selector.id in ("", it.id)
            and selector.namespace in ("", it.namespace)
            and (not selector.name or matches(it.name, [selector.name]))
            and (not selector.types or matches(it.type, selector.types))
            and (not selector.statuses or matches(it.status, selector.statuses))
            and all((getattr(it, name, "") == value) == equal for name, value, equal in fields)
        )

    return match
