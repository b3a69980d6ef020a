"""The services' CRDs: `watchbill crds` prints them, and `up` and Tilt install them."""

import asyncio
from collections.abc import Iterable
from typing import Any

import click

import k8score
from watchbill.catalog import SERVICES, load


class _Status(k8score.Model):
    conditions: k8score.Conditions | None = None


class _Definition(k8score.Object):
    resource = k8score.builtin.CUSTOM_RESOURCE_DEFINITION
    status: _Status = _Status()

    @property
    def established(self) -> bool:
        found = k8score.find_condition(self.status.conditions or (), "Established")
        return bool(found and found.status == "True")


async def install(client: k8score.Client, services: Iterable[str]) -> None:
    """Returns once they are served. `kubectl wait` would fail on one that has no conditions yet."""
    for crd in [await client.apply(_Definition, it) for it in definitions(services)]:
        while not (await client.get(_Definition, crd.key)).established:  # noqa: ASYNC110
            await asyncio.sleep(0.1)


def definitions(services: Iterable[str]) -> list[dict[str, Any]]:
    return [k8score.crd(kind) for service in services for kind in load(service, "api").KINDS]


@click.command()
@click.argument("service", required=False, type=click.Choice(list(SERVICES)))
def main(service: str | None) -> None:
    """Print the CustomResourceDefinitions of one service, or of all, as YAML."""
    click.echo(k8score.dump_yaml(definitions([service] if service else SERVICES)), nl=False)
