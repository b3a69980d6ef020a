"""`watchbill nodes plan`: the service's own plan, made here and written nowhere."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click
import msgspec
from msgspec.structs import replace

import k8score
from k8score import Client, ManifestError, NotFound, printable, read_manifests
from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import NodeTemplate
from watchbill_nodes.decisions import status
from watchbill_nodes.decisions.changes import Action, Change, released
from watchbill_nodes.decisions.planning import RolePlan, Snapshot, plan
from watchbill_nodes.decisions.role import Role

_COLOURS = {"+": "green", "-": "red"}


@click.command("plan")
@click.option(
    "-f", "--filename", multiple=True, help="NodeTemplates to try out; - is standard input."
)
@k8score.output_option
@k8score.cluster_options
@k8score.async_command
async def command(cluster: k8score.Cluster, filename: tuple[str, ...], output: str) -> None:
    """Show what would change on each Node, and why. Nothing is written."""
    proposed = read_templates(filename)
    async with cluster.connect() as client:
        result = await preview(client, proposed)
    (k8score.print_json if output == "json" else show)(result)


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


async def preview(client: Client, proposed: dict[str, NodeTemplate]) -> dict[str, Any]:
    """`proposed` templates join those of the cluster, and replace their namesakes."""
    templates: dict[str, NodeTemplate] = {}
    with suppress(NotFound):  # a plan is of use before the service is installed, too
        templates = {it.metadata.name: it for it in await client.list(NodeTemplate)}
    snapshot = Snapshot((templates | proposed).values(), await client.list(Node), datetime.now(UTC))
    planned = plan(snapshot)
    return {
        "templates": [_template(part) for part in planned.roles.values()],
        "spareLabels": [msgspec.to_builtins(change.shown()) for change in planned.labelling],
    }


def _template(part: RolePlan) -> dict[str, Any]:
    role = part.role
    conditions = status.evaluate(part, [], {}).conditions
    notes = [role.problem] if role.problem else []
    if part.missing:
        cause = f"{part.behind} comes first" if part.behind else "no more spares match"
        notes.append(f"{part.missing} short: {cause}")
    if part.unhealthy and (health := conditions.get(status.MEMBERS_HEALTHY)):
        notes.append(health.message)
    if part.draining:
        notes.append(conditions[status.SCALED_DOWN].message)
    return {
        "name": role.name,
        "current": part.current,
        "desired": role.spec.nodes,
        "dryRun": role.spec.dry_run,
        "notes": notes,
        "changes": [_change(change, role) for change in part.changes],
    }


def _change(change: Change, role: Role) -> Any:
    if change.action != Action.CORDON:
        return msgspec.to_builtins(change.shown())
    # The cordon is only the first step. People want to see where it ends.
    end = change._replace(after=released(change.after, role)).shown()
    return msgspec.to_builtins(replace(end, action=Action.RELEASE))


def show(preview: dict[str, Any]) -> None:
    for template in preview["templates"]:
        if template["changes"] or template["notes"]:
            dry = " (dry run: not applied)" if template["dryRun"] else ""
            title = f"{template['name']}: {template['current']} of {template['desired']} Nodes{dry}"
            _show_part(title, template["changes"], template["notes"])
    if preview["spareLabels"]:
        _show_part("Spares", preview["spareLabels"], [])
    real = [template["changes"] for template in preview["templates"] if not template["dryRun"]]
    count = sum(map(len, [*real, preview["spareLabels"]]))
    click.echo(f"{count or 'No'} {'Node' if count <= 1 else 'Nodes'} would change.")


def _show_part(title: str, changes: list[dict[str, Any]], notes: list[str]) -> None:
    click.secho(printable(title), bold=True)
    for change in changes:
        click.echo(printable(f"  {change['action']} {change['node']}: {change['why']}"))
        for line in change.get("diff", ()):
            click.secho(f"    {printable(line)}", fg=_COLOURS.get(line[0]))
    for note in notes:
        click.secho(f"  ! {printable(note)}", fg="yellow")
    click.echo()
