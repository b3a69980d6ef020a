"""`watchbill nodes status`: roles by zone, the spares left, and what was replaced and why."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from k8score import ApiError, Client, NotFound
from k8score.commands import print_table
from k8score.leaders import LeaderCheck
from k8score.logs import printable
from watchbill_nodes.api.annotations import Repair
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import REPAIR, ZONE_LABEL, NodeTemplate
from watchbill_nodes.api.power_cycle import PowerCycle
from watchbill_nodes.decisions import remediation
from watchbill_nodes.decisions.fleet import Fleet
from watchbill_nodes.decisions.planning import plan
from watchbill_nodes.decisions.plans import RolePlan, Snapshot
from watchbill_nodes.decisions.spread import zone_of

LEADER = LeaderCheck("nodes", "df4b84a0.cybozu.io")
_REPLACEMENTS_SHOWN = 20


def to_stderr(warning: str) -> None:
    click.echo(printable(warning), err=True)


async def report(
    client: Client,
    namespace: str,
    warn: Callable[[str], None] = to_stderr,
    fleet: Fleet | None = None,
) -> dict[str, Any]:
    """Raises NotFound if the CRD is missing. Nodes have no namespace, so that is ignored.

    A caller that asks again and again saves work by giving the same `fleet` each time.
    """
    templates, nodes = await client.list(NodeTemplate), await client.list(Node)
    cycles = await _power_cycles(client, warn)
    planned = plan(Snapshot(templates, (fleet or Fleet()).holding(nodes), datetime.now(UTC)))
    repaired = [it for it in nodes if REPAIR in it.metadata.annotations]
    spares = Counter((zone_of(n, ZONE_LABEL), n.unfit or "available") for n in planned.spares)
    return {
        "powerCycles": cycles,
        "roles": [_role(role_plan) for role_plan in planned.roles.values()],
        "spares": [
            {"zone": zone, "state": state, "count": count}
            for (zone, state), count in sorted(spares.items())
        ],
        "repairs": [
            {
                "node": node.name,
                "template": repair.template,
                "step": repair.step.value,
                "since": remediation.format_time(repair.since),
                "note": repair.note,
                "history": list(repair.history),
            }
            for node in sorted(repaired, key=lambda it: it.name)
            if (repair := Repair.of(node))
        ],
        "replacements": [
            {
                "template": record.template,
                "node": record.node,
                "by": record.by,
                "reason": record.reason,
                "at": msgspec.to_builtins(record.at),
            }
            for record in remediation.history(nodes)
        ],
    }


async def _power_cycles(client: Client, warn: Callable[[str], None]) -> list[dict[str, Any]]:
    try:
        cycles = await client.list(PowerCycle)
    except NotFound:
        return []
    except ApiError as error:
        warn(f"Machines that are switched off cannot be shown: {error}")
        return []
    return [
        {
            "node": it.key.name,
            "method": it.method,
            "since": msgspec.to_builtins(it.metadata.creation_timestamp),
            "message": it.status.message,
        }
        for it in cycles
    ]


def _role(role_plan: RolePlan) -> dict[str, Any]:
    template = role_plan.role.template
    status = template.status
    notes = [
        {"reason": condition.reason, "message": condition.message}
        for condition in (status.conditions if status else ())
        if condition.status == "False"
    ]
    if not status or status.reconcile_info.observed_generation != template.metadata.generation:
        notes = [{"reason": "NotObserved", "message": "the service has not handled this spec yet"}]
    return {
        "name": role_plan.role.name,
        "priority": template.spec.priority,
        "current": role_plan.current,
        "ready": role_plan.ready,
        "desired": template.spec.nodes,
        "spares": role_plan.spares,
        "topologyKey": template.spec.topology_key,
        "zones": dict(sorted(role_plan.zones.items())),
        "unhealthy": role_plan.unhealthy,
        "notes": notes,
    }


def show(report: dict[str, Any]) -> None:
    if cycles := [list(row.values()) for row in report["powerCycles"]]:
        print_table(["node", "method", "since", "why"], cycles, "Switched off, or about to be")
        click.echo()
    roles = report["roles"]
    tables: dict[str, tuple[list[str], list[list[object]]]] = {
        "Roles": (
            ["name", "priority", "nodes", "ready", "spares", "by zone", "unhealthy"],
            [
                [
                    role["name"],
                    role["priority"],
                    f"{role['current']}/{role['desired']}",
                    role["ready"],
                    role["spares"],
                    " ".join(f"{zone or '(none)'}={n}" for zone, n in role["zones"].items()),
                    remediation.format_names(role["unhealthy"]),
                ]
                for role in roles
            ],
        ),
        "Spares": (["zone", "state", "count"], [list(row.values()) for row in report["spares"]]),
        "Needs attention": (
            ["role", "reason", "message"],
            [[role["name"], *note.values()] for role in roles for note in role["notes"]],
        ),
        "In repair": (
            ["node", "role", "step", "since", "why"],
            [list(row.values())[:5] for row in report["repairs"]],
        ),
        "Replaced": (
            ["role", "node", "by", "why", "at"],
            [list(row.values()) for row in report["replacements"][:_REPLACEMENTS_SHOWN]],
        ),
    }
    for index, (title, (headers, rows)) in enumerate(tables.items()):
        if rows:
            click.echo("\n" if index else "", nl=False)
            print_table(headers, rows, title)
        elif title == "Roles":
            click.echo("No NodeTemplates.")
        elif title == "Spares":
            click.echo("\nNo spares are left.")


command = LEADER.status_command(
    report, show, "Show the roles by zone, the spares, and the repairs."
)
