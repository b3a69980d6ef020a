"""`watchbill nodes`, with one module for each verb."""

import click

from watchbill_nodes.cli import adopt, plan, serve, status


@click.group(commands=[serve.serve, plan.command, status.command, adopt.command])
def main() -> None:
    """Give spare Nodes their roles."""
