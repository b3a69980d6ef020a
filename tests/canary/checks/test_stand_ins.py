"""Stand-ins where no real server can be had: AWS Config, and the login of SQL Server."""

import asyncio
import contextlib
import ssl
import struct
from ipaddress import ip_network

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from probing.clients import network
from tests.canary import servers
from tests.canary.bench import cel, failed, invalid, passed
from tests.canary.servers import KEYS, LOGIN, PASSWORD

pytestmark = pytest.mark.asyncio(loop_scope="session")


@contextlib.asynccontextmanager
async def answering(handler):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    async with TestServer(app, host="127.0.0.1") as server:
        yield {"endpoint": str(server.make_url("")), **KEYS}


def evaluation(id):
    subject = {"EvaluationResultQualifier": {"ResourceId": id, "ResourceType": "Bucket"}}
    return {"EvaluationResultIdentifier": subject, "ResultRecordedTime": 1767225600}


def compliance(name, type):
    return {"ConfigRuleName": name, "Compliance": {"ComplianceType": type}}


PAGES = {
    "DescribeComplianceByConfigRule": (
        "ComplianceByConfigRules",
        [compliance("tags", "COMPLIANT"), compliance("public", "NON_COMPLIANT")],
    ),
    "DescribeConfigRules": ("ConfigRules", [{"Description": "No public buckets"}]),
    "GetComplianceDetailsByConfigRule": ("EvaluationResults", [evaluation("a"), evaluation("b")]),
    "SelectAggregateResourceConfig": ("Results", ['{"id": 1}', '{"id": 2}']),
}


async def config(request):
    key, items = PAGES[request.headers["X-Amz-Target"].partition(".")[2]]
    page = int((await request.json()).get("NextToken", 0))
    more = {"NextToken": str(page + 1)} if page + 1 < len(items) else {}
    return web.json_response({key: [items[page]], **more})


async def test_aws_config_is_read_to_its_last_page(check):
    async with answering(config) as account:
        failed(await check("awsConfigRule", **account), "not compliant: public")
        passed(await check("awsConfigRule", **account, ignoreRules=["public"]))
        test = cel(
            "results.rules[1].description == 'No public buckets' && results.rules[1].resources"
            ".map(r, r.id + string(timestamp(r.recorded).getFullYear())) == ['a2026', 'b2026']"
        )
        passed(await check("awsConfigRule", **account, test=test))
        test = cel("results.map(r, r.id) == [1, 2]")
        passed(await check("awsConfig", **account, query="q", aggregatorName="all", test=test))


@pytest.mark.parametrize("text", ["", "Welcome", "<html><p>Welcome</p></html>"])
async def test_some_other_web_server_does_not_pass_for_aws(check, text):
    async def page(request):
        return web.Response(text=text)

    async with answering(page) as account:
        failed(await check("awsConfigRule", **account), "not as AWS does")
        failed(await check("cloudwatch", **account), "not as AWS does")
        failed(await check("folder", path="s3://b", awsConnection=account), "not as AWS does")


@pytest.mark.parametrize(("refusals", "passes"), [(2, True), (3, False)])
async def test_a_busy_store_that_knows_no_newer_checksums(check, refusals, passes):
    stored, slow_downs = [b""], iter(range(refusals))

    async def store(request):
        if any("checksum" in name.lower() or "trailer" in name.lower() for name in request.headers):
            return web.Response(status=400, text="<Error><Code>NotImplemented</Code></Error>")
        if request.method == "PUT" and next(slow_downs, None) is not None:
            return web.Response(status=503, text="<Error><Code>SlowDown</Code></Error>")
        if request.method == "PUT":
            stored.append(await request.read())
            return web.Response()
        listing = b"<ListBucketResult><KeyCount>0</KeyCount></ListBucketResult>"
        return web.Response(body=listing if request.query else stored[-1])

    async with answering(store) as account:
        result = await check("s3", **account, bucketName="b", objectPath="probe")
    passed(result) if passes else failed(result, "PutObject: SlowDown")


async def test_a_bucket_is_part_of_the_host_unless_the_path_style_is_asked_for(check, monkeypatch):
    async def loopback(host, policy, family=None, port=0):
        return ["127.0.0.1"]

    async def echo(request):
        text = f"<Error><Message>{request.url.host} {request.path}.</Message></Error>"
        return web.Response(status=403, text=text)

    monkeypatch.setattr(network, "addresses", loopback)
    async with answering(echo) as account:
        account |= {"endpoint": account["endpoint"].replace("127.0.0.1", "s3.test")}
        fields = account | {"bucketName": "shop", "objectPath": "o"}
        failed(await check("s3", **fields), ": shop.s3.test /.")
        failed(await check("s3", **fields, usePathStyle=True), ": s3.test /shop.")


def packet(type, body):
    return struct.pack(">BBHHBB", type, 1, len(body) + 8, 0, 1, 0) + body


def token(type, body):
    return struct.pack("<BH", type, len(body)) + body


def refusal():
    text = "Login failed".encode("utf-16-le")
    error = struct.pack("<lBBH", 18456, 1, 14, len(text) // 2) + text + bytes(6)
    return token(0xAA, error) + struct.pack("<BHHQ", 0xFD, 2, 0, 0)


def redirect(host, port):
    accepted = token(0xAD, b"\x01\x74\x00\x00\x04" + bytes(5))
    route = struct.pack("<BHH", 0, port, len(host)) + host.encode("utf-16-le")
    moved = token(0xE3, struct.pack("<BH", 20, len(route)) + route + bytes(2))
    return accepted + moved + struct.pack("<BHHQ", 0xFD, 0, 0, 0)


@contextlib.asynccontextmanager
async def sql_server(answer, logins, host="127.0.0.1"):
    async def serve(reader, writer):
        await answer_login(reader, writer, answer, logins)

    async with await asyncio.start_server(serve, host, 0) as server:
        yield server.sockets[0].getsockname()[1]


async def answer_login(reader, writer, answer, logins):
    """The start of TDS: a prelogin, TLS inside its packets, and the answer to the login."""

    async def receive():
        return await reader.readexactly(int.from_bytes((await reader.readexactly(8))[2:4]) - 8)

    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = servers.tls_context().wrap_bio(incoming, outgoing, server_side=True)
    with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
        await receive()
        writer.write(packet(4, b"\x01\x00\x06\x00\x01\xff\x01"))
        while not tls.version():
            incoming.write(await receive())
            with contextlib.suppress(ssl.SSLWantReadError):
                tls.do_handshake()
            writer.write(packet(18, outgoing.read()))
        header = await reader.readexactly(5)
        incoming.write(header + await reader.readexactly(int.from_bytes(header[3:])))
        logins.append(tls.read(65536))
        tls.write(packet(4, answer))
        writer.write(outgoing.read())


async def test_mssql_verifies_as_told_and_reports_a_refused_login(check, tmp_path):
    logins, ca = [], tmp_path / "ca"
    ca.write_text(servers.CA)
    async with sql_server(refusal(), logins) as port:
        login = f"port={port};user id=sa;password=$(password)"
        for options, cause in [
            ("server=localhost", "the password was not sent"),
            ("server=localhost;encrypt=true", "the password was not sent"),
            (f"server=127.0.0.1;encrypt=true;certificate={ca}", "does not match"),
            (f"server=localhost;encrypt=true;certificate={ca}", "Login failed"),
            ("server=127.0.0.1;encrypt=true;TrustServerCertificate=true", "Login failed"),
        ]:
            failed(await check("mssql", url=f"{login};{options}", **LOGIN), cause)
    scrambled = bytes((b << 4 & 0xFF | b >> 4) ^ 0xA5 for b in PASSWORD.encode("utf-16-le"))
    assert [scrambled in login for login in logins] == [True, True]


async def test_mssql_follows_a_redirect_only_where_the_policy_admits(check):
    there, rest = [], "user id=sa;password=$(password);encrypt=true;TrustServerCertificate=true"
    async with (
        sql_server(refusal(), there, "127.0.0.2") as second,
        sql_server(redirect("127.0.0.2", second), []) as first,
    ):
        fields = LOGIN | {"url": f"server=127.0.0.1;port={first};{rest}"}
        wary = check.under(denied_networks=(ip_network("127.0.0.2"),))
        invalid(await wary("mssql", **fields), "127.0.0.2 is refused: --deny-targets")
        assert not there
        failed(await check("mssql", **fields), "Login failed")
        assert len(there) == 1


async def test_mssql_gives_no_password_to_a_remote_server_without_tls(check, remote):
    heard = []

    async def without_tls(reader, writer):
        await reader.read(65536)
        writer.write(packet(4, b"\x01\x00\x06\x00\x01\xff\x02"))
        heard.append(await reader.read(65536))
        writer.close()

    async with await asyncio.start_server(without_tls, "127.0.0.1", 0) as server:
        url = f"server=127.0.0.1;port={server.sockets[0].getsockname()[1]};user id=sa"
        invalid(await check("mssql", url=url, **LOGIN), "encrypt=disable")
        assert not any(heard)
        await check("mssql", url=f"{url};encrypt=disable", **LOGIN)
        assert any(heard)
