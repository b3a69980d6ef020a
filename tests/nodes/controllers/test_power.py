"""No machine loses power without proof, and none stays off unnoticed."""

import asyncio
import json
from base64 import b64encode

import pytest
from aiohttp import web

from localkube import LocalKubeError
from tests.harness import until
from tests.nodes import machines
from tests.nodes.machines import (
    ADDRESS,
    CONTROL_PLANE,
    DOWN,
    EXEMPT_UNTIL,
    OUT_OF_SERVICE,
    READY,
    REPAIR,
    SERIAL,
    fall_ill,
    machine,
    reaches,
    repairing,
)
from tests.nodes.objects import (
    NODE,
    OUT,
    POWER_CYCLE,
    SPARE,
    TEMPLATE,
    ZONE,
    ailment,
    condition,
    labels_of,
    node,
    owned_by,
    taints_of,
    template,
    watchbill,
)

pytestmark = pytest.mark.usefixtures("service")

CYCLE = [("a", "ForceOff"), ("a", "On")]


@pytest.fixture(scope="module")
def service(allowing_repairs, module_serve):
    return module_serve(allowing_repairs, *machines.FLAGS, prelude=machines.IMPATIENT)


async def annotate(fleet, name, annotations):
    await fleet.kube.patch(NODE, name, {"metadata": {"annotations": annotations}})


async def is_cordoned(fleet):
    return (await fleet.node("a"))["spec"].get("unschedulable", False)


async def test_a_control_plane_node_waits_until_the_others_hold_a_quorum(fleet, bmc):
    await fleet.edit_node("a", labels={CONTROL_PLANE: ""})
    await fall_ill(fleet)
    await reaches(fleet, "Waiting", "that takes 1 Nodes, and 0 others are Ready")
    for name, state in (("c", DOWN), ("d", READY)):
        await fleet.add(node(name, {CONTROL_PLANE: ""}, taints=[], conditions=[state]))
    await reaches(fleet, "Waiting", "that takes 2 Nodes, and 1 others are Ready")
    assert bmc.resets == []

    await fleet.report("c", READY)
    await reaches(fleet, "Recovering")
    assert bmc.resets == CYCLE


@pytest.mark.parametrize(
    ("zones", "scope"), [("xyz", "3 Nodes of the cluster"), ("xx", f"2 Nodes of {ZONE}=x")]
)
async def test_one_member_down_in_each_of_many_roles_is_an_outage(
    fleet, bmc, service, zones, scope
):
    policy = repairing(inPlace=True)
    policy["conditions"][0]["for"] = "2s"
    names = "cde"[: len(zones)]
    for name, zone in zip(names, zones, strict=True):
        await fleet.add(machine(name, bmc.url, {"role": name}, zone=zone))
        await fleet.add(template(name, 1, {"role": name}, remediation=policy))
        await fleet.settled(name)
    down = ailment("Ready", "Unknown", ago=0)
    await asyncio.gather(*(fleet.report(name, down) for name in names))
    for name in names:
        found = await fleet.settled(name, "TooManyUnhealthy", type="MembersHealthy")
        assert scope in condition(found, "MembersHealthy")["message"]
    await asyncio.sleep(2)  # nothing is to happen when their time is up
    assert await service.metric("watchbill_nodes_unhealthy", reason="TooManyUnhealthy") == len(
        names
    )
    assert (bmc.calls, await fleet.kube.list(NODE, REPAIR)) == (0, [])


async def test_a_machine_that_somebody_cordoned_and_switched_off_stays_so(fleet, bmc, plane):
    await fleet.add(template("db", 1, remediation=repairing()))
    await fleet.settled("db")
    await fleet.edit_node("a", unschedulable=True)
    bmc.power["a"] = "Off"
    await fleet.report("a", DOWN)
    await reaches(fleet, "Quarantined", "since not by us, it stays off")
    assert "that cordon is not ours" in await watchbill(plane, "return", "a")
    await fleet.until_node("a", lambda it: OUT not in labels_of(it))
    assert (bmc.resets, await is_cordoned(fleet)) == ([], True)


async def test_anothers_cordon_outlasts_a_repair(fleet, bmc):
    await fleet.add(template("db", 1, remediation=repairing()))
    await fleet.settled("db")
    await fleet.edit_node("a", unschedulable=True)
    await fleet.report("a", DOWN)
    await reaches(fleet, "Recovering")
    await fleet.report("a", READY)
    await fleet.until_node("a", lambda it: SPARE in labels_of(it))
    assert await is_cordoned(fleet)


async def exempt(fleet):
    await annotate(fleet, "a", {EXEMPT_UNTIL: "2999-01-01T00:00:00Z"})


async def pause(fleet):
    await fleet.edit("db", paused=True)


async def go_back_to_a_dry_run(fleet):
    await fleet.edit("db", remediation={"repair": {"dryRun": True}})


async def lose_two_more_nodes(fleet):
    await fleet.add(*(node(name, taints=[], conditions=[DOWN]) for name in "cd"))


async def join_the_control_plane(fleet):
    await fleet.edit_node("a", labels={CONTROL_PLANE: ""})


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (exempt, "exempt until 2999"),
        (pause, "paused"),
        (go_back_to_a_dry_run, "dry run"),
        (lose_two_more_nodes, "during an outage"),
        (join_the_control_plane, "no quorum"),
    ],
)
async def test_each_guard_is_asked_again_at_the_last_moment(fleet, bmc, change, note):
    async def change_while_the_machine_is_read(request, usual):
        if request.path.endswith("/a"):
            bmc.intercept = None
            await change(fleet)
        return await usual(request)

    bmc.intercept = change_while_the_machine_is_read
    await fall_ill(fleet)
    await reaches(fleet, "PoweringOff", note)
    assert (bmc.resets, await fleet.kube.list(POWER_CYCLE)) == ([], [])


@pytest.mark.parametrize("owner", ["StatefulSet", "DaemonSet"])
async def test_a_budget_that_refuses_stops_the_repair(fleet, bmc, service, kube, owner):
    await fleet.run_pod("osd", "a", labels={"app": "osd"}, **owned_by(owner))
    await fleet.protect("osd")
    await fall_ill(fleet, drainTimeout="1s")
    await reaches(fleet, "Quarantined", f"the Pod {kube.namespace}/osd")
    assert "disruption budget" in await fleet.event(NODE, "a", "Quarantined")
    assert await service.metric("watchbill_nodes_in_repair", step="Quarantined") == 1
    assert (bmc.resets, await fleet.evicted()) == ([], [])
    assert labels_of(await fleet.node("a"))["pool"] == "db"


async def test_a_swapped_address_and_serial_number_do_not_cut_the_neighbour(fleet, bmc):
    for name, neighbour in ("ab", "ba"):
        bmc.fields[name] = {"SerialNumber": f"SN-{name}"}
        await fleet.edit_node(name, labels={SERIAL: f"SN-{neighbour}"})
        await annotate(fleet, name, {ADDRESS: f"{bmc.url}/redfish/v1/Systems/{neighbour}"})
    await fall_ill(fleet)
    await reaches(fleet, "Quarantined", "disagree")
    assert bmc.resets == []


async def test_a_controller_that_redirects_takes_its_time_and_has_the_tag_in_sku(fleet, bmc):
    async def quirks(request, usual):
        if not request.path.endswith("/"):
            location = str(request.rel_url.with_path(f"{request.path}/", keep_query=True))
            return web.Response(status=308, headers={"Location": location})
        reply = await usual(request)
        if request.method == "POST":
            state = bmc.power["a"]
            bmc.power["a"] = f"Powering{state}"
            asyncio.get_running_loop().call_later(1, bmc.power.update, {"a": state})
        return reply

    bmc.intercept, bmc.fields["a"] = quirks, {"UUID": None, "SerialNumber": "CN1", "SKU": "TAG1"}
    await fleet.edit_node("a", labels={SERIAL: "TAG1"})
    await machines.run_slow_pod(fleet)
    await fall_ill(fleet)
    await reaches(fleet, "PoweredOff")
    assert bmc.power["a"] == "Off"
    await fleet.kube.delete("v1/Pod", "p", gracePeriodSeconds=0)
    await reaches(fleet, "Recovering")
    assert (bmc.resets, bmc.power["a"]) == (CYCLE, "On")


async def test_a_machine_that_a_refused_login_leaves_off_is_shown_until_it_is_on(
    fleet, bmc, service, kube, plane
):
    async def change_the_password(name, type):
        bmc.login, bmc.on_reset = "another", None

    async def says_why():
        return "refuses the login" in (await kube.get(POWER_CYCLE, "a"))["status"]["message"]

    bmc.on_reset = change_the_password
    await fall_ill(fleet)
    await until(says_why)
    assert await service.metric("watchbill_nodes_power_cycle", node="a", method="redfish") == 1
    assert "Switched off, or about to be" in await watchbill(plane, "status")
    assert bmc.power["a"] == "Off"

    bmc.login = machines.LOGIN["Authorization"]
    await reaches(fleet, "Recovering")
    assert (bmc.resets, await service.metric("watchbill_nodes_power_cycle")) == (CYCLE, None)


async def delete_the_node(fleet):
    await fleet.kube.delete(NODE, "a")


async def take_repair_out_of_the_template(fleet):
    await fleet.edit("db", remediation={"repair": None})


async def delete_the_template(fleet):
    await fleet.kube.delete(TEMPLATE, "db")


@pytest.mark.parametrize(
    "act", [delete_the_node, take_repair_out_of_the_template, delete_the_template, pause, exempt]
)
async def test_a_machine_is_switched_on_whatever_happens_while_it_is_off(fleet, bmc, kube, act):
    await machines.run_slow_pod(fleet)  # it stays off until this is gone
    await fall_ill(fleet)
    await reaches(fleet, "PoweredOff")
    await act(fleet)
    await until(lambda: kube.absent(POWER_CYCLE, "a"))
    assert bmc.resets == CYCLE
    assert OUT_OF_SERVICE not in str(await kube.list(NODE))


async def test_abort_gives_a_member_back_to_its_role(fleet, bmc, plane):
    await fleet.kube.delete(NODE, "b")
    await machines.run_slow_pod(fleet)
    await fall_ill(fleet, inPlace=True)
    await reaches(fleet, "PoweredOff")
    assert "a is on.\na is back in db, exempt until" in await watchbill(plane, "abort", "a")
    await fleet.settled("db", "Exempt", type="MembersHealthy")
    found = await fleet.node("a")
    assert (taints_of(found), REPAIR in labels_of(found)) == ([], False)
    assert (bmc.power["a"], await is_cordoned(fleet)) == ("On", False)
    with pytest.raises(LocalKubeError, match="a is not being repaired"):
        await watchbill(plane, "abort", "a")


async def test_an_unreadable_exemption_exempts_and_is_shown(fleet, bmc, service):
    await annotate(fleet, "a", {EXEMPT_UNTIL: "next Tuesday"})
    await fall_ill(fleet)
    await fleet.settled("db", "Exempt", type="MembersHealthy")
    found = await fleet.settled("db", "UnreadableTime", type="ExemptionsReadable")
    assert condition(found, "ExemptionsReadable")["message"].startswith("a is exempt for ever")
    assert await service.metric("watchbill_nodes_unreadable_exemptions") == 1

    await annotate(fleet, "a", {EXEMPT_UNTIL: None})
    await reaches(fleet, "Recovering")
    assert await service.metric("watchbill_nodes_unreadable_exemptions") == 0


async def test_return_refuses_a_node_that_is_not_out_of_management(fleet, bmc, plane):
    await fleet.add(node("c", taints=[]), template("db", 1))
    await fleet.settled("db")
    before = await fleet.kube.list(NODE)
    for name, why in ("a", "is a member of db"), ("b", "is not out of"), ("c", "is not out of"):
        with pytest.raises(LocalKubeError, match=f"{name} {why}"):
            await watchbill(plane, "return", name)
    assert await fleet.kube.list(NODE) == before


async def test_a_dry_run_proves_the_login_and_the_identity(fleet, bmc, service):
    bmc.fields["b"] = {"UUID": machines.uuid_of("another")}
    await fleet.add(template("db", 2, remediation=repairing(dryRun=True)))
    found = await fleet.settled("db", "CheckFailed", current=2, type="PowerChecked")
    message = condition(found, "PowerChecked")["message"]
    assert message.startswith("1 of 2 machines could not be power-cycled. b: no system at")
    assert await service.metric("watchbill_nodes_power_checks_failing") == 1

    bmc.fields.clear()
    await fleet.settled("db", "AllProven", type="PowerChecked")
    assert bmc.resets == []


async def test_check_power_tries_each_machine_with_its_own_login(fleet, bmc, plane, release):
    secrets, own = fleet.kube.within(release.namespace), {"c.password": b64encode(b"own").decode()}
    async with machines.management_controller("cd") as other:
        other.login = f"Basic {b64encode(b'u:own').decode()}"
        await fleet.add(machine("c", other.url), node("laptop", taints=[]))
        await secrets.patch("v1/Secret", "redfish", {"data": own})
        try:
            bmc.power["b"] = "Off"
            rows = json.loads(await watchbill(plane, "check-power", "-o", "json"))["nodes"]
        finally:
            await secrets.patch("v1/Secret", "redfish", {"data": dict.fromkeys(own)})
        assert [(it["node"], it["result"], it["power"]) for it in rows] == [
            ("a", "ok", "On"),
            ("b", "ok", "Off"),
            ("c", "ok", "On"),
            ("laptop", "skipped", ""),
        ]
        with pytest.raises(LocalKubeError, match="refuses the login"):
            await watchbill(plane, "check-power", "c")
        assert bmc.resets + other.resets == []
