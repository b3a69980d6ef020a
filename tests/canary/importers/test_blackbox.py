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
    assert (code, "lost" in err) == (0, False)
    found = {it["metadata"]["name"][:-9]: it["spec"] for it in yaml.safe_load_all(out)}
    assert list(found) == ["http-2xx-shop-example-a", "ssh-banner-1-22", "ping-1"]
    [http] = found["http-2xx-shop-example-a"]["http"]
    assert http["labels"] == {"module": "http_2xx", "instance": "https://shop.example/?a=***"}
    assert (http["name"], http["maxRedirects"], http["thresholdMillis"]) == ("http_2xx", 0, 5000)
    assert (await command("validate", "-", stdin=out.encode()))[0] == 0


def test_a_token_that_went_without_tls_still_does():
    module = {"prober": "grpc", "grpc": {"metadata": {"authorization": ["Bearer t"]}}}
    found = blackbox.translate(parsed({"modules": {"a": module}}), ["host:1"], [], "1m")
    assert found.documents[0]["spec"]["grpc"][0]["tls"] is False


def test_what_cannot_be_translated_is_named(tmp_path):
    modules = {
        "a": {"prober": "icmp", "icmp": {"payload_size": 64}},
        "b": {"prober": "unix"},
        "c": {"prober": "http", "http": {"tls_config": {"ca_file": str(tmp_path / "none")}}},
        "d": {"prober": "tcp"},
    }
    found = blackbox.translate(parsed({"modules": modules}), ["host", "ftp://x"], [], "1m")
    assert [it["spec"]["icmp"][0]["name"] for it in found.documents] == ["a"]
    parts = ["b.prober must be", "ftp://x", "cannot read"]
    assert all(part in gap for part, gap in zip(parts, found.gaps, strict=True))
    parts = ["takes (for d)", "a.icmp.payload_size"]
    assert all(part in note for part, note in zip(parts, found.notes, strict=True))


def test_two_imports_give_two_names():
    modules = parsed({"modules": {"web": {"prober": "http"}}})
    imports = [blackbox.translate(modules, [it], [], "1m") for it in ("http://a/", "https://a/")]
    assert len({it.documents[0]["metadata"]["name"] for it in imports}) == 2


async def test_bytes_cost_only_their_own_module(command):
    config = """modules:
      pg:
        prober: tcp
        tcp: {query_response: [{send: !!binary AAAACATSFi8=}, {expect_bytes: S}, {starttls: true}]}
      odd: {prober: tcp, tcp: {query_response: [{send: !!binary /w==}]}}
      pop: {prober: tcp, tcp: {query_response: [{expect: "^+OK"}]}}
    """
    code, out, err = await command("import", "blackbox", "f", "--target=db:1", f=config)
    postgres, pop = (it["spec"]["tcp"][0] for it in yaml.safe_load_all(out))
    assert (postgres["startTLS"], pop["dialogue"]) == ("postgres", [{"expect": "^OK"}])
    assert (code, err.count("lost"), "modules.odd" in err) == (1, 1, True)


async def test_targets_come_from_prometheus_and_from_probes(command, tmp_path):
    rules = [
        {"source_labels": ["team"], "regex": "old", "action": "drop"},
        {"source_labels": ["__address__"], "target_label": "__param_target"},
        {"source_labels": ["kind"], "regex": "(.+)", "target_label": "__param_module"},
        {"target_label": "__address__", "replacement": "exporter:9115"},
    ]
    job = {"job_name": "web", "metrics_path": "/probe", "params": {"module": ["http_2xx"]}}
    job |= {"relabel_configs": rules, "file_sd_configs": [{"files": ["more*.json"]}]}
    job["static_configs"] = [
        {"targets": ["https://a.test"], "labels": {"team": "shop"}},
        {"targets": ["https://gone.test"], "labels": {"team": "old"}},
    ]
    other = {"job_name": "node", "static_configs": [{"targets": ["node:9100"]}]}
    common = {"scrape_interval": "15s", "scrape_timeout": "3s"}
    (tmp_path / "more.json").write_text('[{"targets": ["b.test"], "labels": {"kind": "ping"}}]')
    spec = {"module": "ssh_banner", "targets": {"staticConfig": {"static": ["c.test:22"]}}}
    probe = {"kind": "Probe", "metadata": {"name": "p", "namespace": "ops"}, "spec": spec}
    code, out, err = await command(
        *("import", "blackbox", "f", "--targets-from=config", "--targets-from=probes"),
        f=SAMPLE,
        config=[{"global": common, "scrape_configs": [job, other]}],
        probes=[{"kind": "List", "items": [probe]}],
    )
    assert code == 0, err
    web, ping, ssh = yaml.safe_load_all(out)
    [http] = web["spec"]["http"]
    assert (web["spec"]["schedule"], http["thresholdMillis"]) == ("@every 15s", 2500)
    assert http["labels"].items() >= {"job": "web", "team": "shop"}.items()
    assert ping["spec"]["icmp"][0]["endpoint"] == "b.test"
    assert (ssh["metadata"]["namespace"], ssh["spec"]["tcp"][0]["endpoint"]) == ("ops", "c.test:22")


@pytest.mark.asyncio(loop_scope="session")
async def test_cel_over_a_body(check, site):
    site.routes["/"] = {"n": 2}
    rules = {"a": "matches", "b": "not_matches"}
    rules = {name: {f"fail_if_body_json_{it}_cel": "body.n > 1"} for name, it in rules.items()}
    modules = {name: {"prober": "http", "http": it} for name, it in rules.items()}
    found = await results(
        check, blackbox.translate(parsed({"modules": modules}), [site.url], [], "1m")
    )
    assert [it.passed for it in found.values()] == [False, True]
