import asyncio
import sys
from datetime import UTC, datetime, timedelta

import pytest

from probing.expressions.pool import Evaluator, Expression, ExpressionError

pytestmark = pytest.mark.asyncio(loop_scope="session")

POD = {
    "kind": "Pod",
    "metadata": {"name": "p", "namespace": "n", "uid": "u", "labels": {"pod-template-hash": "x"}},
    "spec": {"containers": [{"image": "i", "resources": {"limits": {"cpu": "250m"}}}]},
    "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
}
VARIABLES = {
    "code": 200,
    "content": '$(fail "x") {{ fail "y" }}',
    "json": {"a": 1, "b": 2, "id": 123456789, "big": 2**62 + 1, "tags": ["x", "y"], "none": None},
    "elapsed": timedelta(seconds=90.5),
    "results": [{"Object": POD, "at": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)}],
    "last_result": {"status": True, "results": {"max": "m"}},
}


CEL = [
    ("code in [200, 201] && elapsed > Duration('1m')", "true"),
    ("json.a == 1 && json.a / json.b == 0.5", "true"),
    ("json.id", "123456789"),
    ("json.big", str(2**62 + 1)),
    ("[json.tags, {'k': 1.5}, elapsed, json.none]", "[[x y] map[k:1.5] 1m30.5s <nil>]"),
    ("json.none", ""),
    ("elapsed.getMilliseconds()", "90500"),
    ("'a.getMilliseconds() // last_result()'", "a.getMilliseconds() // last_result()"),
    ("1 + // one\n 1", "2"),
    ("'a\nb'", "a b"),
    ("json.?c.d.orValue('no')", "no"),
    ("json.orValue(null) != null", "true"),
    ("last_result().results.?max.orValue('')", "m"),
    ("{'a': json.a, 'at': results[0].at}.toJSON()", '{"a":1,"at":"2026-01-02T03:04:05Z"}'),
    ("json.tags.toJSONPretty(' ')", '[\n "x",\n "y"\n]'),
    ("json.tags.toYAML().YAML().join('+')", "x+y"),
    ("'{\"n\": 1}'.JSON().n / 2.0", "0.5"),
    ("CSV('a,b')[0][1]", "b"),
    ("json.omit(['id', 'big', 'tags', 'none']).merge({'c': 3}).keys()", "[a b c]"),
    ("json.pick(['a', 'b']).values()", "[1 2]"),
    ("[[1, 1], [2]].flatten().uniq().slice(0, 2)", "[1 2]"),
    ("json.tags.first() + last(json.tags) + json.tags.last().orValue('')", "xyy"),
    ("coalesce(json.none, '', 'z')", "z"),
    ("coalesce(json.?absent, json.?none, [], optional.of(''), json.tags[?1], 'z')", "y"),
    ("xpath('//b', '<a><b>one</b></a>').first() + last(xpath('//b', '<b>two</b>'))", "onetwo"),
    ("xpath('//b', '<a><b>one</b><b>two</b></a>').last()", "two"),
    ("[net.ContainsCIDR('127.0.0.0/8', 'none'), net.ContainsCIDR('x', '::1')]", "[false false]"),
    ("time.InTimeRange('2026-01-02T09:30:00+02:00', '9:00', '09:30:00')", "true"),
    ("time.InTimeRange(results[0].at, '03:05', '17:00')", "false"),
    ("time.ParseDateTime('1767323045000') == time.ParseDateTime('2026-01-02 03:04:05')", "true"),
    ("time.ParseDateTime('now-1h') < time.Now() && time.ParseDateTime('soon') == null", "true"),
    ("fromAWSMap([{'Name': 'k', 'Value': 'v'}]).k", "v"),
    ("sets.contains(json.tags, ['x']) && !sets.equivalent(json.tags, ['x'])", "true"),
    ("'%s/%d'.format(['A'.lowerAscii(), code])", "a/200"),
    ("HumanDuration(Duration('15d4h5m')) + HumanDuration(2000000000)", "2w1d4h2s"),
    ("HumanSize(1048576)", "1M"),
    ("time.Since(results[0].at) > duration('0s') && time.Now() > results[0].at", "true"),
    ("time.Parse('2006-01-02', '2026-03-04').getMonth()", "2"),
    ("SemverCompare('>1.2', '1.3.0')", "true"),
    ("uuid.IsValid(uuid.V4()) && size(random.Alpha(5)) == 5", "true"),
    ("crypto.SHA384('').substring(0, 8)", "38b060a7"),
    ("string(base64.decode(base64.encode('hé')))", "hé"),
    ("urldecode(urlencode('a b&')) + urlencode('a b&')", "a b&a+b%26"),
    ("regexp.Replace('(a+)', '<$1>', 'baac') + regexp.FindAll('.', 2, 'xyz')[1]", "b<aa>cy"),
    ("math.Add([1, 2]) + math.greatest(1, 4)", "7"),
    ("filepath.Base('/a/b.c') + filepath.Ext('/a/b.c')", "b.c.c"),
    ("net.ContainsCIDR('127.0.0.0/8', '127.0.0.9')", "true"),
    ("jq('.tags | length', json)", "2"),
    ("jsonpath('$.tags[0]', json) + jmespath('tags[1]', json)", "xy"),
    ("xpath('//b', '<a><b>t</b></a>')", "t"),
    ("f('$(.a)', json)", "1"),
    ("dyn(results).all(r, k8s.isHealthy(r) && k8s.isReady(r.Object))", "true"),
    (
        "k8s.getHealth(results[0]).status + k8s.labels(results[0]).toJSON()",
        'Running{"namespace":"n"}',
    ),
    ("k8s.neat(results[0], 'json').contains('uid')", "false"),
    ("k8s.podProperties(results[0])[1].max + k8s.memoryAsBytes('1Ki')", "1274"),
    ("gcp.incidents.toCheckResult({'incident': {'state': 'closed'}}).pass", "true"),
]
TEMPLATES = [
    ("  {{ .code }} $(.json.id)\n", "200 123456789"),
    ("{{ .content }}|$(.content)", f"{VARIABLES['content']}|{VARIABLES['content']}"),
    ("{{ .elapsed }} {{ (index .results 0).at }}", "1m30.5s 2026-01-02 03:04:05 +0000 UTC"),
    ('{{ if gt .json.b 1.5 }}$(printf "%.1f" .json.b){{ end }}', "2.0"),
    ('{{ gt .elapsed (Duration "1m") }} {{ eq .code 200.0 }} {{ eq .no nil }}', "true true true"),
    ("{{ if last_result.results.max }}{{ last_result.results.max }}{{ end }}", "m"),
    ('{{ strings.ToLower "AB" }} {{ conv.ToInt "7" }} {{ len (random.Alpha 3) }}', "ab 7 3"),
    (
        '{{ .json.tags | toJSON }} {{ join .json.tags "," }} {{ .no | default 1 }}',
        '["x","y"] x,y 1',
    ),
    ('{{ contains "abc" "b" }} {{ "abc" | strings.HasPrefix "a" }}', "true true"),
    ('{{ time.Until "3000-01-01" }}', "2562047h47m16.854775807s"),
    ("{{ humanSize 2048 }} {{ humanDuration .elapsed }}", "2K 1m30.5s"),
    ("# gotemplate: left-delim=[[ right-delim=]]\n[[ .code ]] {{ x }} $(y)", "200 {{ x }} $(y)"),
]
OTHERS = [
    ("field", "$(code)/$(json.tags | len)/{{ range json.tags }}$(code){{ end }}", "200/2/200200"),
    ("javascript", "var n = json.a + json.b; 'n=' + n", "n=3"),
    ("javascript", "[{pass: code === 200}]", '[{"pass":true}]'),
    ("javascript", "last_result().results.max + k8s.isHealthy(results[0])", "mtrue"),
    ("javascript", "globalThis.seen = (globalThis.seen || 0) + 1", "1"),
    ("javascript", "globalThis.seen = (globalThis.seen || 0) + 1", "1"),
    ("jsonpath", "$.json.tags[1]", "y"),
    ("jsonpath", "{.json.tags}", '["x","y"]'),
]


@pytest.mark.parametrize(
    ("language", "source", "expected"),
    [*(("cel", *case) for case in CEL), *(("template", *case) for case in TEMPLATES), *OTHERS],
)
async def test_gives(evaluator, language, source, expected):
    assert await evaluator.evaluate(Expression(language, source), VARIABLES) == expected


@pytest.mark.parametrize(
    ("language", "source", "cause"),
    [
        ("cel", "json.count == 0", r'no such key "count".*\.\?count\.orValue\(\.\.\.\)'),
        ("cel", "true || nosuchname == 0", "undeclared reference to 'nosuchname'"),
        ("cel", "1 +", "Syntax error"),
        ("cel", "[json.?a]", "optional"),
        ("cel", "Duration('soon')", "not a duration"),
        ("cel", "lists.range(200).all(a, lists.range(200).all(b, true))", "10,000 loop rounds"),
        ("cel", "catalog.traverse('a', 'b')", "Mission Control"),
        ("cel", "jq('import \"a\" as a; .', json)", "syntax error"),
        ("template", "{{ nosuch }}", "nosuch"),
        ("template", "$(code)", "code"),
        ("template", '{{ ne .code "500" }}', "incompatible types"),
        ("template", '{{ env "HOME" }}', "env"),
        ("javascript", "nosuch.x", "nosuch is not defined"),
        ("javascript", "1 +", "SyntaxError"),
        ("javascript", "(function f() { f() })()", "stack"),
        ("javascript", "HumanSize('x')", "HumanSize: could not convert"),
        ("javascript", "'x'.repeat(9 << 20)", "larger than 8 MiB"),
        ("jsonpath", "$.json.nope", "matches nothing"),
    ],
)
async def test_fails_with_the_cause(evaluator, language, source, cause):
    with pytest.raises(ExpressionError, match=cause):
        await evaluator.evaluate(Expression(language, source), VARIABLES)


async def test_javascript_never_loads_in_the_service(evaluator):
    await evaluator.evaluate(Expression("javascript", "1"), {})
    assert "quickjs" not in sys.modules


async def test_a_worker_holds_none_of_our_environment(monkeypatch):
    monkeypatch.setenv("SOME_PASSWORD", "x")
    async with Evaluator() as evaluator:
        assert await evaluator.evaluate(Expression("cel", "jq('env.SOME_PASSWORD', 1)"), {}) == ""


async def test_memory_is_bounded(evaluator):
    doubling = "cel.bind(s, s + s + s + s + s + s + s + s, " * 11 + "s.lowerAscii()" + ")" * 11
    with pytest.raises(ExpressionError, match=r"memory|CPU time"):
        await evaluator.evaluate(Expression("cel", doubling), {"s": "x"})
    with pytest.raises(ExpressionError, match="memory"):
        await evaluator.evaluate(Expression("javascript", "new ArrayBuffer(1 << 30)"), {})
    assert await evaluator.evaluate(Expression("cel", "1 + 1"), {}) == "2"


async def test_a_runaway_fails_alone_while_others_are_answered(evaluator):
    await evaluator.evaluate(Expression("javascript", "0"), {})
    runaway = asyncio.create_task(evaluator.evaluate(Expression("javascript", "for (;;) {}"), {}))
    await asyncio.sleep(0)
    assert await evaluator.evaluate(Expression("javascript", "1 + 1"), {}) == "2"
    assert not runaway.done()
    with pytest.raises(ExpressionError, match="more than 2 s of CPU time"):
        await runaway


async def test_a_cancelled_caller_leaves_no_stale_answer(evaluator):
    slow = Expression("javascript", "for (let i = 0; i < 1e6; i++) {} 'slow'")
    task = asyncio.create_task(evaluator.evaluate(slow, {}))
    await asyncio.sleep(0)
    task.cancel()
    answers = [evaluator.evaluate(Expression("cel", "n + 0"), {"n": n}) for n in range(50)]
    assert await asyncio.gather(*answers) == [str(n) for n in range(50)]


async def test_a_crowd_of_runaways_leaves_room_for_what_is_known_to_finish():
    known, endless = Expression("javascript", "1 + 1"), Expression("javascript", "for (;;) {}")
    async with Evaluator(cpu_seconds=30) as evaluator:
        await evaluator.evaluate(known, {})
        crowd = [asyncio.create_task(evaluator.evaluate(endless, {}, str(n))) for n in range(20)]
        await asyncio.sleep(0)
        assert await evaluator.evaluate(known, {}) == "2"
        assert not any(task.done() for task in crowd)
        for task in crowd:
            task.cancel()
