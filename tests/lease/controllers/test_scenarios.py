"""Placement, sharing and queueing, as a job sees them."""

import pytest

from localkube.processes import output_of
from tests.harness import KubeError, until
from tests.lease.objects import (
    LEASE,
    POOL,
    PREFIX,
    condition,
    lease,
    network,
    owners,
    pool,
)

pytestmark = pytest.mark.usefixtures("service")


async def test_a_lease_is_granted_and_released(lab):
    await lab.stock(pool("p", range(10)))
    granted = await lab.grant("a")

    assert granted["metadata"]["finalizers"] == [PREFIX + "lease-finalizer"]
    assert [owner["kind"] for owner in granted["metadata"]["ownerReferences"]] == [
        "Pool",
        "Network",
    ]
    [held] = owners(granted, "Network")
    status = granted["status"]
    assert status["name"] == "p"
    assert status["shortName"] == (await lab.kube.get(POOL, "p"))["spec"]["shortName"]
    assert status["topology"]["networks"] == [f"/dc/network/ci-vlan-{held[4:]}"]
    assert len(status["envVars"].split("\n\t\texport ")) == 15
    assert [(c["type"], c["status"]) for c in status["conditions"]] == [
        ("Delayed", "False"), ("Fulfilled", "True"), ("Partial", "False"), ("Pending", "False"),
    ]  # fmt: skip
    assert (await lab.shows("p", 216, 864, 9))["lease-count"] == 1
    assert await lab.kube.events("a") == []

    await lab.release("a")
    assert (await lab.shows("p", 240, 960, 10))["datastore-available"] == 0


async def test_overcommit_raises_the_score_and_is_exact(lab):
    await lab.stock(
        pool("a", [1]),
        pool("b", [2], overCommitRatio="2.5"),
        pool("c", [3], vcpus=100, overCommitRatio="1.3"),
        pool("d", [4], overCommitRatio="NaN"),
    )
    assert owners(await lab.grant("x"), "Pool") == ["b"]
    await lab.shows("b", 576, 864, 0)
    await lab.shows("c", 130, 960, 1)
    await lab.shows("d", 240, 960, 1)


async def test_an_excluded_pool_serves_only_those_who_name_it(lab):
    await lab.stock(pool("p", [1, 2], exclude=True))
    await lab.add(lease("anywhere"))
    await lab.grant("named", required_pool="p")
    failed = await lab.in_phase("anywhere", "Failed")
    assert "1 pool is excluded" in condition(failed)["message"]
    assert list(await lab.grants()) == ["named"]


async def test_a_cordon_makes_leases_wait_and_never_fail(lab):
    await lab.stock(pool("p", [1, 2]))
    await lab.grant("holder")
    await lab.kube.patch(POOL, "p", {"spec": {"noSchedule": True}})
    await lab.add(lease("doomed", required_pool="missing"))
    await lab.in_phase("doomed", "Pending")
    await lab.queue("waiter", saying="cordoned", required_pool="p")
    await lab.add(lease("doomed-later", required_pool="missing"))
    await lab.in_phase("doomed-later", "Failed")  # so the waiter's grace would be over too

    await lab.waiting("waiter")
    await lab.fulfilled("holder")
    await lab.kube.patch(POOL, "p", {"spec": {"noSchedule": False}})
    await lab.fulfilled("waiter")


async def test_pools_at_one_site_share_their_networks(lab):
    await lab.stock(pool("a", range(3)), pool("b", range(4)), vlans=range(3))
    await lab.grant("x", required_pool="a")
    await lab.shows("a", 216, 864, 2)
    await lab.shows("b", 240, 960, 2)  # a port group with no Network does not count


@pytest.mark.parametrize("count", [1, 2])
async def test_a_job_shares_networks_across_vcenters_until_its_last_lease_goes(lab, count):
    await lab.stock(pool("a", range(4)), pool("b", range(4), server="other.example.com"))
    first = await lab.grant("one", job="j", required_pool="a", networks=count)
    second = await lab.grant("two", job="j", required_pool="b", networks=count)
    assert owners(first, "Network") == owners(second, "Network")
    assert len(owners(first, "Network")) == count

    await lab.release("one")
    await lab.shows("a", 240, 960, 4 - count)
    await lab.release("two")
    await lab.shows("a", 240, 960, 4)


async def test_a_network_that_the_pool_cannot_reach_is_not_shared(lab):
    await lab.stock(pool("a", [1]), pool("b", [2]))
    await lab.grant("one", job="j", required_pool="a")
    second = await lab.grant("two", job="j", required_pool="b")
    assert owners(second, "Network") == ["net-2"]
    assert 'GOVC_NETWORK="ci-vlan-2"' in second["status"]["envVars"]


async def test_a_network_only_lease_shares_nothing_and_costs_nothing(lab):
    await lab.stock(pool("p", range(3)))
    main = await lab.grant("main", job="j")
    extra = await lab.grant("extra", job="j", vcpus=0, memory=0)
    assert owners(extra, "Network") != owners(main, "Network")
    assert "vcpus" not in extra["spec"]
    await lab.shows("p", 216, 864, 1)


async def test_a_lease_waits_for_its_own_network_type(lab):
    await lab.stock(pool("p", [1, 2]), vlans=[1])
    await lab.queue("multi", saying="multi-tenant networks", network_type="multi-tenant")
    await lab.queue("ipv6", saying="public-ipv6 networks", network_type="public-ipv6")
    await lab.add(network(2, "multi-tenant"))
    assert owners(await lab.fulfilled("multi"), "Network") == ["net-2"]


async def test_a_pool_with_no_free_network_is_passed_over(lab):
    await lab.stock(pool("best", [1], overCommitRatio="4"), pool("other", [2]))
    assert owners(await lab.grant("a"), "Pool") == ["best"]
    assert owners(await lab.grant("b"), "Pool") == ["other"]


async def test_the_older_of_two_waiters_is_served_first(lab):
    await lab.stock(pool("p", range(3), vcpus=24))
    await lab.grant("holder")
    await lab.queue("z-older", saying="short of free vCPUs")
    await lab.queue("a-younger")
    [event] = await until(lambda: lab.kube.events("z-older"))
    assert event["reason"] == "NoAvailablePool"

    await lab.release("holder")
    await lab.fulfilled("z-older")
    await lab.waiting("a-younger")


async def test_small_leases_cannot_starve_a_large_one(lab):
    await lab.stock(pool("p", range(6), vcpus=48))
    await lab.queue("oversized", saying="1 pool is too small", vcpus=1000)
    await lab.grant("small-1")
    await lab.queue("large", vcpus=48)
    await lab.queue("small-2", "LeaseDelayed")

    await lab.release("small-1")
    await lab.fulfilled("large")
    await lab.release("large")
    await lab.fulfilled("small-2")


async def test_a_waiter_holds_back_one_pool_and_no_job_that_has_a_grant(lab):
    await lab.stock(pool("a", range(8), vcpus=96), pool("b", range(8), vcpus=96))
    await lab.grant("on-a", job="j", required_pool="a")
    await lab.grant("on-b", vcpus=48, required_pool="b")
    await lab.queue("large", vcpus=96)

    assert owners(await lab.grant("later"), "Pool") == ["b"]
    await lab.queue("held-back", "LeaseDelayed", required_pool="a")
    await lab.grant("sibling", job="j", required_pool="a")


async def test_odd_objects_harm_no_other(lab):
    no_gateway, no_pod = network(1), network(2)
    del no_gateway["spec"]["gateway"], no_pod["spec"]["podName"]
    await lab.add(no_gateway, no_pod, lease("none", networks=0))
    await lab.stock(pool("p", [1, 2]), vlans=[])

    assert 'gateway=""' in (await lab.grant("fine"))["status"]["envVars"]
    assert "spec.networks" in condition(await lab.in_phase("none", "Failed"))["message"]
    await lab.shows("p", 216, 864, 0)


@pytest.mark.parametrize("field", ["vcpus", "memory", "networks"])
async def test_admission_refuses_negative_requests_and_resizing(lab, field):
    with pytest.raises(KubeError, match=rf"spec\.{field}.*greater than or equal to 0"):
        await lab.add(lease("negative", **{field: -1}))
    await lab.stock(pool("p", [1, 2]))
    await lab.grant("granted")
    with pytest.raises(KubeError, match=rf"spec\.{field}.*cannot change"):
        await lab.kube.patch(LEASE, "granted", {"spec": {field: 2}})


async def test_sourcing_the_exports_gives_exactly_the_values(lab):
    awkward = "a$HOME \"b\" `id` \\ 'c'\nd"
    await lab.add(network(956, primaryRouterHostname=awkward, nameservers=["10.9.9.9", "10.8.8.8"]))
    await lab.stock(pool("p", [9560, 956]), vlans=[])
    exports = (await lab.grant("a"))["status"]["envVars"]

    script = exports + '\nprintf "%s|" "$GOVC_NETWORK" "$dns_server" "$primaryrouterhostname"'
    assert await output_of(["bash", "-c", script]) == f"ci-vlan-956|10.9.9.9|{awkward}|"


async def test_a_missing_required_pool_fails_the_lease_for_good(lab):
    waiting = await lab.queue(
        "a", "Unschedulable", "missing does not exist", required_pool="missing"
    )
    assert waiting["status"]["topology"]["networks"] == ["/pending/network/pending"]
    failed = condition(await lab.in_phase("a", "Failed"))
    assert (failed["reason"], failed["severity"]) == ("Unschedulable", "Error")

    await lab.stock(pool("missing", [1]))
    await lab.grant("b")
    await lab.in_phase("a", "Failed")


async def test_jobs_get_normal_forms_and_the_spec_is_left_alone(lab):
    odd = pool("p", [1], shortName="brisk_keel")
    odd["spec"]["topology"] |= {"datacenter": "/dc", "networks": ["//dc/network/ci-vlan-1"]}
    await lab.stock(odd)
    status = (await lab.grant("a"))["status"]
    assert status["shortName"] == "brisk-keel"
    assert status["topology"]["networks"] == ["/dc/network/ci-vlan-1"]
    assert (await lab.kube.get(POOL, "p"))["metadata"]["generation"] == 1


async def test_metrics_follow_the_objects(lab, service):
    await lab.stock(pool("p", range(4), overCommitRatio="2"))
    await lab.grant("a")
    await lab.queue("b", vcpus=480)
    await lab.queue("c", "LeaseDelayed")
    expected = {
        "pool_cpus_available": 456,
        "pool_memory_available": 864,
        "pool_networks_available": 3,
        "leases_in_use": 1,
        "pool_cpus_total": 240,
        "pool_memory_total": 960,
        "pool_networks_total": 4,
        "pool_vcpus_utilization_ratio": pytest.approx(0.05),
        "pool_memory_utilization_ratio": pytest.approx(0.1),
        "pool_networks_utilization_ratio": 0.25,
        "pool_no_schedule": 0,
        "pool_excluded": 0,
        "pool_networks_available_by_type": 3,
        "pool_networks_total_by_type": 4,
        "network_lease_count": 1,
        "leases_counts": 3,
        "lease_transitions_total": 3,
        "lease_delays_total": 1,
        "watchbill_lease_waiting": 2,
    }
    here = {"namespace": lab.kube.namespace}

    async def shown():
        assert {name: await service.metric(name, **here) for name in expected} == expected
        return True

    await until(shown)
    assert await service.metric("lease_age_seconds", **here, lease="a", pool="p") is not None

    await lab.kube.delete(LEASE)
    await lab.kube.delete(POOL)
    await lab.gone(POOL, "p")

    async def series_are_gone():
        return await service.metric("pool_cpus_available", **here) is None

    await until(series_are_gone)


async def test_two_pools_are_both_charged_and_share_one_network(lab):
    await lab.stock(pool("a", [1, 2]), pool("b", [2, 3], server="other.example.com"))
    granted = await lab.grant("x", pools=2)
    status = granted["status"]

    assert (owners(granted, "Pool"), owners(granted, "Network")) == (["a", "b"], ["net-2"])
    assert [info["name"] for info in status["poolInfo"]] == list(status["envVarsMap"]) == ["a", "b"]
    assert (status["name"], status["envVars"]) == ("a", status["envVarsMap"]["b"])
    await lab.shows("a", 216, 864, 1)
    await lab.shows("b", 216, 864, 1)


async def test_a_taint_keeps_out_all_who_do_not_tolerate_it(lab):
    taint = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
    await lab.stock(pool("gpu", [1, 2], labels={"gpu": "yes"}, taints=[taint]), pool("plain", [3]))
    await lab.queue("no", "Unschedulable", "tainted with gpu", poolSelector={"gpu": "yes"})
    tolerant = await lab.grant("yes", poolSelector={"gpu": "yes"}, tolerations=[taint])
    assert owners(tolerant, "Pool") == ["gpu"]


async def test_prefer_no_schedule_is_a_last_resort(lab):
    taints = [{"key": "slow", "effect": "PreferNoSchedule"}]
    await lab.stock(pool("slow", [1], overCommitRatio="4", taints=taints), pool("plain", [2]))
    assert [owners(await lab.grant(name), "Pool") for name in "ab"] == [["plain"], ["slow"]]


async def test_vcenter_limits_choose_the_pools(lab):
    await lab.stock(
        *(pool(name, range(4)) for name in "abc"),
        pool("d", range(4), server="other.example.com", overCommitRatio="4"),
    )
    assert owners(await lab.grant("one", pools=2, vcenters=1), "Pool") == ["a", "b"]
    assert owners(await lab.grant("two", pools=2, min_vcenters=2), "Pool") == ["d", "c"]
    await lab.queue("three", "Unschedulable", "min-vcenters", pools=3, min_vcenters=3)
    for fields in ({"pools": 1}, {"pools": 2, "vcenters": 1}):
        with pytest.raises(KubeError, match=r"spec\.min-vcenters.*cannot exceed"):
            await lab.add(lease("bad", min_vcenters=2, **fields))


async def test_priority_goes_first_and_every_waiter_sees_its_place(lab):
    await lab.stock(pool("p", [1]))
    await lab.grant("holder")
    for number in range(23):
        await lab.add(lease(f"w{number}"))
    await lab.waiting("w22", "LeaseDelayed")
    await lab.add(lease("urgent", priority=5))

    async def positions():
        shown = {
            o["metadata"]["name"]: o["status"].get("queuePosition")
            for o in await lab.kube.list(LEASE)
        }
        assert shown == {"holder": None, "urgent": 1} | {f"w{n}": n + 2 for n in range(23)}
        return True

    await until(positions)
    await lab.release("holder")
    assert "queuePosition" not in (await lab.fulfilled("urgent"))["status"]


@pytest.mark.parametrize(
    ("type", "folder"), [("periodic", "logs"), ("presubmit", "pr-logs/pull/org_repo/7")]
)
async def test_the_job_link_comes_from_annotations(lab, type, folder):
    notes = {"prow-job-type": type, "prow-job-name": "e2e", "prow-build-id": "42"}
    notes |= {"git-org": "org", "git-repo": "repo", "git-pr": "7"}
    await lab.stock(pool("p", [1]))
    link = (await lab.grant("a", metadata={"annotations": notes}))["status"]["job-link"]
    assert link == f"https://prow.ci.openshift.org/view/gs/test-platform-results/{folder}/e2e/42"
