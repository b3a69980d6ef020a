"""`watchbill nodes`, with one module for each verb."""

import click

from k8score.verbs import Verbs

_VERBS = {
    "abort": "abort.command",
    "adopt": "adopt.adopt",
    "check-power": "check_power.command",
    "plan": "plan.command",
    "rebalance": "moves.rebalance",
    "retire": "retire.command",
    "return": "return_node.command",
    "rollout": "moves.rollout",
    "serve": "serve.serve",
    "status": "status.command",
}


@click.group(cls=Verbs, verbs=_VERBS)
def main() -> None:
    """Give spare Nodes their roles."""
