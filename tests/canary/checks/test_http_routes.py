"""Proxies, HTTP/2, IP families, and what an http check tells of its connection."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_network
from urllib.parse import quote

import hypercorn.asyncio
import pytest

from tests.canary import servers, sites
from tests.canary.bench import cel, failed, invalid, literal, passed
from tests.canary.servers import AUTHORITY, CA

pytestmark = pytest.mark.asyncio(loop_scope="session")

TRUST = {"tlsConfig": {"ca": literal(CA)}}


async def application(scope, receive, send):
    """Echoes the request's size and version. `/N` pads the reply, and `/hop` redirects."""
    if scope["type"] != "http":
        return
    size, more, path = 0, True, scope["path"][1:]
    while more:
        part = await receive()
        size, more = size + len(part.get("body", b"")), part.get("more_body")
    said = {"size": size, "version": scope["http_version"], "port": scope["client"][1]}
    headers = [(b"content-type", b"application/json"), (b"location", b"/")]
    await send(
        {"type": "http.response.start", "status": 200 + 107 * (path == "hop"), "headers": headers}
    )
    padding = b" " * int(path) if path.isdecimal() else b""
    await send({"type": "http.response.body", "body": json.dumps(said).encode() + padding})


@asynccontextmanager
async def hypercorn_server(certificate=None, **settings):
    listener, stop = socket.create_server(("127.0.0.1", 0)), asyncio.Event()
    port = listener.getsockname()[1]
    settings |= {"bind": f"fd://{listener.detach()}", "graceful_timeout": 0.1, "errorlog": None}
    settings |= {"certfile": str(certificate), "keyfile": str(certificate)} if certificate else {}
    config = hypercorn.Config.from_mapping(settings)
    task = asyncio.create_task(
        hypercorn.asyncio.serve(application, config, shutdown_trigger=stop.wait)
    )
    try:
        yield f"{'https' if certificate else 'http'}://localhost:{port}"
    finally:
        stop.set()
        await task


async def test_http2_is_negotiated_or_required(check, tmp_path):
    async with hypercorn_server(servers.certificate(tmp_path)) as url:
        large = {"method": "POST", "body": "x" * 300_000}
        found = passed(await check("http", url=f"{url}/hop", **large, **TRUST)).data
        assert (found["protocol"], found["json"]["size"]) == ("HTTP/2", 300_000)
        assert found["headers"]["Content-Type"] == "application/json"
        old = passed(await check("http", url=url, httpVersion="HTTP/1.1", **TRUST)).data
        assert (old["protocol"], old["json"]["version"]) == ("HTTP/1.1", "1.1")
        assert len(passed(await check("http", url=f"{url}/3000000", **TRUST)).data["content"]) > 3e6
        failed(await check("http", url=f"{url}/3000000", maxResponseSize="1MB", **TRUST), "larger")
        passed(await check("http", url=url, method="HEAD", **TRUST))
    async with hypercorn_server() as url:
        assert (
            passed(await check("http", url=url, httpVersion="HTTP/2")).data["json"]["version"]
            == "2"
        )
    async with sites.serving(AUTHORITY.issue_cert("localhost"), name="localhost") as old:
        failed(await check("http", url=old.url, httpVersion="HTTP/2", **TRUST), "to be HTTP/2")
    async with sites.serving() as old:
        failed(await check("http", url=old.url, httpVersion="HTTP/2"), "HTTP/2")


async def test_a_server_may_say_goodbye_before_it_answers(check):
    def frame(kind, flags, stream, payload=b""):
        return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload

    goodbye = frame(4, 0, 0) + frame(7, 0, 0, (1).to_bytes(4) + bytes(4))
    head = frame(1, 4, 1, b"\x88")  # the status 200
    async with sites.scripted([goodbye + head + frame(0, 1, 1, b"up")], [goodbye + head]) as site:
        passed(await check("http", url=site.url, httpVersion="HTTP/2", responseContent="up"))
        failed(await check("http", url=site.url, httpVersion="HTTP/2"), "127.0.0.1")


async def test_the_connection_and_its_times_are_variables(check):
    async def slow(_):
        await asyncio.sleep(0.05)
        return sites.web.Response()

    certificate = AUTHORITY.issue_cert("localhost", "shop.test", "127.0.0.1", common_name="Shop")
    async with sites.serving(certificate, name="localhost") as site:
        site.routes |= {"/": sites.redirect("/slow"), "/slow": slow, "/never": sites.never}
        test = cel("'shop.test' in certificate.names && tlsVersion == 'TLS 1.3'")
        result = passed(await check("http", url=site.url, ipFamily="IPv4", test=test, **TRUST))
        times, described = result.data["timings"], result.data["certificate"]
        assert list(times) == ["dns", "connect", "tls", "firstByte", "transfer"]
        assert all(times.values()) and times["firstByte"] >= 50
        assert sum(times.values()) <= result.duration + 0.01
        assert described["names"] == ["localhost", "shop.test", "127.0.0.1"]
        assert "CN=Shop" in described["subject"] and "trustme" in described["issuer"]
        assert result.data["ip"] == "127.0.0.1"

        named = {"tlsConfig": TRUST["tlsConfig"] | {"serverName": "shop.test"}}
        passed(await check("http", url=site.url, **named))
        passed(await check("tcp", endpoint=f"localhost:{site.port}", tls=True, test=test, **named))
        assert site.server_names[-2:] == ["shop.test"] * 2
        failed(await check("http", url=site.url, ipFamily="IPv6", **TRUST), "localhost")
    async with servers.silent() as port:
        result = await check("http", url=f"https://127.0.0.1:{port}", thresholdMillis=300)
        assert failed(result, "timed out after 300ms").phases


@asynccontextmanager
async def proxy():
    """Speaks SOCKS5 and HTTP, and leads every name to loopback. Gives its port and its requests."""
    asked = []

    async def copy(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    async def relay(reader, writer):
        first = await reader.read(65536)
        if first[0] == 5:
            writer.write(b"\5\0")
            asked.append(request := await reader.read(300))
            port, answer, first = int.from_bytes(request[-2:]), b"\5\0\0\1" + bytes(6), b""
        else:
            asked.append(first.decode())
            port, answer = int(first.split()[1].rpartition(b":")[2].partition(b"/")[0]), b""
            if first.startswith(b"CONNECT"):
                answer, first = b"HTTP/1.1 200 OK\r\n\r\n", b""
        theirs, server = await asyncio.open_connection("127.0.0.1", port)
        writer.write(answer)
        server.write(first)
        await asyncio.gather(copy(reader, server), copy(theirs, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], asked


async def test_proxies(check, site):
    secure = sites.serving(AUTHORITY.issue_cert("localhost"), name="localhost")
    async with proxy() as (port, asked), secure as tls:
        way = f"http://u:{quote('p@ss word')}@127.0.0.1:{port}"
        passed(await check("http", url=f"{site.url}/a?b", proxy=way))
        passed(await check("http", url=tls.url, proxy=way, **TRUST))
        passed(await check("http", url=tls.url, proxy=f"socks5h://127.0.0.1:{port}", **TRUST))
        assert asked[0].startswith(f"GET {site.url}/a?b ")
        assert asked[1].startswith(f"CONNECT localhost:{tls.port} ")
        assert all("Basic dTpwQHNzIHdvcmQ=" in it for it in asked[:2]) and b"localhost" in asked[2]
        assert "Proxy-Authorization" not in tls.seen[0].headers

        asked.clear()
        following = check.under(proxy_variables={"HTTP_PROXY": way, "no_proxy": "localhost"})
        passed(await following("http", url=site.url, proxy="none"))
        passed(await following("http", url=f"http://localhost:{site.port}"))
        assert not asked
        passed(await following("http", url=site.url))
        assert len(asked) == 1

        guarded = check.under(denied_networks=(ip_network("127.0.0.2"),))
        site.routes["/away"] = sites.redirect(denied := f"http://127.0.0.2:{site.port}/")
        for url, by in ((denied, way), (site.url, denied), (f"{site.url}/away", way)):
            invalid(await guarded("http", url=url, proxy=by), "--deny-targets")
        assert len(asked) == 2
    invalid(await check("http", url=site.url, proxy="ftp://127.0.0.1"), "a proxy must be")
