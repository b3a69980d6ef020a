"""`watchbill crds`."""

from collections.abc import Iterable
from typing import Any

import click

import k8score
from watchbill.catalog import SERVICES, load


def definitions(services: Iterable[str]) -> list[dict[str, Any]]:
    return [k8score.crd(kind) for service in services for kind in load(service, "api").KINDS]


@click.command()
@click.argument("service", required=False, type=click.Choice(list(SERVICES)))
def main(service: str | None) -> None:
    """Print the CustomResourceDefinitions of one service, or of all, as YAML."""
    click.echo(k8score.dump_yaml(definitions([service] if service else SERVICES)), nl=False)
