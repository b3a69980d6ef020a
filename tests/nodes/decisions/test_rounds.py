"""The round of a sick machine, as pure functions."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.nodes.objects import ailment, node, remedy, template
from tests.nodes.world import START, World, typed
from watchbill_nodes.api.node_template import OUT_OF_SERVICE, REPAIR, SERIAL_LABEL, Remediation
from watchbill_nodes.api.records import Round, Step
from watchbill_nodes.decisions import repair_steps, rounds
from watchbill_nodes.decisions.repair_steps import Call, Seen

POWER = {"redfish": {}, "timeout": "10m"}
REMEDIATOR = {"template": {"apiVersion": "a.io/v1", "kind": "ATemplate", "name": "a"}}
READY = ailment("Ready", "True", now=START)
UUID = "00112233-4455-6677-8899-aabbccddeeff"


def policy(*ways, **repair):
    return remedy("0s", minInterval="0s", repair={"ways": list(ways or [POWER]), **repair})


def steps(world):
    return {name: it.step for name, obj in world.nodes.items() if (it := Round.of(obj))}


def with_one_replaced_in_each(*roles, **repair):
    world = World(
        *map(node, "abcd"), *(template(it, 1, remediation=policy(**repair)) for it in roles)
    )
    world.settle()
    for name in "ab"[: len(roles)]:
        world.sicken(name)
    return world


def test_the_cap_holds_for_the_cluster_and_counts_what_may_yet_land():
    world = with_one_replaced_in_each("db", "web")
    world.settle()
    assert "may not repair" in Round.of(world.nodes["a"]).note
    [first] = [it for it in world.plan(max_repairs=1).writes if it.action == "repair"]
    for facts in ({"unconfirmed": {"a": first}}, {"set_aside": {"a"}}):
        assert not [it for it in world.plan(max_repairs=1, **facts).writes if it.action == "repair"]
    assert world.settle(max_repairs=1).draining == ["a"]
    assert steps(world) == {"a": Step.DRAINING, "b": Step.WAITING}


def test_none_starts_in_a_dry_run_or_during_any_roles_outage():
    world = with_one_replaced_in_each("db", dryRun=True)
    world.settle(max_repairs=1)
    assert Round.of(world.nodes["a"]).note.endswith("be drained, and repaired by a power cycle")
    world.put(template("db", 1, remediation=policy()), template("web", 2, remediation=remedy()))
    world.settle()
    world.sicken("c"), world.sicken("d")
    world.settle(max_repairs=1)
    assert Round.of(world.nodes["a"]).note == "no repair starts during the outage of web"


def test_with_no_spare_a_member_is_repaired_in_place_until_it_keeps_coming_back():
    world = World(node("a"), template("db", 1, remediation=policy(inPlace=True, maxRounds=2)))
    world.settle()
    world.sicken("a")
    for _ in range(2):
        world.settle(max_repairs=1)
        assert (steps(world), world.members("db")) == ({"a": Step.DRAINING}, ["a"])
        world.nodes["a"] = rounds.finished(world.nodes["a"])
    world.settle(max_repairs=1)
    assert steps(world) == {"a": Step.QUARANTINED}


def draining(*ways):
    world = with_one_replaced_in_each("db")
    world.settle(max_repairs=1)
    return world, msgspec.convert(policy(*ways), Remediation)


def advance(world, policy, **seen):
    obj = world.nodes["a"]
    world.nodes["a"], call = repair_steps.decide(
        obj, Round.of(obj), policy, Seen(world.now, **seen)
    )
    return steps(world).get("a"), call


def test_a_running_node_whose_budget_blocks_the_drain_is_not_switched_off():
    for conditions, end in (
        ([READY, ailment()], Step.QUARANTINED),
        ([ailment()], Step.POWERING_OFF),
    ):
        world, policy = draining()
        world.report("a", *conditions)
        assert advance(world, policy, blocked="a budget") == (Step.DRAINING, None)
        world.wait(minutes=10)
        assert advance(world, policy, blocked="a budget") == (end, None)


def test_the_ways_are_tried_in_order_and_a_relapse_moves_on():
    world, policy = draining(REMEDIATOR, POWER)
    assert advance(world, policy, drained=True) == (Step.REMEDIATING, None)
    assert advance(world, policy, remediation="absent")[1] == Call.CREATE_REMEDIATION
    world.report("a", READY)
    assert advance(world, policy, remediation="running") == (
        Step.REMEDIATING,
        Call.DELETE_REMEDIATION,
    )
    assert advance(world, policy, remediation="absent") == (Step.PROBATION, None)
    world.sicken("a")
    assert advance(world, policy) == (Step.POWERING_OFF, None)
    assert advance(world, policy, error="wrong password", hopeless=True) == (Step.QUARANTINED, None)
    assert Round.of(world.nodes["a"]).note == "wrong password, and no way of repair is left"


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["On", "Off", "PoweringOff", ""]),
            st.booleans(),
            st.booleans(),
            st.sampled_from([0, 1, 11]),
        ),
        max_size=30,
    )
)
def test_whatever_is_seen_power_and_taint_are_safe_and_the_round_ends(observations):
    world, policy = draining(POWER, POWER)
    for power, well, freed, minutes in [*observations, *[("", False, False, 11)] * 10]:
        if steps(world).get("a") in (None, Step.QUARANTINED):
            break
        world.wait(minutes=minutes)
        world.report("a", *([READY] if well else [ailment()]))
        _, call = advance(world, policy, drained=True, power=power, volumes_freed=freed)
        tainted = any(it.key == OUT_OF_SERVICE for it in world.nodes["a"].spec.taints)
        assert not (call == Call.POWER_OFF and well)
        assert not tainted or (power == "Off" and call is None)
    ended = world.nodes["a"]
    assert ended.tainted_spare != (ended.metadata.labels.get(REPAIR) == Step.QUARANTINED)


def machine(name, uuid=UUID, labels=None):
    return typed(node(name, labels) | {"status": {"nodeInfo": {"systemUUID": uuid}}})


@pytest.mark.parametrize(
    ("ours", "uuid", "serial", "proven"),
    [
        (machine("a"), UUID.upper(), "", True),
        (machine("a"), "33221100-5544-7766-8899-aabbccddeeff", "", True),
        (machine("a"), UUID[:-1] + "0", "", False),
        (machine("a", ""), "", "", False),
        (machine("a", "0" * 32), "0" * 32, "", False),
        (machine("a", labels={SERIAL_LABEL: "S1"}), "", "S1 ", True),
        (machine("a", labels={SERIAL_LABEL: "S1"}), UUID, "S2", False),
        (machine("a", labels={SERIAL_LABEL: ""}), UUID, "", False),
    ],
)
def test_proof_that_a_system_is_this_node(ours, uuid, serial, proven):
    assert repair_steps.is_this_machine(ours, uuid, serial) == proven


def test_a_uuid_that_two_nodes_report_proves_nothing():
    ours, serial = machine("a"), {SERIAL_LABEL: "S1"}
    assert not repair_steps.rival_claim(ours, [ours, machine("b", "")])
    assert "the Node b" in repair_steps.rival_claim(ours, [machine("b", UUID.upper())])
    assert "the Node b" in repair_steps.rival_claim(ours, [machine("b", labels=serial)])
