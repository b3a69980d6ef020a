"""We accept a rule or a job exactly if the promtool of that version does. This needs no node."""

import asyncio
import json
import random
from asyncio.subprocess import PIPE, STDOUT

import pytest

from tests.monitoring.programs import prometheus
from watchbill_monitoring.decisions.validation.jobs import checked_jobs
from watchbill_monitoring.decisions.validation.rules import checked_rules
from watchbill_monitoring.decisions.validation.syntax import InvalidContent

CASES = 1500
_REGEXES = r"""
    a.* .* a| (?i)a \d+ \pL \p{Greek} [[:alpha:]] \Qa.b\E a{ a{2} a{1001} a{,2} (?P<n>a) (?=a) (?!a)
    (a)\1 ( a** [a- (?x)a \C \Z a\z \/ \- \e [a&&b] []a] a++ (?s).+ \x{41} \u0041
"""
REGEXES = ["", *_REGEXES.split()]
DURATIONS = ["5m", "1h30m", "1d", "90s", "500ms", "1y", "1.5h", "30m1h", "300", "5", "0s", "5x"]


def mostly(rng, usual, *rare):
    return rng.choice(rare) if rng.random() < 0.12 else usual


def selector(rng):
    regex = json.dumps(mostly(rng, "a.+", *REGEXES) if rng.random() < 0.5 else rng.choice(REGEXES))
    matchers = ['{job="a"}', "", "", f"{{job=~{regex}}}", f"{{job!~{regex},a='b',}}", "{a=~`\\d`}"]
    odd = [f"{{job=~{regex}}}", '{"a.b"}', 'up{"a.b"="c"}', "{}", 'up{a=~"\\d"}', "a:b", "up{a}"]
    return mostly(rng, f"up{rng.choice(matchers)}", *odd)


def duration(rng):
    return mostly(rng, "5m", *DURATIONS)


def expression(rng, depth=2):
    if not depth:
        return mostly(rng, selector(rng), "1", "1h", "1e3", "0x1f", "Inf", "time()", '"text"')
    a, b = expression(rng, depth - 1), expression(rng, depth - 1)
    window = f"{selector(rng)}[{duration(rng)}]"
    operator = rng.choice(["+", "/", ">", "> bool", "== ", "and", "or", "unless", "atan2", "^"])
    usual = [
        f"{a} {operator} {b}",
        f"{a} {operator} on (a) {rng.choice(['', 'group_left', 'group_right (b)'])} ({b})",
        f"{rng.choice(['sum', 'group', 'stddev'])} {rng.choice(['', 'by (a)', 'without()'])} ({a})",
        f"{rng.choice(['rate', 'increase', 'last_over_time', 'present_over_time'])}({window})",
        f"{rng.choice(['abs', 'absent', 'scalar', 'sgn', 'day_of_year', 'histogram_avg'])}({a})",
        f"max_over_time(({a})[{duration(rng)}:{rng.choice(['', duration(rng)])}])",
        f"{selector(rng)} offset {rng.choice(['', '-'])}{duration(rng)}",
        f"{selector(rng)} @ {rng.choice(['1700000000', 'end()'])}",
        f"time() - {a} > {rng.choice(['3600', '1h'])}",
        f"topk(3, {a})",
        f'label_replace({a}, "a", "$1", "b", "(.*)")',
        f"-({a}) # a comment",
    ]
    rare = [
        f"holt_winters({window}, 0.5, 0.5)",
        f"double_exponential_smoothing({window}, 0.5, 0.5)",
        *(f"limitk(1, {a})", f'sort_by_label({a}, "a")', f"mad_over_time({window})", f"info({a})"),
        *(
            f"first_over_time({window})",
            f'sum by ("a.b") ({a})',
            f"rate({a})",
            f"nope({a})",
            f"({a}",
        ),
    ]
    return mostly(rng, rng.choice(usual), *rare)


def rule_file(rng):
    rule = {"alert": "A"} if rng.random() < 0.7 else {"record": mostly(rng, "a:b", "a.b", "a{b}")}
    rule["expr"] = expression(rng, rng.choice([0, 1, 1, 2]))
    templates = ["{{ $value | humanize }}", "{{ $labels.a }}", "{{ now }}", "{{ toDuration 1 }}"]
    optional = {
        "for": duration(rng),
        "keep_firing_for": duration(rng),
        "labels": {mostly(rng, "a", "a-b", "__name__", ""): "x"},
        "annotations": {"a": mostly(rng, rng.choice(templates), "{{ nope }}", "{{ $x }}", "{{")},
    }
    rule |= {key: value for key, value in optional.items() if rng.random() < 0.15}
    extra = {"interval": duration(rng), "query_offset": "1m", "labels": {"a": "b"}, "limit": 5}
    group = {key: value for key, value in extra.items() if rng.random() < 0.05}
    return json.dumps({"groups": [{"name": "g", **group, "rules": [rule]}]})


def job_list(rng):
    actions = [
        "replace",
        "keep",
        "drop",
        "labelmap",
        "labeldrop",
        "hashmod",
        "lowercase",
        "keepequal",
    ]
    step = {
        "source_labels": [mostly(rng, "a", "a.b")],
        "target_label": mostly(rng, "a", "${1}", "a.b", "1a", ""),
        "regex": rng.choice(REGEXES),
        "replacement": mostly(rng, "$1", "a", "a-b"),
        "modulus": 2,
    }
    step = {key: value for key, value in step.items() if rng.random() < 0.6}
    discovery = {"role": mostly(rng, "pod", "pods", "endpointslice")}
    optional = {
        "scrape_interval": duration(rng),
        "scrape_timeout": rng.choice(["10s", "30s", "1m"]),
        "scrape_classic_histograms": True,
        "always_scrape_classic_histograms": True,
        "fallback_scrape_protocol": mostly(rng, "PrometheusText0.0.4", "text"),
        "scrape_protocols": [rng.choice(["PrometheusProto", "PrometheusText1.0.0", "json"])],
        "body_size_limit": rng.choice(["10MB", "1GiB", "10", "10M"]),
        "sample_limit": mostly(rng, 10, -1, "many"),
        "basic_auth": {"username": "a", "password": "b"},
        "authorization": {"type": rng.choice(["Bearer", "Basic"]), "credentials": "a"},
        "tls_config": rng.choice([{"min_version": "TLS13"}, {"cert_file": "a"}, {"nope": 1}]),
        "proxy_url": "http://a",
        "no_proxy": "a",
        "proxy_from_environment": True,
        "static_configs": [
            {"targets": [mostly(rng, "a:1", "http://a/")], "labels": {mostly(rng, "a", "a.b"): "c"}}
        ],
        "kubernetes_sd_configs": [discovery],
        "file_sd_configs": [{"files": [mostly(rng, "a/*.json", "a.txt")]}],
    }
    job = {key: value for key, value in optional.items() if rng.random() < 0.08}
    # promtool also relabels static targets. Prometheus loads such a job, and drops the bad ones.
    if rng.random() < 0.6 and "static_configs" not in job:
        job["relabel_configs"] = [step | {"action": mostly(rng, rng.choice(actions), "nope")}]
    return json.dumps([{"job_name": "a", **job}])


async def disagreements(major, cases, ours, folder, *command):
    """`cases` maps what we check to the file that promtool checks."""
    for number, text in enumerate(cases.values()):
        (folder / f"{number}.yaml").write_text(text)
    files = [f"{number}.yaml" for number in range(len(cases))]
    argv = [await prometheus(major, "promtool"), "check", *command, *files]
    process = await asyncio.create_subprocess_exec(*argv, cwd=folder, stdout=PIPE, stderr=STDOUT)
    verdicts = (await process.communicate())[0].decode().split("Checking ")[1:]
    found, accepted = [], 0
    for case, verdict in zip(cases, verdicts, strict=True):
        try:
            complaint = not ours(case) and "it is empty"
        except InvalidContent as error:
            complaint = str(error)
        accepted += not complaint
        if bool(complaint) != ("FAILED" in verdict):
            found.append(f"{case}\n    we: {complaint}\n    promtool: {' '.join(verdict.split())}")
    assert 0.2 < accepted / len(cases) < 0.8  # both answers are well tried
    return "\n".join(sorted(found, key=len))


@pytest.mark.parametrize("major", [2, 3])
async def test_rules(major, tmp_path):
    rng = random.Random(1)
    cases = {text: text for text in (rule_file(rng) for _ in range(CASES))}
    found = await disagreements(
        major, cases, lambda it: checked_rules(it, major), tmp_path, "rules"
    )
    assert not found, found


@pytest.mark.parametrize("major", [2, 3])
async def test_jobs(major, tmp_path):
    rng, head = random.Random(1), "global: {scrape_interval: 30s}\nscrape_configs: "
    cases = {text: head + text for text in (job_list(rng) for _ in range(CASES))}
    command = ("config", "--syntax-only")
    found = await disagreements(
        major, cases, lambda it: checked_jobs(it, (), major), tmp_path, *command
    )
    assert not found, found
