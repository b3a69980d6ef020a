"""The plan as a pure function: tables, and properties over whole histories."""

from collections import Counter
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.nodes.objects import (
    MEMBER,
    OUT,
    SPARE,
    SPARE_TAINT,
    node,
    remedy,
    taint,
    template,
)
from tests.nodes.world import START, World, typed
from watchbill_nodes.api.node import NodeStatus, node_changed
from watchbill_nodes.api.node_template import Taint
from watchbill_nodes.decisions.changes import Action
from watchbill_nodes.decisions.role import Role


def selector(*rules):
    return {"matchExpressions": [{"key": k, "operator": o, "values": v} for k, o, *v in rules]}


@pytest.mark.parametrize(
    ("one", "other", "compete"),
    [
        ([], [("k", "In", "a")], True),
        ([("k", "In", "a")], [("j", "In", "b")], True),
        ([("k", "In", "a", "b")], [("k", "In", "b", "c")], True),
        ([("k", "In", "a")], [("k", "In", "b")], False),
        ([("k", "In", "a")], [("k", "NotIn", "a")], False),
        ([("k", "Exists")], [("k", "NotIn", "a")], True),
        ([("k", "Exists")], [("k", "DoesNotExist")], False),
        ([("k", "NotIn", "a")], [("k", "DoesNotExist")], True),
    ],
)
def test_whether_selectors_compete(one, other, compete):
    one, other = (Role(typed(template("t", 1, selector=selector(*it)))) for it in (one, other))
    assert one.competes_with(other) == other.competes_with(one) == compete


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"selector": selector(("k", "In"))}, "spec.selector: In on k needs"),
        ({"selector": selector((MEMBER, "DoesNotExist"))}, f"sets {MEMBER}=t"),
        ({"selector": selector((OUT, "Exists"))}, f"removes {OUT}"),
        ({"labels": {"k": "a b"}}, "labels: 'a b' is not a valid value"),
        ({"labels": {OUT: "x"}}, "is reserved"),
        ({"annotations": {"a b": ""}}, "annotations: 'a b'"),
        ({"annotations": {"watchbill.dev/releasing": ""}}, "is reserved"),
        ({"annotations": {"k": "x" * 2**18}}, "256 KiB"),
        ({"taints": [taint("k", effect="Never")]}, "'Never' is not"),
        ({"taints": [taint("k"), taint("k", "w")]}, "given twice"),
        ({"taints": [SPARE_TAINT]}, "is reserved"),
        ({"topologyKey": ""}, "spec.topologyKey"),
        ({"remediation": remedy("soon")}, "conditions[0]: 'soon' is not a duration"),
        ({"remediation": remedy(maxUnhealthy="101%")}, "maxUnhealthy"),
    ],
)
def test_a_faulty_template_names_the_cause_and_changes_nothing(spec, cause):
    planned = World(node("a", {SPARE: "true"}), template("t", 1, **spec)).plan()
    assert cause in planned.roles["t"].role.problem
    assert not planned.writes


def test_the_order_of_taints_is_no_change():
    one, other, third = (typed(node("a", taints=map(taint, keys))) for keys in ("xy", "yx", "x"))
    assert not node_changed(one, other)
    assert node_changed(one, third)


def test_pruning_spares_what_someone_else_has_changed_or_the_selector_reads():
    world = World(node("a"), template("t", 1, labels={"taken": "1", "read": "1", "gone": "1"}))
    world.settle()
    world.nodes["a"] = world.nodes["a"].edited(labels={"taken": "theirs"})
    world.put(template("t", 1, {"read": "1"}, prune=True))
    world.settle()
    labels = world.nodes["a"].metadata.labels
    assert (labels["taken"], labels["read"], labels.get("gone")) == ("theirs", "1", None)


def test_a_release_prefers_a_cordoned_member_and_leaves_that_cordon():
    world = World(node("a"), node("b"), template("t", 2, scaleDown=True))
    world.settle()
    world.nodes["a"] = world.nodes["a"].edited(cordoned=True)
    world.put(template("t", 1, scaleDown=True))
    world.settle()
    assert world.members("t") == ["b"]
    assert world.nodes["a"].spec.unschedulable


@pytest.mark.parametrize(
    ("limit", "sick", "replaced"),
    [(0, 1, False), (2, 2, True), (2, 3, False), ("50%", 2, True), ("49%", 2, False)],
)
def test_max_unhealthy(limit, sick, replaced):
    world = World(*map(node, "abcde"), template("db", 4, remediation=remedy(maxUnhealthy=limit)))
    world.settle()
    for name in "abcd"[:sick]:
        world.sicken(name)
    assert world.assessment().reason == ("RateLimited" if replaced else "TooManyUnhealthy")
    assert ("e" in world.members("db")) == replaced


def test_a_member_is_replaced_only_once_it_has_been_ill_for_long_enough():
    world = World(node("a"), node("b"), template("db", 1, remediation=remedy("5m")))
    world.settle()
    world.sicken("a", ago=299)
    assert world.assessment().wake_at == START + timedelta(seconds=1)
    assert world.members("db") == ["a"]
    world.now += timedelta(seconds=1)
    world.settle()
    assert world.members("db") == ["b"]


@pytest.mark.parametrize(("lifetime", "spares_left"), [(1, 7), (48, 0)])
def test_a_fault_that_follows_the_role_cannot_use_up_the_spares(lifetime, spares_left):
    world = World(*map(node, "abcdefghij"), template("db", 1, remediation=remedy()))
    world.settle()
    for _ in range(12):
        world.now += timedelta(hours=lifetime)
        [member] = world.members("db")
        if not world.nodes[member].status.conditions:
            world.sicken(member, ago=60)
        assessment = world.assessment()
    assert assessment.reason == ("FaultFollowsRole" if spares_left else "NoSpareNodesFound")
    assert len(world.plan().spares) == spares_left


def test_a_repaired_node_can_serve_its_old_role_again():
    world = World(node("a"), node("b"), template("db", 1, remediation=remedy()))
    world.settle()
    world.sicken("a")
    world.settle()
    repaired = world.nodes["a"].edited(taints=[Taint(**SPARE_TAINT)], cordoned=False)
    world.nodes["a"] = msgspec.structs.replace(repaired, status=NodeStatus())
    world.put(template("db", 2, remediation=remedy()))
    world.settle()
    assert world.members("db") == ["a", "b"]


def test_no_member_is_retired_for_a_spare_that_may_not_have_joined():
    world = World(*map(node, "abc"), template("db", 1, remediation=remedy(minInterval="0s")))
    world.settle()
    world.sicken("a")
    [claim] = world.plan().writes
    planned = world.plan(unconfirmed={"b": claim})
    assert not planned.writes
    assert planned.roles["db"].current == 1


fleets = st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from("abc")), max_size=14)
roles = st.lists(
    st.tuples(st.integers(1, 6), st.integers(0, 2), st.sampled_from(["x", "y", "xy"])),
    min_size=1,
    max_size=4,
)


def world_of(fleet, wishes, **spec):
    return World(
        *(node(f"n{n}", {"kind": kind}, zone=zone) for n, (kind, zone) in enumerate(fleet)),
        *(
            template(
                f"t{n}", size, priority=rank, selector=selector(("kind", "In", *kinds)), **spec
            )
            for n, (size, rank, kinds) in enumerate(wishes)
        ),
    )


@settings(max_examples=100)
@given(fleets, roles, st.randoms(use_true_random=False))
def test_whichever_writes_land_nobody_gets_too_many_or_jumps_the_queue(fleet, wishes, random):
    world = world_of(fleet, wishes)
    for _ in range(3):
        writes = world.plan().writes
        assert len({change.before.name for change in writes}) == len(writes)
        world.apply(change for change in writes if random.random() < 0.5)
    assert all(it.current <= it.role.spec.nodes for it in world.settle().roles.values())

    world = world_of(fleet, wishes)
    for short in (it.role for it in world.settle().roles.values() if it.missing):
        for it in world.nodes.values():
            if short.spec.selector.matches(it.metadata.labels):
                assert world.templates[it.member_of].spec.priority >= short.spec.priority


@settings(max_examples=50)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_growing_and_shrinking_keep_the_zones_even_and_leave_no_trace(sizes):
    world = World(*(node(f"{z}{n}", {SPARE: "true"}, zone=z) for z in "abc" for n in range(4)))
    pristine = dict(world.nodes)
    for size in sizes:
        world.put(template("t", size, scaleDown=True, labels={"l": "1"}, taints=[taint("t")]))
        world.settle()
        counts = Counter(name[0] for name in world.members("t"))
        assert counts.total() == size
        assert max(counts.values()) - min(counts[zone] for zone in "abc") <= 1
        assert all(it == pristine[it.name] for it in world.nodes.values() if not it.member_of)


@settings(max_examples=100)
@given(st.randoms(use_true_random=False), st.booleans())
def test_a_replacement_in_any_order_takes_one_spare_and_never_leaves_a_gap(random, scale_down):
    policy = remedy(maxUnhealthy=2, minInterval="0s")
    world = World(
        *map(node, "abcdefg"), template("db", 3, remediation=policy, scaleDown=scale_down)
    )
    world.settle()
    world.sicken("a")
    world.sicken("b")
    for _ in range(8):
        writes = world.plan().writes
        assert not {Action.CORDON, Action.RELEASE} & {change.action for change in writes}
        world.apply(change for change in writes if random.random() < 0.6)
        assert len(world.members("db")) in (3, 4)
    world.settle()
    assert world.members("db") == ["c", "d", "e"]


@settings(max_examples=60)
@given(fleets.filter(bool), roles, st.randoms(use_true_random=False))
def test_a_plan_that_follows_changes_equals_one_from_scratch(fleet, wishes, random):
    """`World.plan` compares the two."""
    options = {"remediation": remedy(maxUnhealthy=9, minInterval="0s"), "scaleDown": True}
    world, pick = world_of(fleet, wishes, **options), random.choice
    changes = [
        lambda name: world.sicken(name),
        lambda name: world.report(name),
        lambda name: world.edit(name, labels={"kind": pick("xy"), "rack": pick("12")}),
        lambda name: world.edit(name, cordoned=pick([True, False])),
        lambda name: world.edit(name, taints=pick([[], [Taint(**SPARE_TAINT)]])),
        lambda name: world.edit(name, labels={MEMBER: pick([None, "t0"])}),
        lambda name: world.nodes.pop(name),
        lambda name: world.templates.pop("t0", None),
        lambda name: world.put(template("t0", pick([1, 3]), {"rack": "1"}, labels={"l": name})),
    ]
    facts = {}
    for _ in range(12):
        if (name := f"n{random.randrange(len(fleet))}") not in world.nodes:
            world.put(node(name, {"kind": "x"}))
        pick(changes)(name)
        writes = world.plan(**facts).writes
        unconfirmed = {it.before.name: it for it in writes if random.random() < 0.2}
        held = {*unconfirmed, *facts.get("unconfirmed", ())}
        world.apply(it for it in writes if it.before.name not in held)
        facts = {"unconfirmed": unconfirmed, "set_aside": pick([(), {name}])}
    assert not world.settle().writes
