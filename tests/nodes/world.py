"""A cluster in memory, for the tests of decisions."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.nodes.objects import (
    ailment,
)
from watchbill_nodes.api.node import Node, NodeStatus
from watchbill_nodes.api.node_template import NodeTemplate
from watchbill_nodes.decisions.fleet import Fleet
from watchbill_nodes.decisions.planning import plan
from watchbill_nodes.decisions.plans import Snapshot

START = datetime(2030, 1, 1, tzinfo=UTC)


def typed(obj):
    obj = obj | {"metadata": obj["metadata"] | {"uid": obj["metadata"]["name"]}}
    return msgspec.convert(obj, Node if obj["kind"] == "Node" else NodeTemplate)


def unordered(planned):
    def by_node(changes):
        return {it.before.name: it for it in changes}

    roles = [
        vars(role_plan) | {"role": role_plan.role.template, "changes": by_node(role_plan.changes)}
        for role_plan in planned.roles.values()
    ]
    spares = {it.name: it for it in planned.spares}
    return roles, by_node(planned.labelling), spares, sorted(planned.draining), planned.in_outage


class World:
    """Applies plans to Nodes in memory. Every drain ends at once."""

    def __init__(self, *objects):
        self.nodes, self.templates, self.now = {}, {}, START
        self._fleet = Fleet()
        self.put(*objects)

    def put(self, *objects):
        for obj in map(typed, objects):
            (self.nodes if isinstance(obj, Node) else self.templates)[obj.metadata.name] = obj

    def plan(self, **facts):
        """Every plan also shows that a Fleet that has followed the changes equals a new one."""
        nodes, facts = self.nodes.values(), {"drained": self.nodes} | facts
        followed, afresh = (
            plan(Snapshot(self.templates.values(), fleet, self.now, **facts))
            for fleet in (self._fleet.holding(nodes), Fleet(nodes))
        )
        assert unordered(followed) == unordered(afresh)
        return afresh

    def apply(self, changes):
        for change in changes:
            assert change.before is self.nodes[change.before.name]
            assert change.patch()
            self.nodes[change.before.name] = change.after

    def settle(self, **facts):
        for _ in range(30):
            if not (planned := self.plan(**facts)).writes:
                return planned
            self.apply(planned.writes)
        pytest.fail(f"it never settles: {planned.writes}")

    def members(self, name):
        return sorted(it.name for it in self.nodes.values() if it.member_of == name)

    def sicken(self, name, ago=3600):
        status = msgspec.convert({"conditions": [ailment(ago=ago, now=self.now)]}, NodeStatus)
        self.nodes[name] = msgspec.structs.replace(self.nodes[name], status=status)

    def assessment(self, **facts):
        return self.settle(**facts).roles["db"].assessment

    def report(self, name, *conditions):
        status = msgspec.convert({"conditions": conditions}, NodeStatus)
        self.nodes[name] = msgspec.structs.replace(self.nodes[name], status=status)

    def edit(self, name, **changes):
        self.nodes[name] = self.nodes[name].edited(**changes)

    def wait(self, **time):
        self.now += timedelta(**time)
