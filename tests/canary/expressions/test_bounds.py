"""Which CEL stays in the service's process, and that it gives there what a worker gives."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probing.expressions import bounds, engines, inline
from probing.expressions.pool import Evaluator, Expression, ExpressionError

in_the_session = pytest.mark.asyncio(loop_scope="session")

BOUNDED = [
    "code == 200 && json.up",
    "code in [200, 204] && !(json.a.size() > 0 || has(json.b))",
    "content.contains('ok') && headers['Content-Type'].startsWith(\"text/\")",
    "json.?a.?b.orValue(0) / json.b < 0.5",
    "elapsed < duration('1s') && sslAge > Duration('7d')",
    "json.a == json.b ? json.a[0] : string(json.b)",
    "json.a in json.b\n",
    "json.a != '' && int(json.b) % 2 == 0",
    "json",
]


@pytest.mark.parametrize(
    "source",
    [
        "json.all(a, json.all(b, a == b))",
        "json.map(a, a)",
        "json. map (a, a)",
        "content + content",
        "content.matches('(a*)*b')",
        "content.contains(json.a)",
        "content.replace('', 'xx')",
        "lists.range(9999)",
        "cel.bind(a, 1, a)",
        "jq('repeat(1)', 1)",
        "[json, json] == [json, json]",
        "{'a': json}",
        "'\\' == '.repeat(9) == ''",
        "r'a' == '''b'''",
        "code // '\n.all(a, true) // '",
        "(json)(1)",
        "'é'",
        " && ".join(["code"] * 17),
        f"'{'a' * 300}'",
        "((((code))))",
    ],
)
def test_what_can_loop_or_grow_is_not_bounded(source):
    assert not bounds.is_bounded(source)


@pytest.mark.parametrize(
    "value",
    [
        "x" * (bounds.MOST_CHARACTERS + 1),
        {"x" * (bounds.MOST_CHARACTERS + 1): 1},
        [[0] * 16] * 16,
        [[[[[[[[[0]]]]]]]]],
        2**64,
        object(),
    ],
    ids=["text", "key", "many", "deep", "number", "type"],
)
def test_large_data_is_not_small(value):
    assert bounds.is_small([200, {"a": [None, 1.5, "x"]}, timedelta()])
    assert not bounds.is_small([value])


def workers(evaluator):
    return len(evaluator._lane._workers)


@in_the_session
async def test_a_worker_starts_only_for_large_data_and_gives_the_same():
    async def outcome(source, padding):
        variables = {"code": 200, "json": {"a": [1], "b": 4, "up": True}, "content": "ok"}
        variables |= {"headers": {}, "elapsed": timedelta(), "sslAge": timedelta(days=8)}
        try:
            return await evaluator.evaluate(Expression("cel", source + padding), variables)
        except ExpressionError as error:
            return type(error), str(error)

    sources = [*BOUNDED, "nosuchname == 1", "code == 200)"]
    async with Evaluator() as evaluator:
        here = [await outcome(source, "") for source in sources]
        assert (here[0], workers(evaluator)) == ("true", 0)
        size = Expression("cel", "json.size()")
        assert await evaluator.evaluate(size, {"json": [0] * 1000}) == "1000"
        assert workers(evaluator) == 1
        assert [await outcome(source, " " * bounds.LONGEST_SOURCE) for source in sources] == here


@in_the_session
async def test_programs_past_the_limit_go_to_a_worker_until_the_renewal(monkeypatch):
    monkeypatch.setattr(inline, "MOST_PROGRAMS", 2)
    here = inline.Inline()
    answers = [await here.answer(source, {}) for source in "1231"]
    assert answers == [("=", "1"), ("=", "2"), None, ("=", "1")]
    monkeypatch.setattr(inline, "_RENEWAL_SECONDS", 0)
    assert await here.answer("3", {}) == ("=", "3")


_TEXTS = st.sampled_from(["a", "b", "up", "\0", "\ud800"]) | st.text(max_size=5)
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.timedeltas() | _TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXTS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(_JSON, _JSON)
def test_no_reply_harms_the_process(a, b):
    variables = dict.fromkeys(("code", "content", "elapsed"), a) | {"headers": b, "sslAge": b}
    variables["json"] = {"a": a, "b": b, "up": a}
    for source in BOUNDED:
        kind, _ = engines.answer("evaluate", "cel", source, variables)
        assert kind in (engines.RESULT, engines.FAILED)
