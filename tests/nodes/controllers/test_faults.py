"""Lost replies, late writes, lagging watches and crashes. None may cost a spare or a member."""

import asyncio
import math

import pytest

from tests.harness import until
from tests.nodes.objects import (
    MEMBER,
    NODE,
    OUT,
    SPARE,
    SPARE_TAINT,
    TEMPLATE,
    ailment,
    condition,
    labels_of,
    remedy,
    taint,
    taints_of,
    template,
)


def sets(request, key):
    """Whether this is a write to a Node that mentions the key."""
    return request.is_write and "/nodes/" in request.path and key.encode() in request.body


class Delayed:
    """Keeps the first write with `key` in flight until `land`. Its sender hears `reply`, if any."""

    def __init__(self, proxy, key, reply=None):
        self.caught = asyncio.Event()
        self.others = lambda request, forward: forward()
        self._key, self._reply = key, reply
        proxy.intercept = self._intercept

    async def _intercept(self, request, forward):
        if self.caught.is_set() or not sets(request, self._key):
            return await self.others(request, forward)
        self._forward = forward
        self.caught.set()
        return self._reply or await asyncio.Future()

    async def land(self):
        return (await self._forward()).status


async def test_a_write_loses_nothing_that_was_set_at_the_same_moment(fleet, start, proxy):
    await fleet.spares("a")
    await fleet.add(template("web", 1, labels={"l": "1"}, taints=[taint("ours")]))

    async def get_in_first(request, forward):
        if sets(request, MEMBER):
            proxy.intercept = None
            await fleet.edit_node(
                "a", labels={"theirs": "1"}, taints=[SPARE_TAINT, taint("theirs")]
            )
        return await forward()

    proxy.intercept = get_in_first
    await start(proxy=proxy)
    await fleet.settled("web")
    member = await fleet.node("a")
    assert taints_of(member) == [taint("theirs"), taint("ours")]
    assert labels_of(member).items() >= {"theirs": "1", "l": "1"}.items()


async def test_a_write_with_no_answer_keeps_its_reservation(fleet, start, proxy):
    await fleet.spares("b")
    await fleet.add(template("web", 1))
    claim = Delayed(proxy, MEMBER, proxy.drop())

    async def cut_off_b(request, forward):
        return proxy.failure(503) if request.path.endswith("/nodes/b") else await forward()

    claim.others = cut_off_b
    await start(proxy=proxy)
    await fleet.settled("web", "ReconcileError", current=0)
    await fleet.add(template("rival", 2, priority=9))
    await fleet.spares("a")
    await fleet.settled("rival", "NoSpareNodesFound", current=1)
    await fleet.edit("rival", nodes=1)
    await fleet.spares("a2")
    await fleet.until_node("a2", lambda it: SPARE in labels_of(it))

    assert await claim.land() == 200
    await fleet.settled("web", current=1)
    assert (await fleet.members("web"), await fleet.members("rival")) == (["b"], ["a"])


async def test_a_write_with_no_answer_is_doomed_before_another_spare_is_taken(fleet, start, proxy):
    await fleet.spares("a", "b")
    await fleet.add(template("web", 1))
    claim = Delayed(proxy, MEMBER, proxy.failure(504))
    await start(proxy=proxy)
    await fleet.settled("web", current=1)
    assert await claim.land() == 409
    assert len(await fleet.members("web")) == 1


async def test_a_former_leaders_late_allocation_cannot_land(fleet, start, proxy):
    await fleet.spares("b", labels={SPARE: "true"})  # so that only the fence writes to it
    await fleet.add(template("web", 1))
    claim = Delayed(proxy, MEMBER)
    former = await start(proxy=proxy)
    await claim.caught.wait()
    await former.kill()
    await fleet.spares("a")
    await start()
    await fleet.settled("web", current=1)
    assert await claim.land() == 409
    assert await fleet.members("web") == ["a"]


async def test_a_lagging_watch_costs_no_spare_and_a_heartbeat_no_work(fleet, start, proxy):
    await fleet.spares(*"abcdef", labels={SPARE: "true"}, conditions=[ailment("Ready")])
    service = await start(proxy=proxy)
    proxy.delay_watches(math.inf, "/nodes")
    await fleet.add(template("one", 2), template("two", 2))
    await fleet.settled("one", current=2)
    await fleet.settled("two", current=2)
    proxy.delay_watches(0, "/nodes")
    assert len([it for it in proxy.requests if sets(it, "")]) == 4

    async def passes():
        await service.idle()
        return await service.metric("controller_runtime_reconcile_total", controller="nodetemplate")

    before = await passes()
    for name in "abcdef":
        [ready] = (await fleet.node(name))["status"]["conditions"]
        await fleet.report(name, ready | {"lastHeartbeatTime": "2030-01-01T00:00:00Z"})
    await fleet.kube.delete(NODE, "f")  # one pass, which shows that the heartbeats have arrived

    async def noticed():
        return await service.metric("watchbill_nodes_spares") == 1

    await until(noticed)
    assert await passes() == before + 1
    assert len([it for it in proxy.requests if sets(it, "")]) == 4


async def test_a_node_that_cannot_be_written_stops_no_other(fleet, start, proxy):
    await fleet.spares("a", "b", "c")
    await fleet.add(template("web", 2))

    async def refuse_a(request, forward):
        refused = request.is_write and request.path.endswith("/nodes/a")
        return proxy.failure(403) if refused else await forward()

    proxy.intercept = refuse_a
    await start(proxy=proxy)
    await fleet.settled("web", current=2)
    assert await fleet.members("web") == ["b", "c"]
    await fleet.edit("web", nodes=3)
    found = await fleet.settled("web", "ReconcileError", current=2)
    assert "cannot allocate the Node a" in condition(found, "ReconcileSuccess")["message"]
    proxy.intercept = None
    await fleet.settled("web", current=3)


@pytest.mark.parametrize("lands", [True, False], ids=["lands", "stays-in-flight"])
@pytest.mark.parametrize("step", ["watchbill.dev/replaces", OUT], ids=["joining", "retiring"])
async def test_kill_in_the_middle_of_a_replacement(fleet, start, proxy, step, lands):
    await fleet.spares("m1", "m2", "s2", "s3")
    # With no pause between replacements, only the record on the Nodes can prevent a second.
    await fleet.add(template("db", 2, remediation=remedy(minInterval="0s")))
    service = await start(proxy=proxy)
    await fleet.settled("db")
    write = Delayed(proxy, step)
    await fleet.report("m1", ailment())
    await write.caught.wait()
    await service.kill()
    if lands:
        assert await write.land() == 200
    assert len(await fleet.members("db")) >= 2
    await fleet.spares("s1")  # a successor that began afresh would choose this one

    await start()
    await fleet.until_node("m1", lambda it: labels_of(it)[OUT] == "db")
    await fleet.settled("db", "AllHealthy", current=2, type="MembersHealthy")
    if not lands:
        assert await write.land() == 409
    afresh = step != OUT and not lands
    assert await fleet.members("db") == ["m2", "s1" if afresh else "s2"]
    assert (await fleet.node("m1"))["spec"]["unschedulable"]


async def test_a_new_node_does_not_answer_for_a_namesake_that_could_not_be_written(
    fleet, start, proxy
):
    async def refuse(request, forward):
        return proxy.failure(403) if sets(request, MEMBER) else await forward()

    await fleet.spares("a")
    await fleet.add(template("old", 1))
    proxy.intercept = refuse
    await start(proxy=proxy)
    await fleet.settled("old", "ReconcileError", current=0)
    await fleet.kube.delete(TEMPLATE, "old")
    await until(lambda: fleet.kube.absent(TEMPLATE, "old"))
    proxy.intercept = None

    await fleet.kube.delete(NODE, "a")
    await fleet.spares("a", labels={SPARE: "true"})  # so that no write clears its name
    await fleet.spares("b")
    await fleet.until_node("b", lambda it: labels_of(it)[SPARE])
    await fleet.add(template("web", 1))
    await fleet.settled("web", current=1)
    assert await fleet.members("web") == ["a"]
