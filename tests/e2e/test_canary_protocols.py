"""STARTTLS against PostgreSQL and OpenLDAP, and `redfish` against sushy-tools' emulator."""

import pytest

from dev.debian import install_missing
from localkube.processes import free_port
from tests.canary import servers
from tests.canary.bench import Bench, failed, literal, passed
from tests.canary.checks.test_protocols import TRUST
from tests.e2e.test_nodes_repair import emulator
from tests.harness import until
from watchbill_canary.expressions.pool import Evaluator

__all__ = ["emulator"]


@pytest.fixture
async def check():
    async with Evaluator() as evaluator:
        yield Bench(evaluator)


async def test_starttls_with_postgres(check, tmp_path):
    async with servers.postgres(tmp_path) as fields:
        port = fields["url"].rpartition(":")[2].partition("/")[0]
        passed(
            await check(
                "tcp", endpoint=f"localhost:{port}", startTLS="postgres", maxSSLExpiry=1, **TRUST
            )
        )


@pytest.mark.parametrize("offers", [True, False])
async def test_starttls_with_ldap(check, tmp_path, offers):
    install_missing({"/usr/sbin/slapd": "slapd"})
    port, tls = free_port(), servers.certificate(tmp_path)
    (tmp_path / "config").write_text(
        f"TLSCertificateFile {tls}\nTLSCertificateKeyFile {tls}\n" * offers
    )
    argv = ["/usr/sbin/slapd", "-d0", "-f", tmp_path / "config", "-h", f"ldap://127.0.0.1:{port}"]
    async with servers.listening(argv, tmp_path, port):
        result = await check("tcp", endpoint=f"localhost:{port}", startTLS="ldap", **TRUST)
        assert passed(result) if offers else failed(result, "refuses TLS")


async def test_redfish(check, emulator):
    url, authority = emulator
    fields = {"url": url, "username": literal("u"), "tlsConfig": {"ca": literal(authority)}}
    fields["parts"] = ["system", "fan", "temperature"]  # its fake driver has no storage

    async def read():
        return passed(await check("redfish", **fields, password=literal("pa55")))

    parts = (await until(read)).generated
    assert {it.check.labels["part"] for it in parts} >= {"system", "fan", "temperature"}
    assert all(it.passed for it in parts)
    failed(await check("redfish", **fields, password=literal("wrong")), "401")
