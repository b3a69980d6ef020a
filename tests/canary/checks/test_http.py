import asyncio
import gzip
import socket
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network

import pytest
import trustme
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from localkube.processes import free_port
from tests.canary.bench import cel, failed, invalid, literal, passed
from tests.canary.sites import never, redirect, scripted, serving

pytestmark = pytest.mark.asyncio(loop_scope="session")

CA = trustme.CA()
TRUSTED = {"ca": literal(CA.cert_pem.bytes().decode())}
LOGIN = {"username": literal("ann"), "password": literal("p@ss/w#rd")}


def certificate(days, name="127.0.0.1", authority=CA):
    return authority.issue_cert(name, not_after=datetime.now(UTC) + timedelta(days=days, hours=1))


async def test_a_visit_is_one_plain_request(check, site):
    result = passed(await check("http", url=f"{site.url}/a%2Fb?q=%2B+x"))
    [seen] = site.seen
    assert (seen.method, seen.path) == ("GET", "/a%2Fb?q=%2B+x")
    assert seen.headers["User-Agent"].startswith("canary-checker/")
    assert seen.headers["Accept"] == "*/*"
    assert result.duration > 0


async def test_a_test_cannot_lift_a_wrong_code(check, site):
    site.routes["/"] = 404
    fields = {"url": site.url, "test": cel("code == 404")}
    failed(await check("http", **fields), "expected 404 to be 200..299")
    passed(await check("http", **fields, responseCodes=[404]))
    failed(await check("http", **fields, responseCodes=[200, 201]), "to be in [200 201]")


async def test_method_headers_and_body(check, site):
    headers = [{"name": "Host", "value": "shop"}, {"name": "X-Raw", "value": "$(who)"}]
    fields = {"url": site.url, "method": "put", "headers": headers, "body": "hi $(who)"}
    env = [{"name": "who", "value": "{{ me }}"}]
    passed(await check("http", **fields, env=env))
    passed(await check("http", **fields, env=env, templateBody=True))
    assert [seen.body for seen in site.seen] == ["hi $(who)", "hi {{ me }}"]
    last = site.seen[-1]
    assert (last.method, last.headers["Host"], last.headers["X-Raw"]) == ("PUT", "shop", "$(who)")
    assert "Content-Type" not in last.headers


async def test_content_and_json(check, site):
    site.routes["/"] = {"state": "ok", "n": [1, 2]}
    site.routes["/bad"] = lambda _: web.Response(text="{", content_type="application/json")
    site.routes["/latin"] = lambda _: web.Response(text="café", charset="latin-1")
    test = cel("json.n[1] == 2 && headers['Content-Type'].startsWith('application/json')")
    passed(await check("http", url=site.url, responseContent='"ok"', test=test))
    passed(await check("http", url=f"{site.url}/latin", responseContent="café"))
    failed(await check("http", url=site.url, responseContent="down"), "does not contain 'down'")
    passed(await check("http", url=site.url, responseJSONContent={"path": "$.n[0]", "value": "1"}))
    wrong = {"path": "$.state", "value": "up"}
    failed(await check("http", url=site.url, responseJSONContent=wrong), "it is 'ok'")
    failed(await check("http", url=f"{site.url}/bad"), "not JSON")
    passed(await check("http", url=f"{site.url}/bad", test=cel("content == '{'")))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "url is missing"),
        ({"url": "localhost/x"}, "must start with http"),
        ({"url": "http://localhost:port/"}, "malformed"),
        ({"url": "http://localhost/" + "é" * 9000}, "malformed"),
        ({"url": "$(nosuch)"}, "nosuch"),
        (
            {"url": "$(a)", "env": [{"name": "a", "valueFrom": {"secretKeyRef": {"name": "s"}}}]},
            "cluster",
        ),
        ({"connection": "connection://elsewhere/db"}, "must be a Secret in default"),
    ],
)
async def test_bad_configuration_is_invalid(check, fields, cause):
    invalid(await check("http", **fields), cause)


async def test_without_redirects_the_test_sees_location(check, site):
    site.routes["/"] = redirect("/new", 301)
    test = cel("headers['Location'] == '/new'")
    passed(await check("http", url=site.url, maxRedirects=0, responseCodes=[301], test=test))
    assert site.hits("/new") == 0


async def test_redirects_end(check, site):
    site.routes["/"] = redirect("/")
    site.routes["/file"] = redirect("file:///nothing")
    failed(await check("http", url=site.url, maxRedirects=3), "stopped after 3 redirects")
    assert site.hits("/") == 4
    failed(await check("http", url=f"{site.url}/file"), "not an HTTP URL")


@pytest.mark.parametrize(("status", "method", "body"), [(302, "GET", ""), (307, "POST", "b")])
async def test_a_redirect_treats_the_method_as_a_browser_does(check, site, status, method, body):
    site.routes["/"] = redirect("/new", status)
    passed(await check("http", url=site.url, method="POST", body="b", **LOGIN))
    assert (site.seen[1].method, site.seen[1].body) == (method, body)
    assert "Authorization" in site.seen[1].headers


async def test_another_host_is_itself_and_gets_no_credentials(check, site):
    client = CA.issue_cert("client")
    tls = TRUSTED | {"cert": literal(client.cert_chain_pems[0].bytes().decode())}
    tls["key"] = literal(client.private_key_pem.bytes().decode())
    headers = [{"name": name, "value": "a"} for name in ("Host", "X-Api-Key", "Cookie")]
    async with serving(certificate(90, "localhost"), name="localhost", clients=CA) as b:
        site.routes["/"] = redirect(b.url, **{"Set-Cookie": "of=a"})
        passed(await check("http", url=site.url, headers=headers, tlsConfig=tls, **LOGIN))
        [seen] = b.seen
        assert (seen.headers["Host"], b.server_names) == (f"localhost:{b.port}", ["localhost"])
        assert not {"Authorization", "X-Api-Key", "Cookie"} & set(seen.headers)
        assert not seen.certificate

        passed(await check("http", url=b.url, tlsConfig=tls))
        assert b.seen[-1].certificate
    async with serving(certificate(90, "127.0.0.1"), name="localhost") as posing:
        site.routes["/"] = redirect(posing.url)
        failed(await check("http", url=site.url, tlsConfig=TRUSTED), "not valid for 'localhost'")


async def test_a_secret_body_is_not_sent_on_to_another_host(check, site):
    async with serving() as other:
        site.routes["/"] = redirect(other.url, 307)
        fields = {"method": "POST", "body": "$(password)", "templateBody": True, **LOGIN}
        failed(await check("http", url=site.url, **fields), "refusing to send a secret")
        assert not other.seen


async def test_cookies_and_connections_last_for_one_run(check, site):
    site.routes["/"] = redirect("/home", **{"Set-Cookie": "session=1"})
    for _ in range(2):
        passed(await check("http", url=site.url))
    assert [seen.headers.get("Cookie") for seen in site.seen] == [None, "session=1"] * 2
    assert len({seen.peer for seen in site.seen}) == 2


async def test_a_certificate_near_its_end(check):
    async with serving(certificate(5)) as soon, serving(certificate(90)) as late:
        fields = {"tlsConfig": TRUSTED, "display": cel("sslAge > Duration('7d')")}
        result = await check("http", url=soon.url, maxSSLExpiry=7, **fields)
        failed(result, f"127.0.0.1:{soon.port} has 5.0 days left")
        assert result.message == "false"
        [gauge] = [s for s in result.samples if s.name == "canary_check_http_ssl_expiry"]
        assert gauge.value == pytest.approx(5, abs=0.1)

        assert passed(await check("http", url=late.url, maxSSLExpiry=7, **fields)).message == "true"
        soon.routes["/"] = redirect(late.url)
        failed(await check("http", url=soon.url, maxSSLExpiry=7, **fields), f":{soon.port} has")


async def test_plain_http_cannot_meet_an_expiry(check, site):
    failed(await check("http", url=site.url, maxSSLExpiry=7), "without TLS")


async def test_a_cross_signature_that_the_chain_does_not_need_trips_nothing(check):
    old, root = trustme.CA(), x509.load_pem_x509_certificate(CA.cert_pem.bytes())
    now = datetime.now(UTC)
    issuer = x509.load_pem_x509_certificate(old.cert_pem.bytes()).subject
    cross = (
        x509.CertificateBuilder(issuer, root.subject, root.public_key(), 1, now, now + timedelta(1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(
            serialization.load_pem_private_key(old.private_key_pem.bytes(), None), hashes.SHA256()
        )
    )
    leaf = certificate(90)
    chain = [cross.public_bytes(serialization.Encoding.PEM)]
    served = trustme.LeafCert(leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes(), chain)
    async with serving(served) as site:
        result = passed(await check("http", url=site.url, tlsConfig=TRUSTED, maxSSLExpiry=30))
    assert result.data["sslAge"].days == 90


async def test_certificates_are_verified(check):
    async with serving(certificate(90)) as site:
        failed(await check("http", url=site.url), "the certificate is not trusted")
        assert not site.seen
        passed(await check("http", url=site.url, tlsConfig=TRUSTED))
        skip = {"insecureSkipVerify": True}
        passed(await check("http", url=site.url, tlsConfig=skip, maxSSLExpiry=7))
        passed(await check.under(verify_by_default=False)("http", url=site.url))
        invalid(await check("http", url=site.url, tlsConfig={"ca": literal("x")}), "no PEM")


async def test_a_crawl_finds_broken_links_and_stays_on_the_site(check, site):
    async with serving(name="localhost") as other:
        links = ["/a#top", "a", "/gone", "/private/x", "/away", other.url, "mailto:x"]
        site.routes["/"] = "".join(f'<a href="{link}">' for link in links)
        site.routes |= {"/a": '<a href="/"><a href="/deep">', "/gone": 404}
        site.routes["/away"] = redirect(other.url)
        crawl = {"delay": "0s", "randomDelay": "0s", "disallowedURLFilters": ["/private/"]}
        display = cel("string(visited) + missing.join()")
        result = await check("http", url=site.url + "/", crawl=crawl, display=display)
        assert not other.seen
    failed(result, "/gone (404)")
    assert result.message == f"5{site.url}/gone"
    assert sorted(seen.path for seen in site.seen) == ["/", "/a", "/away", "/deep", "/gone"]
    passed(await check("http", url=site.url, crawl={"depth": 1}))
    invalid(await check("http", url=site.url, crawl={"filters": ["x"]}), "allowedURLFilters")


async def test_a_refused_connection_is_reported_alone(check):
    port = free_port()
    scripts = {"test": cel("code == 200"), "display": cel("string(code)")}
    metrics = [{"name": "n", "type": "gauge", "value": "code"}]
    result = await check("http", url=f"http://127.0.0.1:{port}/?key=1", metrics=metrics, **scripts)
    assert result.error == f"127.0.0.1:{port}: connection refused"
    assert not result.invalid


async def test_slow_and_oversized_replies_fail_with_the_limit(check, site):
    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(0.01)

    packed = gzip.compress(bytes(50 << 20))
    site.routes |= {"/never": never, "/drip": drip}
    site.routes["/bomb"] = lambda _: web.Response(body=packed, headers={"Content-Encoding": "gzip"})
    for path in ("never", "drip"):
        result = await check("http", url=f"{site.url}/{path}", thresholdMillis=100)
        failed(result, "timed out after 100ms")
    failed(await check("http", url=f"{site.url}/bomb"), "limit of 10 MiB")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"", "closed the connection"),
        (b"SSH-2.0-x\r\n", "not valid HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc", "cut short"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n", "cut short"),
        (b"HTTP/1.1 200 OK\r\nContent-", "cut short"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nabc", "not valid gzip"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * (1 << 20), "headers are larger than 256 KiB"),
        (b"HTTP/1.0 200 OK\r\n\r\n" + bytes(11 << 20), "limit of 10 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_broken_server_is_asked_once(check, reply, cause):
    async with scripted([reply]) as site:
        failed(await check("http", url=site.url), cause)
    assert len(site.seen) == 1


@pytest.mark.parametrize(
    ("method", "reply", "content"),
    [
        ("GET", b"HTTP/1.0 200 OK\n\nuntil the end", "until the end"),
        ("GET", b"HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.1 200\r\n\r\nlate", "late"),
        ("GET", b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok and more", "ok"),
        (
            "GET",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nT: 1\r\n\r\n",
            "a",
        ),
        ("GET", b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(b"z"), "z"),
        ("GET", b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", ""),
        ("GET", b"HTTP/1.1 204 None\r\n\r\n", ""),
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_every_way_of_ending_a_reply(check, method, reply, content):
    async with scripted([reply]) as site:
        result = await check("http", url=site.url, method=method, responseCodes=[101, 200, 204])
    assert passed(result).data["content"] == content
    assert "Link" not in result.data["headers"]


async def test_a_kept_connection_that_the_server_closes_is_no_failure(check):
    moved = b"HTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n"
    async with scripted([moved, b""], [b"HTTP/1.1 204 None\r\n\r\n"]) as site:
        passed(await check("http", url=site.url))


async def test_no_value_can_add_a_header(check, site):
    headers = [{"name": "A", "value": "a\r\nB: b"}]
    invalid(await check("http", url=site.url, headers=headers), "HTTP forbids")
    invalid(await check("http", url=site.url, method="GET /x"), "HTTP forbids")
    assert not site.seen


async def test_a_tls_handshake_that_never_ends(check):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url, tls = f"https://127.0.0.1:{mute.getsockname()[1]}", {"handshakeTimeout": "50ms"}
        failed(await check("http", url=url, tlsConfig=tls), "handshake")


async def test_a_denied_network_is_not_reached_even_by_a_redirect(check, site):
    guarded = check.under(denied_networks=(ip_network("127.0.0.2/32"),))
    async with serving(host="127.0.0.2") as denied:
        site.routes["/"] = redirect(denied.url)
        for url in (denied.url, site.url, f"http://[::ffff:127.0.0.2]:{denied.port}"):
            invalid(await guarded("http", url=url), "--deny-targets")
        invalid(await guarded("tcp", endpoint=f"127.0.0.2:{denied.port}"), "--deny-targets")
        assert not denied.seen
