"""Which machines may be destroyed, and when a Network is dirty."""

from datetime import timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.lease.decisions.world import NOW, World, typed
from tests.lease.objects import network, pool
from watchbill_lease.api import Network, Pool
from watchbill_lease.api.vcenter import VCenter
from watchbill_lease.decisions.announcing import objection
from watchbill_lease.decisions.clocks import Clock
from watchbill_lease.decisions.hardware import Machine
from watchbill_lease.decisions.inventory import Inventory
from watchbill_lease.decisions.leftovers import Case, Claim, Sighting, claims_on, refusal
from watchbill_lease.decisions.uses import Use, use_of, use_patch

SERVER, HOUR = "vcenter.example.com", timedelta(hours=1)
USE = Use(job="j", network_uid="Network-net-1", port_group="pod1/ci-vlan-1", since={SERVER: NOW})
LEFT = Machine(
    "vm-1", "u", "node", "/dc/vm/ci/j", ("f-3", "f-2"), "/dc/host/ci", ("ci-vlan-1",), NOW + HOUR
)
ON_BOTH = {"port_groups": ("ci-vlan-1", "ci-vlan-2")}


def vcenter(mode="Destroy", server=SERVER, **cleanup):
    spec = {"server": server, "cleanup": {"mode": mode, **cleanup}}
    return msgspec.convert({"spec": spec}, VCenter)


def judge(*machines, use=USE, protect=(), claims=(), tagged=None):
    net = typed(Network, network(1), namespace="ci")
    case = Case(net, "pod1/ci-vlan-1", use, vcenter(protect=protect), {"/dc/host/ci"}, claims)
    folders = ["/dc/vm", "/dc/vm/ci", "/dc/vm/ci/j", "/dc/vm/c"]
    return case.judge(Sighting(list(machines), NOW + 2 * HOUR, tagged or {}, folders))


@pytest.mark.parametrize(
    ("machine", "case", "cause"),
    [
        ({"created": NOW}, {}, "older than the grant"),
        ({"created": None}, {}, "unknown age"),
        ({"created": NOW.replace(year=1970)}, {}, "unknown age"),
        ({"created": NOW + 3 * HOUR}, {}, "in the future"),
        ({"uuid": ""}, {}, "unknown age"),
        ({"cluster": "/dc/host/production"}, {}, "outside the Pools"),
        ({"folder": ""}, {}, "vApp"),
        ({}, {"use": replace(USE, since={"other": NOW})}, "clock is unknown"),
        ({}, {"use": replace(USE, network_uid="before")}, "restored"),
        ({}, {"use": replace(USE, port_group="pod1/ci-vlan-9")}, "changed"),
        ({}, {"claims": [Claim("other", "pod2/ci-vlan-1", "j")]}, "the job j holds"),
        (ON_BOTH, {"claims": [Claim("ci", "pod1/ci-vlan-2", "k")]}, "the job k holds"),
        (ON_BOTH, {"claims": [Claim("ci", "pod1/ci-vlan-2", "")]}, "is quarantined"),
    ],
)
def test_a_machine_in_doubt_is_an_obstacle(machine, case, cause):
    verdict = judge(LEFT._replace(**machine), **case)
    assert (verdict.doomed, cause in verdict.obstacle) == ([], True), verdict


@pytest.mark.parametrize(
    ("machine", "case"),
    [
        ({"template": True}, {}),
        ({"port_groups": ("ci-vlan-10",)}, {}),
        ({"name": "Bastion-1", "created": None}, {"protect": ["bastion-*"]}),
        ({"name": "db[1]"}, {"protect": ["db[1]"]}),
        ({}, {"protect": ["/dc/vm/ci"]}),
        ({}, {"protect": ["//dc/vm/ci/"]}),
        ({}, {"protect": ["/dc/vm/ci/j/*"]}),
        ({}, {"protect": ["tag:keep"], "tagged": {"keep": {"vm-1"}}}),
        ({}, {"protect": ["tag:keep"], "tagged": {"keep": {"f-2"}}}),
    ],
)
def test_some_machines_just_stay(machine, case):
    assert judge(LEFT._replace(**machine), **case) == ([], "", None)


def test_the_jobs_own_machine_is_doomed():
    namesake, protect = Claim("ci", "pod2/ci-vlan-1", "k"), ["nodes", "/dc/vm/c", "tag:keep"]
    verdict = judge(LEFT, claims=[namesake], protect=protect, tagged={"keep": {"vm-2"}})
    assert verdict == ([LEFT], "", None)


def test_it_waits_for_another_network_of_the_same_job():
    own = Claim("ci", "pod1/ci-vlan-2", "j")
    assert judge(LEFT._replace(**ON_BOTH), claims=[own])[1:] == ("", own)


@pytest.mark.parametrize("entry", ["tag:kepe", "/dc/vm/infar"])
def test_a_protection_that_names_nothing_is_an_obstacle(entry):
    assert "which the vCenter lacks" in judge(LEFT, protect=[entry]).obstacle


def test_the_cap_counts_every_round():
    vcenters = [vcenter(maxMachines=5), vcenter()]
    assert not refusal(vcenters, replace(USE, listed=3), 2)
    assert "6 machines" in refusal(vcenters, replace(USE, listed=3), 3)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 60), st.floats(0, 5), st.floats(0, 5)), min_size=1))
def test_the_time_of_a_grant_is_never_taken_for_earlier_than_it_was(readings):
    clock, moment, slack = None, 0, timedelta(milliseconds=1)
    for pause, there, back in readings:
        asked, moment = moment + pause, moment + pause + there + back
        clock = Clock.read(asked, NOW + timedelta(seconds=asked + there), moment, clock)
        late = clock.at(moment + 1) - (NOW + timedelta(seconds=moment + 1))
        assert -slack <= late <= timedelta(seconds=there) + slack
    assert clock.at(moment + 301) is None


def test_a_mark_survives_its_annotations_and_a_spoilt_one_dooms_nothing():
    notes = use_patch(USE)["metadata"]["annotations"]
    assert use_of(typed(Network, network(1), annotations=notes)) == USE
    spoilt = notes | {"watchbill.dev/cleanup": '{"since": {"s": "2020-01-01T00:00:00"}}'}
    assert use_of(typed(Network, network(1), annotations=spoilt)) == Use(job="j")


def cleaned(*modes):
    """One Network, which a Pool of each of these vCenters lists."""
    world, servers = World(), [f"s{number}" for number in range(len(modes))]
    pools = [typed(Pool, pool(it, [1], server=it)) for it in servers]
    vcenters = list(map(vcenter, modes, servers))
    world.state.set_inventory(Inventory(pools, [typed(Network, network(1))], vcenters=vcenters))
    return world


@pytest.mark.parametrize(
    ("modes", "mode"),
    [
        (["Report", "Off"], "Report"),
        (["Report", "Destroy"], "Destroy"),
        (["Destroy", "External"], "External"),
        (["Off"], "Off"),
    ],
)
def test_only_report_lends_a_marked_network(modes, mode):
    world = cleaned(*modes)
    world.state.set_used("net-1", USE)
    world.add("next")
    assert world.state.inventory.cleanup_mode("pod1/ci-vlan-1") == mode
    assert bool(world.decide()) == (mode == "Report")


def test_a_grant_that_a_former_leader_recorded_on_a_dirty_network_is_given_back():
    world = cleaned("Destroy")
    world.add("late")
    world.decide()
    state, grant = world.state, world.grants["late"]
    owner = state.inventory.offers["s0"].pool.as_owner()
    lease = state.leases["late"]
    lease = replace(lease, metadata=replace(lease.metadata, owner_references=(owner,)))
    state.observe("late", lease)
    state.set_used("net-1", USE)
    assert objection(lease, grant, state) == "net-1 must be cleaned first"
    state.set_used("net-1", replace(USE, lease_uid=lease.metadata.uid))
    assert objection(lease, grant, state) == ""
    assert claims_on({"ci": state}, "s0") == {Claim("ci", "pod1/ci-vlan-1", "late")}
    assert claims_on({"ci": state}, "another") == set()
