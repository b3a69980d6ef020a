"""`watchbill nodes plan`: the service's own plan, made here and written nowhere."""

import dataclasses
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from k8score import Client, Error, NotFound
from k8score.commands import Cluster, async_command, cluster_options, output_option, print_json
from k8score.errors import ManifestError
from k8score.logs import printable
from k8score.manifests import read_manifests
from watchbill_nodes.api.annotations import Cause, Move
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import NodeTemplate
from watchbill_nodes.cli.status import LEADER, to_stderr
from watchbill_nodes.controllers.pods import losses_on
from watchbill_nodes.decisions import moves, status
from watchbill_nodes.decisions.changes import Action, Change, released
from watchbill_nodes.decisions.fleet import Fleet
from watchbill_nodes.decisions.losses import Loss, obstacle_in
from watchbill_nodes.decisions.planning import plan
from watchbill_nodes.decisions.plans import Plan, RolePlan, Snapshot
from watchbill_nodes.decisions.role import Role
from watchbill_nodes.decisions.spares import Spares

_COLOURS = {"+": "green", "-": "red"}


@click.command("plan")
@click.option(
    "-f", "--filename", multiple=True, help="NodeTemplates to try out; - is standard input."
)
@click.option("--rollout", metavar="TEMPLATE", help="Also show what a rollout would move.")
@click.option("--rebalance", metavar="TEMPLATE", help="Also show what a rebalance would move.")
@output_option
@cluster_options
@async_command
async def command(
    cluster: Cluster, filename: tuple[str, ...], output: str, **moved: str | None
) -> None:
    """Show what would change on each Node, and why. Nothing is written."""
    proposed = read_templates(filename)
    tried = {name: Move(cause=Cause(cause), id="new") for cause, name in moved.items() if name}
    async with cluster.connect() as client:
        await LEADER.warn(client, cluster.namespace or "")
        result = await preview(client, proposed, tried)
    (print_json if output == "json" else show)(result)


def read_templates(paths: Iterable[str]) -> dict[str, NodeTemplate]:
    """Raises ManifestError for one that the service would not act on."""
    templates: dict[str, NodeTemplate] = {}
    for path in paths:
        for manifest in read_manifests(path):
            template = manifest.decode(NodeTemplate)
            name = template.metadata.name
            if problem := Role(template).problem:
                raise ManifestError(f"{manifest.source}: {problem}")
            manifest.admit(NodeTemplate)
            if name in templates:
                raise ManifestError(f"{manifest.source}: the NodeTemplate {name} is given twice")
            templates[name] = template
    return templates


class _Survey:
    """Learns what draining would lose, for the Nodes that the plan would drain."""

    def __init__(self, client: Client, nodes: list[Node], warn: Callable[[str], None]) -> None:
        self._client, self._warn = client, warn
        self._nodes = {node.name: node for node in nodes}
        self._losses: dict[str, tuple[Loss, ...]] = {}
        self._is_blind = False

    async def plan(self, snapshot: Snapshot) -> Plan:
        while True:
            # Others may have used the fleet while this one waited.
            snapshot.fleet.holding(self._nodes.values())
            planned = plan(dataclasses.replace(snapshot, losses=self._losses))
            asked = {name for role_plan in planned.roles.values() for name in role_plan.to_survey}
            if asked <= self._losses.keys():
                return planned
            for name in asked:
                await self.losses(name)

    async def losses(self, name: str) -> tuple[Loss, ...]:
        if name not in self._losses:
            found = () if self._is_blind else await losses_on(self._client, self._nodes[name])
            if found and not found[0].kind:  # the service has rights that this user may lack
                warning = f"This plan does not show what a drain would lose: {found[0].description}"
                self._warn(warning)
                self._is_blind, found = True, ()
            self._losses[name] = found
        return self._losses[name]


async def preview(
    client: Client,
    proposed: dict[str, NodeTemplate],
    tried: dict[str, Move],
    warn: Callable[[str], None] = to_stderr,
    fleet: Fleet | None = None,
) -> dict[str, Any]:
    """`proposed` templates join those of the cluster, and replace their namesakes.

    A caller that asks again and again saves work by giving the same `fleet` each time.
    """
    templates: dict[str, NodeTemplate] = {}
    with suppress(NotFound):  # a plan is of use before the service is installed, too
        templates = {it.metadata.name: it for it in await client.list(NodeTemplate)}
    templates, nodes = templates | proposed, await client.list(Node)
    if unknown := tried.keys() - templates.keys():
        raise Error(f"there is no NodeTemplate named {min(unknown)}")
    survey = _Survey(client, nodes, warn)
    planned = await survey.plan(Snapshot(templates.values(), fleet or Fleet(), datetime.now(UTC)))
    # Whether a repair may begin depends on the service's flags, which are not known here.
    others = [it for it in planned.labelling if it.action == Action.LABEL]
    spares = Spares(planned.spares, [role_plan.role for role_plan in planned.roles.values()])
    return {
        "templates": [
            _template(role_plan)
            | {"moves": await _moves(role_plan, tried.get(name), nodes, spares, survey)}
            for name, role_plan in planned.roles.items()
        ],
        "spareLabels": [msgspec.to_builtins(change.shown()) for change in others],
    }


async def _moves(
    role_plan: RolePlan, tried: Move | None, nodes: list[Node], spares: Spares, survey: _Survey
) -> list[Any]:
    role = role_plan.role
    if role.problem or not (move := tried or Move.of(role.template)):
        return []
    members = [node for node in nodes if node.member_of == role.name]
    free = [node for group in spares.suiting(role) for node in group]
    staying = {}
    for node in members:
        if obstacle := obstacle_in(await survey.losses(node.name), role.spec.allow_loss):
            staying[node.name] = obstacle.message
    return [
        {
            "cause": move.cause.value,
            "node": old.name,
            "by": new.name if new else None,
            "blocked": staying.get(old.name),
        }
        for old, new in moves.steps(move, members, free, role, staying)
    ]


def _template(role_plan: RolePlan) -> dict[str, Any]:
    role = role_plan.role
    conditions = status.evaluate(role_plan, [], {}).conditions
    notes = [role.problem] if role.problem else []
    if expelled := sum(change.action == Action.EXPEL for change in role_plan.changes):
        count = f"{expelled} of its {expelled + role_plan.current} members"
        notes.append(f"{count} do not match the selector, and would be put out of management")
    if role_plan.paused:
        notes.append("it is paused, so nothing is applied")
    if role_plan.missing:
        cause = f"{role_plan.behind} comes first" if role_plan.behind else "no more spares match"
        notes.append(f"{role_plan.missing} short: {cause}")
    if role_plan.unhealthy and (health := conditions.get(status.MEMBERS_HEALTHY)):
        notes.append(health.message)
    if role_plan.draining or role_plan.staying:
        notes.append(conditions[status.SCALED_DOWN].message)
    return {
        "name": role.name,
        "current": role_plan.current,
        "desired": role.spec.nodes,
        "paused": role_plan.paused,
        "dryRun": role.spec.dry_run,
        "notes": notes,
        "changes": [_change(change, role) for change in role_plan.changes],
    }


def _change(change: Change, role: Role) -> Any:
    if change.action != Action.CORDON:
        return msgspec.to_builtins(change.shown())
    # The cordon is only the first step. People want to see where it ends.
    end = change._replace(after=released(change.after, role)).shown()
    return msgspec.to_builtins(replace(end, action=Action.RELEASE))


def show(preview: dict[str, Any]) -> None:
    for template in preview["templates"]:
        planned = [
            f"the {it['cause']} stops at {it['node']}: {it['blocked']}"
            if it["blocked"]
            else f"the {it['cause']} replaces {it['node']} by {it['by'] or 'a spare yet to come'}"
            for it in template["moves"]
        ]
        if template["changes"] or template["notes"] or planned:
            dry = " (dry run: not applied)" if template["dryRun"] else ""
            title = f"{template['name']}: {template['current']} of {template['desired']} Nodes{dry}"
            _show_section(title, template["changes"], template["notes"] + planned)
    if preview["spareLabels"]:
        _show_section("Spares", preview["spareLabels"], [])
    real = [it["changes"] for it in preview["templates"] if not (it["dryRun"] or it["paused"])]
    count = sum(map(len, [*real, preview["spareLabels"]]))
    click.echo(f"{count or 'No'} {'Node' if count <= 1 else 'Nodes'} would change.")


def _show_section(title: str, changes: list[dict[str, Any]], notes: list[str]) -> None:
    click.secho(printable(title), bold=True)
    for change in changes:
        click.echo(printable(f"  {change['action']} {change['node']}: {change['why']}"))
        for line in change.get("diff", ()):
            click.secho(f"    {printable(line)}", fg=_COLOURS.get(line[0]))
    for note in notes:
        click.secho(f"  ! {printable(note)}", fg="yellow")
    click.echo()
