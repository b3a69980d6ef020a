"""`watchbill nodes`, with one module for each verb."""

import click

from k8score import adopt_command
from watchbill_nodes.api import KINDS
from watchbill_nodes.cli import by_hand, plan, serve, status
from watchbill_nodes.controllers.adopt import denying_policy

_ADOPT = adopt_command("nodes", KINDS, denying_policy)
_BY_HAND = (by_hand.return_node, by_hand.retire, by_hand.rollout, by_hand.rebalance)


@click.group(commands=[serve.serve, plan.command, status.command, _ADOPT, *_BY_HAND])
def main() -> None:
    """Give spare Nodes their roles."""
