"""tests/e2e/test_canary_import.py compares the verdicts with those of the real exporter."""

from pathlib import Path

import pytest
import yaml

from tests.canary.cli.test_commands import command
from tests.canary.importers.translating import parsed, results
from watchbill_canary.importers import blackbox

__all__ = ["command"]

SAMPLE = Path(__file__).with_name("blackbox.yaml").read_text()


async def test_each_module_gets_the_targets_that_it_takes(command):
    targets = ["--target=https://u:secret@shop.example/?a=b", "--target=ssh_banner=[::1]:22"]
    code, out, err = await command("import", "blackbox", "f", *targets, "--target=::1", f=SAMPLE)
    assert (code, err) == (0, "")
    found = {it["metadata"]["name"]: it["spec"] for it in yaml.safe_load_all(out)}
    assert list(found) == ["http-2xx", "ssh-banner", "ping"]
    [http] = found["http-2xx"]["http"]
    assert http["labels"] == {"module": "http_2xx", "instance": "https://shop.example/?a=b"}
    assert (http["name"], http["maxRedirects"], http["thresholdMillis"]) == ("http_2xx", 0, 5000)
    assert (await command("validate", "-", stdin=out.encode()))[0] == 0


def test_what_cannot_be_translated_is_named(tmp_path):
    modules = {
        "a": {"prober": "icmp", "icmp": {"payload_size": 64}},
        "b": {"prober": "unix"},
        "c": {"prober": "http", "http": {"tls_config": {"ca_file": str(tmp_path / "none")}}},
        "d": {"prober": "tcp"},
    }
    found = blackbox.translate(parsed({"modules": modules}), ["host", "ftp://x"], [], "1m")
    assert [it["metadata"]["name"] for it in found.documents] == ["a"]
    parts = ["a.icmp.payload_size", "b.prober must be", "cannot read", "d is left out", "ftp://x"]
    assert all(part in gap for part, gap in zip(parts, found.gaps, strict=True))


@pytest.mark.asyncio(loop_scope="session")
async def test_cel_over_a_body(check, site):
    site.routes["/"] = {"n": 2}
    rules = {"a": "matches", "b": "not_matches"}
    rules = {name: {f"fail_if_body_json_{it}_cel": "body.n > 1"} for name, it in rules.items()}
    modules = {name: {"prober": "http", "http": it} for name, it in rules.items()}
    found = await results(
        check, blackbox.translate(parsed({"modules": modules}), [site.url], [], "1m")
    )
    assert [it.error for it in found.values()] == ["test failed", ""]
