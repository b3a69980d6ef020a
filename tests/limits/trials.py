"""Each function tries one limit with an input of size `n`, and gives the complaint, if any."""

import asyncio
import base64
import json
import os
import threading
import time
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import parse_qsl

import sansldap
from click.testing import CliRunner

import k8score
from k8score.client import connect
from k8score.credentials import credentials_from
from probing.clients.stores import sql
from probing.probe.policy import Policy
from probing.probe.results import Failure, Result, Sample
from probing.running import plan
from tests.canary import bench
from tests.canary.api import topology
from tests.lease.objects import lease, pool
from tests.lease.world import inventory, typed
from tests.monitoring.objects import kubeconfig, monitor
from watchbill.cli import main
from watchbill_lease.api import Lease
from watchbill_lease.scheduler.reasons import why_waiting
from watchbill_lease.scheduler.state import NamespaceState
from watchbill_runner.decisions.state import States


def command(*words, file):
    Path("file").write_text(file if isinstance(file, str) else json.dumps(file))
    ended = CliRunner().invoke(main, [*words, "file"], catch_exceptions=False)
    return ended.output[:2000] if ended.exit_code else ""


def check(type, *flags, **fields):
    return command("canary", "run", *flags, file={type: [{"name": "it", **fields}]})


def listening(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_address[1]}"


def site(answer):
    """`answer(path, query)` gives text or a JSON value."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, _, query = self.path.partition("?")
            body = answer(path, dict(parse_qsl(query)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n")
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        do_GET = do_POST = do_DELETE = reply  # noqa: N815

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # a client may hang up at its limit
    return f"http://{listening(server)}"


def filled(n, item, around="%s", separator=""):
    """Exactly `n` characters: as many items as fit, and then spaces. An item's `#` is numbered."""
    count = (n - len(around)) // len(item.replace("#", "0" * 6) + separator)
    items = (item.replace("#", f"{i:06}") for i in range(count))
    return (around % separator.join(items)).ljust(n)


def validate(text):
    return command("canary", "validate", file=text)


def file_bytes(n):
    return validate(("tcp: [{endpoint: 'a:1'}]\n---\n" * 1000).ljust(n, "#"))


def anything(fields):
    """Four levels down, where any field is allowed."""
    return validate(f"junit: [{{testResults: /a/, spec: {{containers: [{{}}], {fields}}}}}]")


def file_levels(n):
    return anything("a: " + "[" * (n - 4) + "]" * (n - 4))


def file_values(n):
    return anything("a: [" + "0," * n + "]")


def file_aliases(n):
    return anything("a: &a " + "x" * 2**16 + ", b: [" + "*a," * (n // 2**16) + "]")


def watch_event(n):
    config = json.loads(kubeconfig(site(lambda *_: "x" * n + "\n")))

    async def read():
        async with (
            connect(credentials_from(config)) as client,
            aclosing(client._transport.lines("/", {}, {}, 200)) as stream,
        ):
            return [len(line) async for lines in stream for line in lines]

    try:
        assert asyncio.run(read()) == [n]
    except k8score.ApiError as error:
        return str(error)
    return ""


def http_reply(n):
    return check("http", url=site(lambda *_: "x" * n), responseContent="xx")


def prometheus_reply(n):
    around = '{"status": "success", "data": {"resultType": "vector", "result": [%s]}}'
    body = filled(n, '{"metric": {"pod": "#%s"}, "value": [1, "2"]}' % ("x" * 150), around, ",")
    return check("prometheus", url=site(lambda *_: body), query="up")


def alertmanager_reply(n):
    alert = '{"labels": {"alertname": "#"}, "annotations": {"summary": "%s"}}' % ("x" * 500)
    url = site(lambda *_: filled(n, alert, "[%s]", ","))
    return check("alertmanager", url=url, test={"expr": "true"})


def search_reply(n):
    hits = '{"hits": {"total": 0, "hits": [%s]}}'
    body = filled(n, '{"_id": "#", "_source": "%s"}' % ("x" * 200), hits, ",")
    return check("opensearch", url=site(lambda *_: body))


def crawled_pages(n):
    index = "".join(f'<a href="/{i}">' for i in range(1, n))
    url = site(lambda path, _: index if path == "/" else "")
    return check("http", url=url + "/", crawl={"delay": "0s", "randomDelay": "0s"})


def ldap_reply(n):
    class Handler(BaseRequestHandler):
        def handle(self):
            server = sansldap.LDAPServer()
            for _ in ("bind", "search"):
                [asked] = server.receive(self.request.recv(4096))
                if isinstance(asked, sansldap.BindRequest):
                    server.bind_response(asked.message_id)
                else:
                    server.search_result_entry(asked.message_id, "x" * n, [])
                    server.search_result_done(asked.message_id)
                self.request.sendall(server.data_to_send())

    return check("ldap", url=f"ldap://{listening(ThreadingTCPServer(('127.0.0.1', 0), Handler))}")


def script_output(n):
    return check("exec", script=f"head -c {n} /dev/zero | tr '\\0' x")


def restic_output(n):
    """No repository lists so much, so a script stands in for restic."""
    Path("listed").write_text(filled(n, '{"time": "2999-01-01T00:00:00Z"}', "[%s]", ","))
    Path("restic").write_text(f"#!/bin/sh\ncat {Path.cwd()}/listed")
    Path("restic").chmod(0o755)
    os.environ["PATH"] = f"{Path.cwd()}:{os.environ['PATH']}"
    return check("restic", repository="backups", password={"value": "p"}, maxAge="1h")


def icmp_packets(n):
    return validate({"icmp": [{"endpoint": "127.0.0.1", "packetCount": n}]})


def folder_files(n):
    Path("d").mkdir()
    for i in range(n):  # links are quicker to make than files
        if i % 1000:
            os.link(f"d/{i - i % 1000}", f"d/{i}")
        else:
            Path(f"d/{i}").touch()
    return check("folder", path="d", minCount=n)


def kubernetes_objects(n):
    def answer(path, query):
        if path == "/api/v1":
            return {"resources": [{"kind": "ConfigMap", "name": "configmaps", "namespaced": True}]}
        start = int(query.get("continue", 0))
        end = min(start + int(query["limit"]), n)
        items = [{"metadata": {"name": f"m{i}", "namespace": "default"}} for i in range(start, end)]
        return {"metadata": {"continue": str(end) if end < n else ""}, "items": items}

    config = {"value": kubeconfig(site(answer)).decode()}
    return check("kubernetes", kind="ConfigMap", healthy=True, kubeconfig=config)


def aws_items(n):
    pages = [{"Results": ["{}"] * min(100, n - i), "NextToken": "t"} for i in range(0, n, 100)]
    del pages[-1]["NextToken"]
    keys = {"accessKey": {"value": "a"}, "secretKey": {"value": "b"}, "region": "r"}
    return check("awsConfig", endpoint=site(lambda *_: pages.pop(0)), query="q", **keys)


def junit_reports(n):
    case = '<testcase name="#" time="1"><system-out>%s</system-out></testcase>' % ("x" * 300)
    report = filled(n, case, "<testsuite>%s</testsuite>").encode()
    log = f"#begin\n#file /r/a.xml\n{base64.encodebytes(report).decode()}#end"

    def answer(path, query):
        if path.endswith("/log"):
            return log[: int(query["limitBytes"])]
        return {"items": [], "status": {"phase": "Succeeded"}}

    Path("config").write_bytes(kubeconfig(site(answer)))
    pod = {"containers": [{"name": "a", "image": "b"}]}
    return check("junit", "--kubeconfig=config", spec=pod, testResults="/r/")


def sql_rows(n, width=1):
    """The drivers' side is in tests/e2e, where there are servers."""
    try:
        sql.Rows().add(["a"], [["x" * width]] * n)
    except Failure as failure:
        return str(failure)
    return ""


def sql_bytes(n):
    return sql_rows(n // 2048, 2048)


def connection_string(n):
    return validate({"mssql": [{"url": "pwd={" + " " * 200_000 + ";" + "a={@a(;" * (n - 1)}]})


def evaluated(**expression):
    return check("http", url=site(lambda *_: ""), **expression)


def cel_rounds(n):
    return evaluated(test={"expr": f"lists.range({n}).all(i, i >= 0)"})


def expression_result(n):
    return evaluated(display={"javascript": f"'x'.repeat({n})"})


def expression_memory(n):
    return evaluated(display={"javascript": f"String(new Uint8Array({n}).fill(1).length)"})


def transformed(n, entry):
    body = [{"name": f"n{i}", **entry} for i in range(n)]
    return check("http", url=site(lambda *_: body), transform={"expr": "content"})


def generated_checks(n):
    return transformed(n, {"pass": True})


def child_canaries(n):
    return transformed(n, {"spec": {"folder": [{"path": "."}]}})


def series(n, each=None):
    each = each or n
    canary = bench.canary({"tcp": [{"name": f"c{i}"} for i in range(0, n, each)]})
    checks = [step.check for step in plan.steps(canary)]
    states = States(Policy())
    state = states.follow(canary, checks, time.time())
    for start, identity in zip(range(0, n, each), checks, strict=True):
        numbers = range(start, min(start + each, n))
        result = Result(identity, 1, duration=1)
        result.samples = [Sample("m", "gauge", 1, (("i", str(i)),)) for i in numbers]
        states.record(state, result, time.time())
    return "".join(it.error for it in state.checks.values())


def series_in_all(n):
    return series(n, 1000)


def tree(*components):
    return command("canary", "topology", "run", file=topology(components=components))


def found(body, **fields):
    http = {"url": site(lambda *_: body), "display": {"expr": "content"}}
    return {"name": "found", "lookup": {"http": [http]}, **fields}


def named(n, **fields):
    return [{"name": f"n{i}", **fields} for i in range(n)]


def tree_levels(n):
    component = {"name": "leaf"}
    for _ in range(n - 1):
        component = {"name": "branch", "components": [component]}
    return tree(component)


def tree_components(n):
    """Each has a property from a second lookup, and a selector of its own."""
    selectors = ({"name": "no-%d"}, {"labelSelector": "a=%d"}, {"fieldSelector": "owner=%d"})
    components = [
        it | {"selectors": [{field: text % i for field, text in selectors[i % 3].items()}]}
        for i, it in enumerate(named(n))
    ]
    values = found(named(n, properties=[{"name": "p", "value": 1}]))
    return tree(found(components, properties=[values]))


def tree_attached(n):
    return tree(found(named(100, type="a") + named(n // 100, selectors=[{"types": ["a"]}])))


def tree_inline_checks(n):
    return tree(*named(n, checks=[{"inline": {"folder": [{"path": "."}]}}]))


def tree_bytes(n):
    return tree(found(named(n // 2**17), properties=[{"name": "p", "text": "x" * 2**17}]))


def rendered(**monitoring):
    return command("monitoring", "render", "-f", file=monitor("m", monitoring=monitoring))


def custom_rules(n):
    rule = """  - alert: A#
    expr: sum by (a) (rate(b{c="d"}[5m])) > 1
    annotations: {summary: '{{ $labels.a }} fails at {{ $value | humanize }} a second'}
"""
    text = filled(n - 2, rule, "groups:\n- name: g\n  rules:\n%s")
    return rendered(customRules=text + "#\n")


def custom_rules_by_aliases(n):
    rule = "&r {alert: A, expr: up, annotations: {a: %s}}" % ("x" * 1000)
    groups = "".join(f"- {{name: g{i}, rules: *all}}\n" for i in range(n // 100 - 1))
    return rendered(
        customRules=f"groups:\n- {{name: g, rules: &all [{rule}{',*r' * 99}]}}\n{groups}"
    )


def custom_jobs(n):
    job = """- job_name: j#
  static_configs: [{targets: ['a.example.com:9100', 'b.example.com:9100']}]
  relabel_configs: [{source_labels: [a], regex: '(.+):\\d+', target_label: b}]
"""
    return rendered(customScrapingConfigs=filled(n, job))


def recorded(expr):
    group = {"name": "g", "rules": [{"record": "a", "expr": expr}]}
    return rendered(customRules=json.dumps({"groups": [group]}))


def promql_length(n):
    return recorded(filled(n, 'b#="c"', "a{%s}", ","))


def promql_operators(n):
    return recorded("a" + "+a" * n)


def lease_search(n):
    """Each of `n` pools lacks one VLAN, so any third of them have one too few in common."""
    pools = [pool(f"p{p}", set(range(n)) - {p}) for p in range(n)]
    state = NamespaceState(inventory(pools))
    state.observe("l", typed(Lease, lease("l", pools=n // 3, networks=n - n // 3 + 1)))
    assert not state.decide()
    message = why_waiting(state, "l").message
    return "" if "share no free VLANs" in message else message
