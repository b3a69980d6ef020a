"""Which real servers get a password, and where they may send a check."""

from ipaddress import ip_network

import pytest
from pymongo import AsyncMongoClient

from localkube.processes import free_port
from localkube.programs import fetch
from tests import harness
from tests.canary import servers, sites
from tests.canary.bench import failed, invalid, literal, passed
from tests.canary.conftest import remote
from tests.e2e.test_canary_protocols import check

__all__ = ["check", "remote"]

TRUSTED = {"tlsConfig": {"ca": literal(servers.CA)}}
ANY = {"tlsConfig": {"insecureSkipVerify": True}}
DENIED = (ip_network("127.0.0.2"),)


def at(fields, options=""):
    """Under the name that the certificate has."""
    return fields | {"url": fields["url"].replace("127.0.0.1", "localhost") + options}


async def test_postgres_gets_a_password_only_if_it_is_trusted(check, remote, tmp_path):
    async with servers.postgres(tmp_path) as fields:
        for options in ("", "?sslmode=allow", "?sslmode=require"):
            invalid(await check("postgres", **at(fields, options)), "tlsConfig.ca")
        passed(await check("postgres", **at(fields), **TRUSTED))
        failed(await check("postgres", **fields, **TRUSTED), "not trusted")
        passed(await check("postgres", **at(fields, f"?sslrootcert={tmp_path}/ca.pem")))
        passed(await check("postgres", **fields, **ANY))
        passed(await check("postgres", **at(fields, "?sslmode=disable")))


async def test_postgres_without_tls_gets_a_password_only_on_request(check, remote, tmp_path):
    async with servers.postgres(tmp_path, ssl="off") as fields:
        invalid(await check("postgres", **fields), "sslmode=disable")
        passed(await check("postgres", **at(fields, "?sslmode=disable")))


async def test_mysql_gets_a_password_only_if_it_is_trusted(check, remote, tmp_path):
    async with servers.mysql(tmp_path) as fields:
        for options in ("", "?tls=preferred"):
            invalid(await check("mysql", **at(fields, options)), "tlsConfig.ca")
        passed(await check("mysql", **at(fields), **TRUSTED))
        failed(await check("mysql", **fields, **TRUSTED), "not trusted")
        passed(await check("mysql", **fields, **ANY))
        for options in ("?tls=false", "?tls=skip-verify"):
            passed(await check("mysql", **at(fields, options)))


async def test_mysql_without_tls_gets_a_password_only_on_request(check, remote, tmp_path):
    async with servers.mysql(tmp_path, "--tls-version=") as fields:
        invalid(await check("mysql", **fields), "tls=false")
        failed(await check("mysql", **at(fields), **TRUSTED), "")
        passed(await check("mysql", **at(fields, "?tls=false")))


@pytest.mark.parametrize("scheme", ["ldap", "ldaps"])
async def test_ldap_gets_a_password_only_if_it_is_trusted(check, remote, tmp_path, scheme):
    async with servers.ldap(tmp_path, scheme) as trusting:
        fields = trusting | {"skipTLSVerify": False}
        refused = await check("ldap", **at(fields))
        failed(refused, "tlsConfig.ca", invalid=scheme == "ldap")
        passed(await check("ldap", **at(fields), **TRUSTED))
        failed(await check("ldap", **fields, **TRUSTED), "not trusted")
        passed(await check("ldap", **trusting))


async def test_ldap_without_tls_gets_a_password_only_on_request(check, remote, tmp_path):
    async with servers.ldap(tmp_path, "ldap", has_tls=False) as fields:
        invalid(await check("ldap", **fields), "insecurePlaintext")
        passed(await check("ldap", **fields, insecurePlaintext=True))
        passed(await check("ldap", url=fields["url"], bindDN="o=shop"))


async def test_mongodb_reaches_only_the_members_that_the_policy_admits(check, tmp_path):
    port = free_port()
    argv = [await fetch("mongodb=8.3.7") / "mongod", "--bind_ip=127.0.0.1,127.0.0.2"]
    argv += [f"--port={port}", f"--dbpath={tmp_path}", "--nounixsocket", "--replSet=shop"]
    async with servers.listening(argv, tmp_path, port, says="Waiting for connections"):
        async with AsyncMongoClient("127.0.0.1", port, directConnection=True) as client:
            members = [{"_id": 0, "host": f"127.0.0.2:{port}"}]
            await client.admin.command("replSetInitiate", {"_id": "shop", "members": members})

            async def leads():
                return (await client.admin.command("hello"))["isWritablePrimary"]

            await harness.until(leads)
        url = f"mongodb://127.0.0.1:{port}/?replicaSet=shop"
        passed(await check("mongodb", url=url, timeout=60))
        wary = check.under(denied_networks=DENIED)
        invalid(await wary("mongodb", url=url, timeout=2), "127.0.0.2 is refused: --deny-targets")


async def test_restic_follows_only_the_redirects_that_the_policy_admits(check, tmp_path):
    """Go takes 0.0.0.0 for another machine, although it leads to this one."""
    async with (
        servers.restic(tmp_path) as fields,
        sites.serving() as front,
        sites.serving() as back,
    ):
        front.routes["/config"] = sites.redirect(f"http://0.0.0.0:{back.port}/config", 307)
        back.routes["/config"] = 404
        fields |= {"repository": f"rest:{front.url}/", "timeout": 3}
        invalid(await check.under(own_port=back.port)("restic", **fields), "is refused")
        assert not back.seen
        failed(await check("restic", **fields), "cannot list the snapshots")
        assert back.seen
        wary = check.under(denied_networks=DENIED)
        invalid(await wary("restic", **fields), "cannot be kept from loopback")
