"""The views of nodes in the console."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from weakref import WeakKeyDictionary

from k8score import Client
from viewkit import (
    Act,
    Block,
    Cell,
    Facts,
    Lines,
    Link,
    Meter,
    Moment,
    Need,
    Note,
    Place,
    State,
    counted,
    gone,
    item,
)
from watchbill_nodes.api.annotations import Move, Repair, Replacement, Step
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import OUT_LABEL, ZONE_LABEL, NodeTemplate
from watchbill_nodes.cli.plan import preview
from watchbill_nodes.cli.status import report
from watchbill_nodes.decisions.fleet import Fleet

_Row = dict[str, Any]
_STORAGE_FAILED = "StorageProbeFailed"
_MOST_ZONES = 8

_fleets = WeakKeyDictionary[Client, Fleet]()
"""Each is kept from one load to the next, so that a change sorts only the Node that changed."""


async def load(client: Client, namespace: str) -> "NodeViews":
    fleet = _fleets.setdefault(client, Fleet())
    found = await report(client, namespace, lambda _: None, fleet)  # the console names its gaps
    nodes = sorted(await client.list(Node), key=lambda it: (not (it.unfit or _is_out(it)), it.name))
    moves = {it.metadata.name: Move.of(it) for it in await client.list(NodeTemplate)}
    return NodeViews(client, fleet, found, {it.name: it for it in nodes}, moves)


@dataclass
class NodeViews:
    client: Client
    fleet: Fleet
    report: dict[str, list[_Row]]
    nodes: dict[str, Node]
    moves: dict[str, Move | None]

    def summary(self) -> str:
        spares = sum(it["count"] for it in self.report["spares"] if it["state"] == "available")
        members = sum(it["current"] for it in self.report["roles"])
        roles = counted(len(self.report["roles"]), "role")
        return f"{roles}, {counted(members, 'member')}, {counted(spares, 'spare')}"

    def needs(self) -> list[Need]:
        found = []
        for it in self.report["powerCycles"]:
            cause = it["message"] or "A repair has switched it off, or is about to."
            step: Cell = ["Wait for its repair, or", _abort(it["node"])]
            found.append(Need(State("unhealthy", "Off"), _link(it["node"], "Node "), cause, step))
        for it in self.report["repairs"]:
            if it["step"] == Step.QUARANTINED:
                state, step = (
                    State("unhealthy", "Quarantined"),
                    ["Mend it, and", _return(it["node"])],
                )
                found.append(Need(state, _link(it["node"], "Node "), it["note"], step))
        for role in self.report["roles"]:
            name, move = role["name"], self.moves.get(role["name"])
            subject = Link(f"Role {name}", "nodes", search=name)
            notes = "; ".join(it["message"] or it["reason"] for it in role["notes"])
            if (missing := role["desired"] - role["current"]) > 0:
                step = "Add spares that match it, or return a Node that is out."
                found.append(Need(State("warning", f"{missing} short"), subject, notes, step))
            elif notes:
                step = Link("See the plan", "nodes", search=name)
                found.append(
                    Need(State("warning", role["notes"][0]["reason"]), subject, notes, step)
                )
            if move and move.stopped:
                step = ["Mend that, and", _moving(name, move)]
                found.append(Need(State("warning", "Stopped"), subject, move.stopped, step))
        return found

    async def blocks(self, place: Place) -> list[Block]:
        kind, _, name = place.subject()
        if kind:
            return self._node(self.nodes[name], place) if name in self.nodes else gone(kind, name)
        return [
            self._roles(place),
            place.table(
                "Switched off, or about to be",
                ["Node", "Method", "Why", ""],
                {it["node"]: it for it in self.report["powerCycles"]},
                lambda it: [_link(it["node"]), it["method"], it["message"], _abort(it["node"])],
            ),
            place.table(
                "In repair",
                ["Node", "Role", "Step", "Since", "Why", "Tried", ""],
                {
                    it["node"]: self.nodes[it["node"]]
                    for it in self.report["repairs"]
                    if it["node"] in self.nodes
                },
                _repair_cells,
                words=_words,
            ),
            *await self._next_plan(place),
            self._replaced(self.report["replacements"], place),
            place.table(
                "Machines",
                ["Node", "Zone", "Role", "State", ""],
                self.nodes,
                lambda it: [_link(it.name), _zone(it), _role(it), _state(it), _acts(it)],
                words=_words,
                empty="There are no Nodes.",
            ),
        ]

    def _roles(self, place: Place) -> Block:
        roles = {
            it["name"]: it for it in sorted(self.report["roles"], key=lambda it: not it["notes"])
        }
        by_zone = [it for it in roles.values() if it["topologyKey"] == ZONE_LABEL]
        zones = sorted({zone for it in by_zone for zone in it["zones"]})
        zones = zones if len(by_zone) == len(roles) and len(zones) <= _MOST_ZONES else []

        def cells(it: _Row) -> list[Cell]:
            name, counts, move = it["name"], it["zones"], self.moves.get(it["name"])
            state = State("healthy", "Sufficient")
            if it["notes"]:
                state = State("warning", it["notes"][0]["reason"])
            spread: list[Cell] = [", ".join(f"{zone or 'none'}: {n}" for zone, n in counts.items())]
            if zones:
                spread = [
                    Link(str(counts.get(z, 0)), "nodes", search=f"role={name}, zone={z},")
                    for z in zones
                ]
            members = Meter(it["current"], it["desired"])
            link = Link(name, "nodes", search=f"role={name},")
            return [
                link,
                state,
                members,
                it["ready"],
                *spread,
                it["spares"],
                _moving(name, move) if move else None,
            ]

        spread = [f"Zone {zone}" if zone else "No zone" for zone in zones] or ["Spread"]
        head = ["Role", "State", "Members", "Ready", *spread, "Spares", ""]
        return place.table(
            "Roles",
            head,
            roles,
            cells,
            words=lambda it: f"role={it['name']},",
            empty="There are no NodeTemplates.",
        )

    async def _next_plan(self, place: Place) -> list[Block]:
        warnings: list[str] = []
        planned, steps = (
            await preview(self.client, {}, {}, warnings.append, self.fleet),
            dict[str, list[Cell]](),
        )
        for role in planned["templates"]:
            name, held = role["name"], " (not applied)" * (role["dryRun"] or role["paused"])
            for it in role["changes"]:
                cells = [name, it["action"] + held, _link(it["node"]), it["why"]]
                steps[f"{name} {it['node']}"] = [*cells, Lines(it.get("diff", ()))]
            for it in role["moves"]:
                why = it["blocked"] or f"is replaced by {it['by'] or 'a spare yet to come'}"
                steps[f"{name} move {it['node']}"] = [
                    name,
                    it["cause"],
                    _link(it["node"]),
                    why,
                    None,
                ]
            for note in role["notes"]:
                steps[f"{name} {note}"] = [name, "wait", None, note, None]
        for it in planned["spareLabels"]:
            steps[it["node"]] = [None, it["action"], _link(it["node"]), it["why"], None]
        head = ["Role", "Action", "Node", "Why", "Change"]
        table = place.table("The next plan", head, steps, list, empty="No Node would change.")
        return [table, *(Note("unknown", it) for it in warnings)]

    def _replaced(self, records: list[_Row], place: Place) -> Block:
        def cells(it: _Row) -> list[Cell]:
            why = [
                it["reason"],
                _probe_link(it["node"]) if _STORAGE_FAILED in it["reason"] else None,
            ]
            at = Moment(datetime.fromisoformat(it["at"]))
            return [_link(it["node"]), it["template"], _link(it["by"]), at, why]

        keyed = {f"{it['node']} {it['by']} {it['template']} {it['at']}": it for it in records}
        return place.table("Replaced", ["Node", "Role", "By", "When", "Why"], keyed, cells)

    def _node(self, node: Node, place: Place) -> list[Block]:
        facts: dict[str, Cell] = {"Role": _role(node), "Zone": _zone(node), "State": _state(node)}
        if any((it.type, it.status) == (_STORAGE_FAILED, "True") for it in node.status.conditions):
            facts["Storage"] = _probe_link(node.name)
        if repair := Repair.of(node):
            facts |= {"Since": Moment(repair.since), "Why": repair.note}
            facts["Tried"] = Lines(repair.history) if repair.history else "nothing yet"
        records = [it for it in self.report["replacements"] if node.name in (it["node"], it["by"])]
        return [Facts(f"Node {node.name}", facts, _acts(node)), self._replaced(records, place)]


def _link(name: str, prefix: str = "") -> Link:
    return Link(prefix + name, "nodes", item("Node", "", name))


def _probe_link(name: str) -> Link:
    return Link("Its storage probes", "storage", item("Node", "", name))


def _zone(node: Node) -> str:
    return node.metadata.labels.get(ZONE_LABEL, "")


def _is_out(node: Node) -> bool:
    return not node.member_of and OUT_LABEL in node.metadata.labels


def _role(node: Node) -> str:
    if _is_out(node):
        return "(out)"
    return node.member_of or ("(spare)" if node.tainted_spare else "(not managed)")


def _words(node: Node) -> str:
    """The commas end the values, so that a link to the zone `a` does not match `ab`."""
    return f"role={_role(node)}, zone={_zone(node)},"


def _state(node: Node) -> State:
    if repair := Repair.of(node):
        return State("unhealthy" if repair.step == Step.QUARANTINED else "busy", repair.step.value)
    if _is_out(node):
        return State("warning", "Replaced" if Replacement.that_removed(node) else "Out")
    if node.unfit:
        return State("warning", node.unfit.capitalize())
    return State("healthy", "Ready") if node.is_ready else State("unknown", "Has not reported")


def _repair_cells(node: Node) -> list[Cell]:
    if not (it := Repair.of(node)):
        return [_link(node.name)]
    shown = it.template, _state(node), Moment(it.since), it.note, Lines(it.history)
    return [_link(node.name), *shown, _acts(node)]


def _acts(node: Node) -> list[Act]:
    repair = Repair.of(node)
    if repair and repair.step != Step.QUARANTINED:
        return [_abort(node.name)]
    return [_return(node.name)] if repair or _is_out(node) else []


def _abort(name: str) -> Act:
    effect = (
        "Its repair ends, and the machine is switched on if the repair switched it off. A member "
        "goes back to work, and is exempt for an hour."
    )
    return Act("Abort", f"Abort the repair of {name}", effect, ("nodes", "abort", name))


def _return(name: str) -> Act:
    effect = "It becomes spare, or works in its role again. Its past repairs are forgotten."
    return Act("Return", f"Return {name}", effect, ("nodes", "return", name))


def _moving(role: str, move: Move) -> Act:
    verb, effect = "Pause", "No further member is moved until you resume it."
    if move.paused or move.stopped:
        verb, effect = "Resume", "Its members are moved again, one at a time."
    argv = "nodes", move.cause.value, role, f"--{verb.lower()}"
    return Act(f"{verb} the {move.cause}", f"{verb} the {move.cause} of {role}", effect, argv)
