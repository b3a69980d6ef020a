"""Where a password may go. tests/e2e/test_stores_trust.py asks the real databases."""

import asyncio
from contextlib import asynccontextmanager, closing

import pytest

from probing.clients import passwords
from tests.canary import servers
from tests.canary.bench import invalid, literal
from tests.harness import until

pytestmark = pytest.mark.asyncio(loop_scope="session")

SECRET = "s3cret-word"
LOGIN = {"username": literal("u"), "password": literal(SECRET)}


@asynccontextmanager
async def listener(tls=None, greeting=b""):
    """Yields its port, and what each client has said first."""
    heard = []

    async def listen(reader, writer):
        with closing(writer):
            writer.write(greeting)
            heard.append(await reader.read(65536))

    async with await asyncio.start_server(listen, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1], heard


def rabbitmq(port, **fields):
    source = {"host": "localhost", "port": port, "queue": "q", "username": "u", "password": SECRET}
    return {"rabbitmq": source | fields}


def mongodb(port, options=""):
    return LOGIN | {
        "url": f"mongodb://127.0.0.1:{port}/?authMechanism=PLAIN{options}",
        "timeout": 1,
    }


def grpc(port):
    metadata = [{"name": "authorization", "value": SECRET}]
    return {"endpoint": f"127.0.0.1:{port}", "metadata": metadata}


def proxied(proxy):
    return {"url": "http://127.0.0.1:1/", "proxy": proxy}


def nats(url):
    return {"nats": {"url": url, "subject": "s"}, "wait": "1ms", "timeout": 1}


def cases(port):
    """A type, fields that leave the way open, the advice, and fields that follow it."""
    place = f"127.0.0.1:{port}"
    return [
        ("redis", LOGIN | {"url": place}, "redis://", LOGIN | {"url": f"redis://{place}"}),
        ("alertmanager", LOGIN | {"url": place}, "http://", LOGIN | {"url": f"http://{place}"}),
        ("http", proxied(f"u:{SECRET}@{place}"), "http://", proxied(f"http://u:{SECRET}@{place}")),
        ("grpc", grpc(port), "tls: false", grpc(port) | {"tls": False}),
        ("mongodb", mongodb(port), "tls=false", mongodb(port, "&tls=false")),
        ("pubsub", rabbitmq(port), "insecurePlaintext", rabbitmq(port, insecurePlaintext=True)),
    ]


@pytest.mark.parametrize("number", range(len(cases(0))), ids=[case[0] for case in cases(0)])
async def test_a_password_goes_without_tls_only_if_the_spec_says_so(check, remote, number):
    async with listener() as (port, heard):
        type, unsaid, advice, said = cases(port)[number]
        assert advice in invalid(await check(type, **unsaid), "it got no password").error
        assert not any(heard)
        assert not (await check(type, **said)).invalid
        assert any(heard)


async def test_nats_needs_a_scheme_for_a_login(check, remote):
    async with listener() as (port, heard):
        invalid(await check("pubsub", **nats(f"u:{SECRET}@127.0.0.1:{port}")), "nats://")
        assert not heard
        assert not (await check("pubsub", **nats(f"nats://u:{SECRET}@127.0.0.1:{port}"))).invalid


async def test_nats_with_tls_gives_no_password_to_a_server_that_has_none(check):
    async with listener(greeting=b'INFO {"auth_required": true}\r\n') as (port, heard):
        result = await check("pubsub", **nats(f"tls://u:{SECRET}@127.0.0.1:{port}"))
        await until(lambda: heard)
    assert not result.passed
    assert not any(heard)


async def test_rabbitmq_verifies_its_server(check, remote):
    async with listener(servers.tls_context()) as (port, heard):
        assert "not trusted" in (await check("pubsub", **rabbitmq(port, tlsConfig={}))).error
        assert not any(heard)
        await check("pubsub", **rabbitmq(port, tlsConfig={"ca": literal(servers.CA)}))
        assert heard[-1].startswith(b"AMQP")


async def test_a_dialogue_says_a_secret_without_tls_only_if_it_is_told_to(check, remote):
    async with listener() as (port, heard):

        async def say(text, **fields):
            dialogue = [{"send": text, "expect": "^"}]
            talk = {"name": "it", "endpoint": f"127.0.0.1:{port}", "dialogue": dialogue, **fields}
            login = {"name": "login", "url": "http://127.0.0.1:1", **LOGIN}
            return (await check.run(http=[login], tcp=[talk]))[-1]

        invalid(await say(f"PASS {SECRET}"), "tls: false")
        await say("NOOP")
        await say(f"PASS {SECRET}", tls=False)
        assert list(filter(None, heard)) == [b"NOOP", f"PASS {SECRET}".encode()]


async def test_only_this_machine_is_not_remote():
    hosts = ["127.0.0.1", "::1", "localhost", "db.localhost", "192.0.2.1", "db", ""]
    assert [host for host in hosts if not passwords.is_remote(host)] == hosts[:3]
