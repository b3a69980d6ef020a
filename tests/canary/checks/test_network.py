"""tcp, icmp, dns against CoreDNS, prometheus against Prometheus, and alertmanager."""

import asyncio
import socket
from functools import cache

import aiohttp
import dns.message
import dns.rrset
import pytest
import pytest_asyncio
from aiohttp import web

from localkube.processes import free_port, running
from localkube.programs import fetch
from tests.canary import servers
from tests.canary.bench import cel, failed, invalid, literal, passed
from tests.canary.sites import serving
from tests.harness import until

pytestmark = pytest.mark.asyncio(loop_scope="session")

ZONE = """$ORIGIN shop.test.
@ 60 SOA ns hostmaster 1 60 60 60 60
@ NS ns
@ MX 10 mail
@ CAA 0 issue "ca.test"
@ TXT "one " "text"
two A 127.0.0.1
two A 127.0.0.2
dual A 127.0.0.1
dual AAAA ::1
six AAAA ::1
key TXT "Key"
www CNAME two
_db._tcp.eu SRV 1 2 5432 two
""" + "".join(f'big TXT "{number:0200}"\n' for number in range(40))
REVERSE = (
    "$ORIGIN 127.in-addr.arpa.\n@ 60 SOA ns hostmaster 1 60 60 60 60\n1.0.0 PTR two.shop.test.\n"
)


STALE_PORT, TLS_PORT = cache(lambda: free_port()), cache(lambda: free_port())


async def test_tcp(check, site):
    passed(await check("tcp", endpoint=f"localhost:{site.port}"))
    async with serving(host="::1") as six:
        passed(await check("tcp", endpoint=f"[::1]:{six.port}"))
    failed(await check("tcp", endpoint=f"127.0.0.1:{free_port()}"), "connection refused")
    invalid(await check("tcp", endpoint="https://localhost:80"), "host:port")


async def test_tcp_to_a_full_backlog_times_out(check):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as deaf:
        endpoint = "{}:{}".format(*deaf.getsockname())
        with socket.create_connection(deaf.getsockname()):
            failed(
                await check("tcp", endpoint=endpoint, thresholdMillis=50), "timed out after 50ms"
            )


def may_ping():
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        try:
            socket.socket(socket.AF_INET, kind, socket.IPPROTO_ICMP).close()
        except PermissionError:
            continue
        return True
    return False


@pytest.mark.parametrize("endpoint", ["127.0.0.1", "https://localhost/x", "::1"])
async def test_icmp(check, endpoint):
    result = await check("icmp", endpoint=endpoint, packetCount=2)
    if may_ping():
        assert [sample.value for sample in passed(result).samples] == [0]
    else:
        invalid(result, "ping_group_range")


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def resolver(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("dns"), free_port()
    (folder / "zone").write_text(ZONE)
    (folder / "reverse").write_text(REVERSE)
    files = f"file {folder}/zone shop.test\nfile {folder}/reverse 127.in-addr.arpa"
    (folder / "stale").write_text(ZONE.replace("hostmaster 1", "hostmaster 2"))
    servers.AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := folder / "tls"
    )
    blocks = {
        f".:{port}": files,
        f"shop.test:{STALE_PORT()}": f"file {folder}/stale",
        f"tls://.:{TLS_PORT()}": f"tls {pem} {pem}\n{files}",
    }
    (folder / "Corefile").write_text(
        "".join(f"{at} {{\nbind 127.0.0.1\n{text}\n}}\n" for at, text in blocks.items())
    )
    argv = [await fetch("coredns=1.8.4") / "coredns", "-conf", folder / "Corefile"]
    async with running(argv, log=folder / "log"):
        await until(lambda: "CoreDNS" in (folder / "log").read_text())
        yield {"server": "127.0.0.1", "port": port}


@pytest.mark.parametrize(
    ("querytype", "query", "records"),
    [
        ("A", "two.shop.test", ["127.0.0.2", "127.0.0.1"]),
        ("a", "dual.shop.test", ["127.0.0.1", "::1"]),
        ("CNAME", "www.shop.test", ["TWO.shop.test."]),
        ("CNAME", "two.shop.test", ["two.shop.test."]),
        ("MX", "shop.test", ["mail.shop.test. 10"]),
        ("NS", "shop.test", ["ns.shop.test."]),
        ("CAA", "shop.test", ['0 issue "ca.test"']),
        ("SOA", "shop.test", ["ns.shop.test. hostmaster.shop.test. 1 60 60 60 60"]),
        ("TXT", "shop.test", ["one text"]),
        ("PTR", "127.0.0.1", ["two.shop.test."]),
        ("SRV", "_db._tcp.eu.shop.test", ["1 2 5432 two.shop.test."]),
    ],
)
async def test_dns_records(check, resolver, querytype, query, records):
    question = resolver | {"querytype": querytype, "query": query}
    assert passed(await check("dns", **question, exactreply=records)).duration >= 1
    failed(await check("dns", **question, exactreply=records[1:] or ["x"]), "expected [")
    failed(await check("dns", **question, minrecords=3), "at least 3 records")


async def test_case_counts_in_a_text_and_a_stated_a_needs_ipv4(check, resolver):
    text = {"query": "key.shop.test", "querytype": "TXT", **resolver}
    passed(await check("dns", **text, exactreply=["Key"]))
    failed(await check("dns", **text, exactreply=["key"]), "expected [key]")
    passed(await check("dns", **resolver, query="six.shop.test"))
    failed(await check("dns", **resolver, query="six.shop.test", querytype="A"), "no A records")


async def test_dns_response_codes(check, resolver):
    gone, there = resolver | {"query": "none.shop.test"}, resolver | {"query": "two.shop.test"}
    passed(await check("dns", **gone, responseCode="NXDOMAIN"))
    passed(await check("dns", **there, querytype="MX", responseCode="NOERROR"))
    passed(
        await check(
            "dns", **resolver | {"port": STALE_PORT()}, query="other.test", responseCode="REFUSED"
        )
    )
    failed(await check("dns", **there, responseCode="NXDOMAIN"), "NOERROR to be NXDOMAIN")
    failed(await check("dns", **gone, responseCode="NOERROR"), "NXDOMAIN to be NOERROR")
    dead = gone | {"port": free_port(), "transport": "tcp"}
    assert not (await check("dns", **dead, responseCode="SERVFAIL")).passed


async def test_dns_transports_and_several_servers(check, resolver):
    question = resolver | {"query": "shop.test", "querytype": "SOA"}
    secure = question | {"transport": "tls", "port": TLS_PORT()}
    passed(await check("dns", **question, transport="tcp", compareWith=["127.0.0.1"]))
    passed(
        await check(
            "dns", **secure, tlsConfig={"ca": literal(servers.AUTHORITY.cert_pem.bytes().decode())}
        )
    )
    failed(await check("dns", **secure), "certificate")
    stale = [f"127.0.0.1:{STALE_PORT()}"]
    failed(
        await check("dns", **question, compareWith=stale),
        "127.0.0.1 gives [ns.shop.test. hostmaster.shop.test. 2",
    )


async def test_dns_asks_again_over_tcp_when_truncated(check, resolver):
    passed(await check("dns", **resolver, querytype="TXT", query="big.shop.test", minrecords=40))


@pytest.mark.parametrize("fault", ["slow", "lost"])
async def test_dns_waits_for_a_slow_answer_and_asks_again_for_a_lost_one(check, fault):
    loop, asked = asyncio.get_running_loop(), set()

    class Server(asyncio.DatagramProtocol):
        def datagram_received(self, data, peer):
            reply = dns.message.make_response(query := dns.message.from_wire(data))
            if (kind := query.question[0].rdtype) == 1:
                reply.answer = [dns.rrset.from_text("shop.test.", 0, "IN", "A", "127.0.0.7")]
            if fault == "slow" or kind in asked:
                loop.call_later(2.5 * (fault == "slow"), transport.sendto, reply.to_wire(), peer)
            asked.add(kind)

    transport, _ = await loop.create_datagram_endpoint(Server, ("127.0.0.1", 0))
    where = {"server": "127.0.0.1", "port": transport.get_extra_info("sockname")[1]}
    passed(await check("dns", **where, query="shop.test", exactreply=["127.0.0.7"], timeout=60))
    transport.abort()


async def test_dns_failures(check, resolver):
    failed(await check("dns", **resolver, query="none.shop.test"), "no such name")
    failed(await check("dns", **resolver, query="two.shop.test", querytype="MX"), "no MX records")
    invalid(await check("dns", **resolver, query="a..b"), "query")
    invalid(await check("dns", **resolver, query="a", querytype="AXFR"), "querytype")
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        mute = resolver | {"port": silent.getsockname()[1]}
        failed(await check("dns", **mute, query="shop.test", timeout=1), "timed out after 1s")


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def prometheus(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    (folder / "config").write_text("{}")
    argv = [await fetch("prometheus=2.34.0") / "prometheus", f"--config.file={folder}/config"]
    argv += [f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
    async with running(argv, log=folder / "log"):
        await until(lambda: "ready to receive" in (folder / "log").read_text())
        yield f"http://{address}"


@pytest.mark.parametrize(
    ("query", "test"),
    [
        ('label_replace(vector(3), "job", "a", "", "")', "results[0].job == 'a' && value == 3"),
        ("1 + 1", "value == 2 && firstResult.value == 2"),
        ("vector(4)[3s:1s]", "value == 4 && size(results[0].values) >= 3"),
        ("nothing", "results == [] && value == 0"),
        ("vector(0)" + " + 1" * 900, "value == 900"),
    ],
    ids=["vector", "scalar", "range", "empty", "long"],
)
async def test_prometheus_results(check, prometheus, query, test):
    passed(await check("prometheus", url=prometheus, query=query, test=cel(test)))


async def test_prometheus_failures_and_defaults(check, prometheus, site):
    failed(await check("prometheus", url=prometheus, query="up{"), "parse error")
    failed(await check("prometheus", url=prometheus, query="up", markFailOnEmpty=True), "no series")
    invalid(await check("prometheus", query="up"), "--prometheus")
    labelled = 'label_replace(vector(1), "job", "a", "", "")'
    result = await check.under(prometheus_url=prometheus + "/")("prometheus", query=labelled)
    assert passed(result).check.labels == {"job": "a"}

    elsewhere = await check("prometheus", url=f"{site.url}/p", query="up", bearer=literal("t\n"))
    failed(elsewhere, "not as Prometheus does")
    assert (site.seen[0].path, site.seen[0].headers["Authorization"]) == (
        "/p/api/v1/query?query=up",
        "Bearer t",
    )


async def test_an_empty_answer_of_prometheus_passes_only_if_it_is_expected(check, prometheus):
    fields = {"url": prometheus, "query": "nothing"}
    for test in ({}, {"test": cel("value < 0.1")}, {"test": cel("results.all(r, r.value < 1)")}):
        failed(await check("prometheus", **fields, **test), "set allowEmpty")
        passed(await check("prometheus", **fields, **test, allowEmpty=True))
    failed(await check("prometheus", **fields, test={}, transform={}), "set allowEmpty")
    passed(await check("prometheus", **fields, test=cel("size(results) == 0")))
    passed(await check("prometheus", **fields, transform=cel("results.toJSON()")))


async def test_firing_alerts_fail_unless_the_spec_judges_them(check, site):
    def alert(name, state):
        return {"labels": {"alertname": name}, "status": {"state": state}}

    site.routes["/api/v2/alerts"] = alerts = [alert("Silenced", "suppressed")]
    passed(await check("alertmanager", url=site.url))
    alerts.append(alert("Down", "active"))
    assert failed(await check("alertmanager", url=site.url), "").error == "firing: Down"
    for empty in ({"test": {}}, {"transform": {}}):
        failed(await check("alertmanager", url=site.url, **empty), "firing: Down")
    passed(await check("alertmanager", url=site.url, test=cel("size(results.alerts) < 3")))
    each = cel("results.alerts.map(a, {'name': a.name}).toJSON()")
    assert len(passed(await check("alertmanager", url=site.url, transform=each)).generated) == 2


async def test_alertmanager_gets_filters_and_credentials(check, site):
    """The real server is asked in tests/e2e/test_canary.py."""
    labels = {"alertname": "Down", "namespace": "n", "pod": "p", "container": "c", "job": "c"}
    alerts = [{"labels": labels, "annotations": {"summary": "s"}, "fingerprint": "f"}]
    asked = []

    def answer(request):
        asked.extend(request.query.getall("filter"))
        login = aiohttp.BasicAuth.decode(request.headers["Authorization"])
        return web.json_response(alerts, status=200 if login.password == "right" else 401)

    site.routes["/api/v2/alerts"] = answer
    fields = {"url": site.url, "username": literal("u"), "alerts": ["D.*"], "ignore": ["a,b"]}
    fields |= {"filters": {"pod": r"p\d?"}, "exclude_filters": {"namespace": "x"}}
    result = failed(await check("alertmanager", **fields, password=literal("right")), "Down/n/p")
    assert asked == ['alertname=~"D.*"', 'alertname!~"a,b"', r'pod=~"p\\d?"', 'namespace!="x"']
    [alert] = result.detail["alerts"]
    assert (alert["name"], alert["message"]) == ("Down/n/p", "s")
    failed(await check("alertmanager", **fields, password=literal("wrong")), "401")
