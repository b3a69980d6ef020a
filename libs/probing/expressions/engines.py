"""Compiles and evaluates an expression in the calling process, with no limit on its cost."""

import importlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import missing_extras

RESULT, FAILED, MALFORMED, OVERRUN = "=", "!", "?", "#"
"""The kinds of an answer."""
MAX_RESULT_BYTES = 8 << 20

Program = Callable[[dict[str, Any]], str]

_ENGINES = {
    "cel": ("cel", "compile_expression"),
    "template": ("gotemplate", "compile_template"),
    "field": ("gotemplate", "compile_field"),
    "marked": ("gotemplate", "compile_marked"),
    "all_marked": ("gotemplate", "compile_all_marked"),
    "javascript": ("javascript", "compile_script"),
    "jsonpath": ("queries", "compile_path"),
    "regex": ("queries", "compile_regex"),
}


class _Malformed(Exception):
    """The source does not compile."""


def _compiler(language: str) -> Callable[[str, frozenset[str]], Program]:
    module, name = _ENGINES[language]
    engine = importlib.import_module(f"probing.expressions.{module}")
    return getattr(engine, name)  # type: ignore[no-any-return]


@lru_cache(maxsize=4096)
def _program(language: str, source: str, names: frozenset[str]) -> Program:
    return _compiler(language)(source, names)


def _result(verb: str, language: str, source: str, variables: dict[str, Any]) -> bytes:
    if verb == "load":
        _compiler(language)
        return b""
    try:
        program = _program(language, source, frozenset(variables))
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        raise _Malformed(str(error) or repr(error)) from None
    result = program(variables).encode(errors="replace") if verb == "evaluate" else b""
    if len(result) > MAX_RESULT_BYTES:
        raise ValueError(f"the result is larger than {MAX_RESULT_BYTES >> 20} MiB")
    return result


def answer(verb: str, language: str, source: str, variables: dict[str, Any]) -> tuple[str, bytes]:
    """A kind, and the result or the error. The verb is `load`, `compile` or `evaluate`."""
    try:
        return RESULT, _result(verb, language, source, variables)
    except MemoryError:
        raise
    except ModuleNotFoundError as error:
        return FAILED, missing_extras.advice(error, "canary-network").encode()
    except Exception as error:  # the engines share no error type
        kind = MALFORMED if isinstance(error, _Malformed) else FAILED
        return kind, (str(error) or repr(error))[:4096].encode(errors="replace")


def forget_programs() -> None:
    _program.cache_clear()
