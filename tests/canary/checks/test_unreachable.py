"""What each check of a store does without a server that works."""

import asyncio
from ipaddress import ip_network

import pytest

from localkube.processes import free_port
from tests import harness
from tests.canary.bench import failed, invalid, literal
from tests.canary.servers import KEYS, LOGIN, PASSWORD, held, silent

pytestmark = pytest.mark.asyncio(loop_scope="session")


def checks(port):
    place, login = f"127.0.0.1:{port}", "$(username):$(password)"
    account = {"endpoint": f"http://{place}", **KEYS}
    google, brief = {"endpoint": f"http://{place}"}, {"wait": "100ms"}
    rabbit = {"host": "127.0.0.1", "port": port, "password": PASSWORD, "queue": "q"}
    azure = {"organization": f"http://{place}", "project": "p"}
    found = [
        ("azureDevops", azure | {"personalAccessToken": literal(PASSWORD)}),
        ("databaseBackup", {"gcp": {"project": "p", "instance": "i", "gcpConnection": google}}),
        ("dynatrace", {"host": place, "scheme": "http", "apiKey": literal(PASSWORD)}),
        ("folder", {"path": "gcs://b", "gcpConnection": google}),
        ("pubsub", brief | {"pubsub": google | {"project_id": "p", "subscription": "s"}}),
        ("pubsub", brief | {"sqs": account | {"queue": "arn:aws:sqs:us-east-1:1:q"}}),
        ("pubsub", brief | {"kafka": {"brokers": [place], "group": "g", "topic": "t"}}),
        ("pubsub", brief | {"nats": {"url": place, "subject": "s"}}),
        ("pubsub", brief | {"rabbitmq": rabbit}),
        ("postgres", {"url": f"postgres://{login}@{place}/d", **LOGIN}),
        ("mysql", {"url": f"{login}@tcp({place})/d", **LOGIN}),
        (
            "mssql",
            {"url": f"server=127.0.0.1;port={port};user id=sa;password=$(password)", **LOGIN},
        ),
        ("redis", {"addr": place}),
        ("redis", {"url": f"rediss://{place}"}),
        ("mongodb", {"url": f"mongodb://{login}@{place}", **LOGIN}),
        ("ldap", {"url": f"ldap://{place}", **LOGIN}),
        ("opensearch", {"url": f"http://{place}"}),
        ("elasticsearch", {"url": f"http://{place}"}),
        ("s3", {"bucketName": "b", "objectPath": "o", **account}),
        ("cloudwatch", account),
        ("awsConfig", {"query": "SELECT a", **account}),
        ("awsConfigRule", account),
        ("folder", {"path": "s3://b", "awsConnection": account}),
        ("folder", {"path": "/", "sftpConnection": {"host": place, **LOGIN}}),
        ("folder", {"path": f"smb://{place}/s", "smbConnection": LOGIN}),
    ]
    return [(type, fields | {"timeout": 1}) for type, fields in found]


async def run_all(check, cases):
    results = await asyncio.gather(*(check(type, **fields) for type, fields in cases))
    assert PASSWORD not in repr(results)
    return results


def restic(port):
    repository = f"rest:http://127.0.0.1:{port}/"
    return "restic", {"repository": repository, "password": literal("p"), "maxAge": "1h"}


async def test_a_server_that_is_down_or_stalls_fails_its_check_and_leaves_nothing(check):
    port = free_port()
    patient = [(t, f | {"timeout": 2 if t == "mongodb" else 120}) for t, f in checks(port)]
    for result in await run_all(check, [*patient, restic(port)]):
        failed(result, "127.0.0.1")
        assert "refused" in result.error or "Connect call failed" in result.error
    before = held()
    async with silent() as port:
        for result in await run_all(check, checks(port)):
            failed(result, "timed out after")

    async def released():
        return all(now <= then for now, then in zip(held(), before, strict=True))

    await harness.until(released)


async def test_a_denied_network_is_refused(check):
    guarded, port = check.under(denied_networks=(ip_network("127.0.0.0/8"),)), free_port()
    for result in await run_all(guarded, [*checks(port), restic(port)]):
        invalid(result, "--deny-targets")


@pytest.mark.parametrize(
    ("type", "fields", "cause"),
    [
        ("junit", {"spec": {"containers": [{}]}, "testResults": "/r/"}, "--allow-junit"),
        ("junit", {"spec": {"containers": [{}]}, "testResults": "r"}, "absolute"),
        ("restic", restic(1)[1] | {"repository": "/r"}, "--allow-local-files"),
        ("restic", restic(1)[1] | {"repository": "rclone:r"}, "s3: or rest:"),
        ("mongodb", {"url": "mongodb://127.0.0.1:1/?tlsCAFile=ca"}, "--allow-local-files"),
        ("cloudwatch", {"endpoint": "http://127.0.0.1:1"}, "--allow-ambient-credentials"),
        ("ldap", {"url": "ldap://127.0.0.1:1", "username": literal("u")}, "needs a password"),
        ("ldap", {"url": "ldap://127.0.0.1:1", "userSearch": "(cn="}, "not a filter"),
        ("opensearch", {"url": "http://127.0.0.1:1", "query": "{"}, "not JSON"),
        ("postgres", {}, "url is missing"),
        ("mssql", {"url": "server=127.0.0.1;port=1;encrypt=maybe"}, "encrypt must be"),
        ("folder", {"path": "gcs://b"}, "--allow-ambient-credentials"),
        ("jmeter", {"jmx": literal("<plan/>")}, "--allow-exec"),
        ("pubsub", {"memory": {"queue": "q"}}, "nothing publishes"),
        ("pubsub", {}, "give one of"),
        ("kubernetes", {"kind": "Pod", "eks": {"cluster": "c"}}, "give a kubeconfig"),
    ],
)
async def test_a_check_that_cannot_work_is_invalid(check, type, fields, cause):
    invalid(await check.under(allowed=frozenset())(type, **fields), cause)
