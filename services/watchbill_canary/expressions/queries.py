"""Query languages over data. Each library loads when it is first called."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from watchbill_canary.expressions.values import plain, to_json, to_text


def compile_path(source: str, names: frozenset[str]) -> Callable[[dict[str, Any]], str]:
    """The `jsonPath` form of an expression. To match nothing is an error, as a missing key is.

    The root is the variable `$` if there is one, else all the variables.
    """
    path = _path(source)

    def run(variables: dict[str, Any]) -> str:
        if not (found := path.findall(to_json(variables.get("$", variables)))):
            raise ValueError(f"{source.strip()} matches nothing")
        value = _one_or_all(found)
        return to_json(value) if isinstance(value, dict | list) else to_text(value)

    return run


def compile_regex(source: str, names: frozenset[str]) -> Callable[[dict[str, Any]], str]:
    """Gives a 1 or a 0 for each of the variable `texts`."""
    search = re.compile(source).search
    return lambda variables: "".join("1" if search(text) else "0" for text in variables["texts"])


@lru_cache(maxsize=256)
def _path(source: str) -> Any:
    import jsonpath as library

    source = source.strip()
    return library.compile(source[1:-1] if source.startswith("{") else source)  # kubectl's braces


def _one_or_all(found: list[Any]) -> Any:
    return found[0] if len(found) == 1 else found or None


def jsonpath(query: str, data: Any) -> Any:
    return _one_or_all(_path(query).findall(data if isinstance(data, str) else plain(data)))


def jmespath(query: str, data: Any) -> Any:
    import jmespath as library  # type: ignore[import-untyped]

    return library.search(query, plain(data))


@lru_cache(maxsize=64)
def _jq_program(query: str) -> Any:
    import jq as library  # type: ignore[import-not-found]

    # `import` and `include` read files. They are legal only at the very start, which this takes.
    if "modulemeta" in query:
        raise ValueError("jq modules are files, which expressions cannot read")
    return library.compile(f". | {query}")


def jq(query: str, data: Any) -> Any:
    program = _jq_program(query)
    is_json = isinstance(data, str) and data.lstrip().startswith(("{", "["))
    return _one_or_all((program.input_text(data) if is_json else program.input(plain(data))).all())


def xpath(query: str, document: str) -> Any:
    """The text of the first match."""
    from lxml import etree  # type: ignore[import-untyped]

    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    found = etree.fromstring(document.encode(), parser).xpath(query, smart_strings=False)
    if isinstance(found, list):
        found = found[0] if found else ""
    return "".join(found.itertext()) if etree.iselement(found) else found
