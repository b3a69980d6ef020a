"""`watchbill canary status`: how many Canaries pass, and why the others do not."""

from collections import Counter
from typing import Any

import click

import k8score
from watchbill_canary.api import Canary, CanaryStatus

_STATES = ("Passed", "Failed", "Invalid", "Paused", "Pending")


async def report(client: k8score.Client, namespace: str) -> dict[str, Any]:
    """Covers every namespace, if `namespace` is empty."""
    canaries = await client.list(Canary, namespace)
    counts = Counter(map(_state, canaries))
    failing = [
        {
            "namespace": canary.metadata.namespace,
            "name": canary.metadata.name,
            "status": canary.status.status,
            "since": canary.status.last_transitioned_time,
            "uptime1h": canary.status.uptime1h,
            "error": canary.status.error_message or canary.status.message,
        }
        for canary in canaries
        if canary.status and _state(canary) in ("Failed", "Invalid")
    ]
    return {"counts": {state: counts[state] for state in _STATES}, "failing": failing}


def _state(canary: Canary) -> str:
    """A verdict on an earlier spec does not count."""
    status = canary.status or CanaryStatus()
    if canary.paused:
        return "Paused"
    current = status.observed_generation == canary.metadata.generation
    return status.status if current and status.status in _STATES else "Pending"


def show(found: dict[str, Any]) -> None:
    counts = [f"{count} {state.lower()}" for state, count in found["counts"].items() if count]
    click.echo(", ".join(counts) or "No Canaries")
    if found["failing"]:
        click.echo()
        rows = [
            [
                f"{row['namespace']}/{row['name']}",
                row["status"],
                row["since"]
                and k8score.format_duration((k8score.now() - row["since"]).total_seconds()),
                row["uptime1h"],
                row["error"][:200],
            ]
            for row in found["failing"]
        ]
        k8score.print_table(["Canary", "Status", "For", "Uptime 1h", "Error"], rows)


status = k8score.status_command(
    report,
    show,
    "Count the Canaries by verdict and show failures.\n\n"
    "It covers all namespaces unless -n names one.",
)
