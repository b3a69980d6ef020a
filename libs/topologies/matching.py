"""Whether a selector matches a component or a check."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Generic, TypeVar

from msgspec.structs import replace

from checkstore.checks import Check
from k8score import Selector
from probing.text import matches
from topologies import search
from topologies.health import stated
from topologies.links import ComponentSelector
from topologies.tree import Node

_FIELDS = ("name", "namespace", "type", "status", "owner", "external_id")
_OF_STATES = {"passing": "healthy", "failing": "unhealthy", "invalid": "unhealthy"}

T = TypeVar("T", Node, Check)


class Catalog(Generic[T]):
    """Components or checks. Each of thousands may have a selector, so none looks at them all."""

    def __init__(self, items: Sequence[T], scopes: Callable[[T], Container[str]]) -> None:
        """`scopes` gives the names of what an item belongs to."""
        self._items: Sequence[T] = items
        self._scopes: Callable[[T], Container[str]] = scopes
        self._found: dict[ComponentSelector, list[T]] = {}

    def select(self, selector: ComponentSelector) -> list[T]:
        if selector not in self._found:
            match = compiled(selector)
            found = [it for it in self._candidates(selector) if match(it)]
            if selector.scope:
                found = [it for it in found if selector.scope in self._scopes(it)]
            if selector.limit:
                found = sorted(found, key=lambda it: (it.name, it.id))[: selector.limit]
            self._found[selector] = found
        return self._found[selector]

    def _candidates(self, selector: ComponentSelector) -> Sequence[T]:
        if not (required := _required(selector)):
            return self._items
        fewest_first = sorted((self._index.get(key, set()) for key in required), key=len)
        return [self._items[place] for place in sorted(set.intersection(*fewest_first))]

    @cached_property
    def _index(self) -> dict[tuple[str, str], set[int]]:
        """The places of the items that have a field or a label with a value."""
        index = defaultdict(set)
        for place, it in enumerate(self._items):
            for name in ("id", *_FIELDS):
                index[name, getattr(it, name, "")].add(place)
            for label, value in it.labels.items():
                index[f"label {label}", value].add(place)
        return index


@lru_cache(maxsize=4096)
def _required(selector: ComponentSelector) -> tuple[tuple[str, str], ...]:
    return tuple(_equalities(selector))


def _equalities(selector: ComponentSelector) -> Iterator[tuple[str, str]]:
    """Fields and labels, with the value that every match has for each."""
    types = ",".join(selector.types)
    for name, text in (("name", selector.name), ("type", types)):
        if text.strip() and not set(text) & set("*?[!,"):
            yield name, text.strip()
    yield from (
        pair for pair in (("id", selector.id), ("namespace", selector.namespace)) if pair[1]
    )
    yield from ((name, value) for name, value, equal in _field_terms(selector) if equal)
    for it in Selector.parse(selector.label_selector).match_expressions:
        if it.operator == "In" and len(it.values) == 1:
            yield f"label {it.key}", it.values[0]


def _field_terms(selector: ComponentSelector) -> Iterator[tuple[str, str, bool]]:
    for term in filter(str.strip, selector.field_selector.split(",")):
        name, equals, value = term.replace("==", "=").partition("=")
        if not equals or name.strip(" !") not in _FIELDS:
            raise ValueError(f"fieldSelector takes FIELD=VALUE, for {', '.join(_FIELDS)}")
        yield name.strip(" !"), value.strip(), not name.endswith("!")


def health_of(it: Node | Check) -> str:
    """A component's is its own, since what rolls up into it depends on the selectors."""
    if isinstance(it, Node):
        return stated(it.health, it.status) or it.status or "unknown"
    return _OF_STATES.get(it.state or "", "unknown")


def _field(it: Node | Check, name: str) -> str:
    if name.startswith("labels."):
        return it.labels.get(name.removeprefix("labels."), "")
    return health_of(it) if name == "health" else getattr(it, name, "")


@lru_cache(maxsize=4096)
def compiled(selector: ComponentSelector) -> Callable[[Node | Check], bool]:
    """All but `scope` and `limit`, which a Catalog applies.

    Raises ValueError. An empty selector is refused, as it would take in everything.
    """
    if replace(selector, agent="", cache="", include_deleted=False, limit=0) == ComponentSelector():
        raise ValueError("a selector is empty")
    if selector.limit < 0:
        raise ValueError("limit cannot be negative")
    labels, fields = Selector.parse(selector.label_selector), list(_field_terms(selector))
    tags = Selector.parse(selector.tag_selector) if selector.tag_selector else None
    searched = search.compiled(selector.search) if selector.search else None

    def match(it: Node | Check) -> bool:
        return (
            labels.matches(it.labels)
            and selector.id in ("", it.id)
            and selector.namespace in ("", it.namespace)
            and (not selector.name or matches(it.name, [selector.name]))
            and (not selector.types or matches(it.type, selector.types))
            and (not selector.statuses or matches(it.status, selector.statuses))
            and (not selector.health or matches(health_of(it), [selector.health]))
            and (tags is None or tags.matches({"namespace": it.namespace} | it.labels))
            and (searched is None or searched(partial(_field, it)))
            and all((getattr(it, name, "") == value) == equal for name, value, equal in fields)
        )

    return match
