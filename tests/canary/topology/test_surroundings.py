"""Builds that end together share one reading of the history."""

import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from checkstore.writer import Writer
from probing.probe import Policy
from topologies import rollup
from topologies.links import ComponentSelector, LinkedCheck
from topologies.tree import Node
from watchbill_canary import databases
from watchbill_runner.topology import surroundings


def tree(name, selects="", *, links=False):
    selectors = [ComponentSelector(name=selects)] if selects else []
    checks = [LinkedCheck(selector=ComponentSelector(name="none"))] * links
    return Node(id=name, name=name, namespace="n", selectors=selectors, component_checks=checks)


@pytest.fixture
async def forest(tmp_path, monkeypatch):
    writer, load, readings = Writer(databases.at(str(tmp_path / "db"))), rollup.load, []
    shared = surroundings.Surroundings(SimpleNamespace(policy=Policy()), writer.database)

    def counted(*arguments, **options):
        readings.append(1)
        return load(*arguments, **options)

    async def publish(root, *, afresh=False):
        writer.keep_tree(root.id, root.namespace, msgspec.json.encode(root).decode())
        await writer.settle()
        return rollup.problem(await shared.view(root, afresh=afresh))

    monkeypatch.setattr(rollup, "load", counted)
    monkeypatch.setattr(surroundings, "SHARED_SECONDS", 60)
    yield SimpleNamespace(publish=publish, readings=readings)
    await writer.database.close()


async def test_many_trees_cost_one_reading(forest):
    await asyncio.gather(*(forest.publish(tree(f"t{n}", links=True)) for n in range(30)))
    assert len(forest.readings) == 1
    await forest.publish(tree("t0", links=True), afresh=True)
    assert len(forest.readings) == 2


async def test_a_reading_without_checks_will_not_do_for_a_tree_that_links_some(forest):
    await forest.publish(tree("a"))
    await forest.publish(tree("b", links=True))
    assert len(forest.readings) == 2


async def test_a_cycle_shows_at_once_and_so_does_its_end(forest):
    assert not await forest.publish(tree("a", "b"))
    for _ in range(2):
        assert "b -> a -> b" in await forest.publish(tree("b", "a"))
    assert len(forest.readings) == 2
    assert not await forest.publish(tree("b", "c"))
