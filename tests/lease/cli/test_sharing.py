"""Shares, durations, maintenance and usage, as an operator and a job meet them."""

import asyncio
import csv
import json
from datetime import datetime, timedelta

import pytest
import yaml

from localkube import LocalKubeError
from tests.harness import until
from tests.lease.objects import LEASE, POOL, SHARE, network, pool, share


async def test_a_share_limits_its_accounts_and_shows_them(lab, start, vcm):
    service = await start()
    await lab.add(share(limits={"leases": 1}, maxDuration="1h"))
    await lab.stock(pool("p", range(3)))
    held = await lab.grant("a1", team="a")
    await lab.queue("a2", "AtLimit", "the 1 lease that the account teams/a may hold", team="a")
    assert (held["status"]["account"], "endsAt" in held["status"]) == ("teams/a", True)

    async def shown():
        accounts = (await lab.kube.get(SHARE, "teams"))["status"]["accounts"]
        return [(it["name"], it["vcpus"], it["waiting"]) for it in accounts] == [("teams/a", 24, 1)]

    await until(shown)
    assert await service.metric("watchbill_lease_account_limit", resource="leases") == 1
    status, explained = await asyncio.gather(vcm("status"), vcm("explain", "a2"))
    assert "1 of 1" in status
    assert "estimated start: in 59m" in explained or "estimated start: in 1h" in explained
    await lab.kube.patch(SHARE, "teams", {"spec": {"limits": {"leases": 2}}})
    await lab.fulfilled("a2")


async def test_a_limit_holds_while_shares_may_not_be_read(lab, start, proxy):
    refused = []

    async def forbid(request, forward):
        if not request.path.endswith("/shares"):
            return await forward()
        refused.append(request)
        return proxy.failure(403)

    await lab.add(share(limits={"leases": 1}))
    await start(proxy=proxy)
    await lab.stock(pool("p", range(3)))
    await lab.grant("a1", team="a")
    proxy.intercept = forbid
    proxy.cut_watches("/shares")
    await until(lambda: any(not it.is_watch for it in refused))
    await lab.queue("a2", "AtLimit", team="a")


async def test_a_lease_is_warned_extended_and_ended(lab, start):
    await start()
    await lab.stock(pool("p", [1]))
    first = await lab.grant("a", duration="1h")
    await lab.queue("b")
    await lab.kube.patch(LEASE, "a", {"spec": {"duration": "2h"}})

    async def extended():
        ends = (it["status"]["endsAt"] for it in (first, await lab.kube.get(LEASE, "a")))
        before, after = map(datetime.fromisoformat, ends)
        return after - before == timedelta(hours=1)

    await until(extended)
    await lab.kube.patch(LEASE, "a", {"spec": {"duration": "4s"}})
    await lab.fulfilled("b")
    await until(lambda: lab.kube.events("a", "Ended"))
    assert await lab.kube.events("a", "EndingSoon")


async def test_cordon_tells_waiters_why_and_waits_for_the_holders(lab, start, vcm):
    await start()
    await lab.stock(pool("p", [1, 2]), pool("q", [1, 2]))
    await lab.grant("holder")
    everything = "--server=vcenter.example.com"
    draining = asyncio.create_task(
        vcm("cordon", everything, "--reason=disks", "--until=1h", "--wait")
    )

    async def both_have_a_window():
        return all("maintenance" in it["spec"] for it in await lab.kube.list(POOL))

    await until(both_have_a_window)
    await lab.queue("waiter", saying="2 pools are in maintenance until")
    await vcm("cordon", "--pool=q", "--reason=for good")
    await lab.waiting("waiter", saying="cordoned (for good)")
    assert not draining.done()
    await lab.release("holder")
    assert (await draining).endswith("No holder is left.\n")
    await vcm("uncordon", everything)
    await lab.fulfilled("waiter")


async def test_usage_outlasts_a_crash_and_its_log_can_be_replayed(lab, start, vcm, tmp_path):
    service = await start("--leader-elect=false", "--log-format=json")
    await lab.stock(pool("p", range(3)))

    async def jobs():
        rows = json.loads(await vcm("usage", "--by=team", "-o", "json"))
        return {row["name"]: row["jobs"] for row in rows}

    async def record():
        return (await lab.kube.get("v1/ConfigMap", "watchbill-lease-usage"))["data"]

    await lab.grant("held")
    for number in range(3):
        await lab.grant(f"a{number}", team="a")
        await lab.release(f"a{number}")
    await until(lambda: service.log.count('"event":"released"') == 3)
    await service.kill()
    before = await until(record)
    assert await jobs() == {"a": 3, "(none)": 1}

    # Only the first release has been written. The next leader finds the others.
    (tmp_path / "log").write_text(service.log)
    await start("--leader-elect=false")

    async def caught_up():
        return await record() != before

    await until(caught_up)
    counts, table = await asyncio.gather(
        jobs(), vcm("simulate", f"--log={tmp_path}/log", "-o", "json")
    )
    assert counts == {"a": 3, "(none)": 1}
    assert json.loads(table)[0]["served"] == 4
    as_csv, as_table = await asyncio.gather(vcm("usage", "-o", "csv"), vcm("usage"))
    assert [(it["pool"], it["jobs"]) for it in csv.DictReader(as_csv.splitlines())] == [("p", "4")]
    assert as_table.split()[:2] == ["POOL", "VCPU-HOURS"]


async def test_simulate_names_what_is_scarce_and_what_more_would_buy(vcm, tmp_path):
    inventory, load, plot = (tmp_path / it for it in ("today.yaml", "load.yaml", "plot.svg"))
    inventory.write_text(yaml.safe_dump_all([pool("p", [1, 2], 96, 960), network(1), network(2)]))
    load.write_text("- {jobs: 8, over: 0s, hold: 1h, labels: {team: a}}")
    files = f"--inventory={inventory}", f"--load={load}"
    more = "--more-vlans=8", "--more-capacity=p=96,0"
    report = json.loads(await vcm("simulate", *files, *more, f"--plot={plot}", "-o", "json"))
    assert [(it["waitSeconds"]["longest"], it["used"]["vCPUs"], it["scarce"]) for it in report] == [
        (3 * 3600, 0.5, ["networks"]),
        (3600, 1, ["vCPUs"]),
        (3 * 3600, 0.25, ["networks"]),
    ]
    assert "+8 VLANs" in plot.read_text()
    load.write_text("- {jobs: 8, over: 0s, holds: 1h}")
    with pytest.raises(LocalKubeError, match=r"load\.yaml: .*holds"):
        await vcm("simulate", *files)
    load.write_text("- {jobs: 8, over: 0s, hold: 1h, spec: {vcpus: 8, memory: 16}}")
    with pytest.raises(LocalKubeError, match=r"stream 1: spec\.networks is 0"):
        await vcm("simulate", *files)
