"""`watchbill lease explain`: why one lease waits."""

import click

from k8score import Cluster, Error, output_option, print_json, printable
from watchbill_lease.api import PENDING, Lease
from watchbill_lease.cli.listings import Rows, print_rows, state_of
from watchbill_lease.cli.snapshot import cluster_verb, read
from watchbill_lease.decisions.reasons import DEADLOCKED, obstacle, usable_vlans, why_waiting
from watchbill_lease.decisions.state import NamespaceState


@click.command()
@click.argument("name")
@output_option
@cluster_verb
async def explain(cluster: Cluster, name: str, output: str) -> None:
    """Give a lease's place, and say why it waits."""
    state = await read(cluster)
    if not (lease := state.leases.get(name)):
        raise Error(f"there is no lease {name} in this namespace")
    demand, free = state.demand(lease), state.free()
    grant = state.holdings.grants.get(name)
    position, way_out, shared = None, "", []
    if grant:
        summary = f"holds {', '.join(grant.pools)} with {', '.join(grant.networks)}"
    elif name in state.queue.by_name:
        reason, message, position = why_waiting(state, name)
        summary = f"number {position} in the queue; {message}"
        shared = free.shareable(state.queue.job_of(name).request.held)
        way_out = _way_out(state, lease) if reason == DEADLOCKED else ""
    else:
        summary = lease.fulfillment.message or "it is not in the queue"
    rows: Rows = [
        {
            "pool": offer.name,
            "free vcpus": free.vcpus(offer),
            "free memory": free.memory(offer),
            "free networks": len(usable_vlans(free, demand, shared, offer)),
            "verdict": obstacle(free, demand, shared, offer) or "has room",
        }
        for offer in state.inventory.offers.values()
        if not grant
    ]
    offers = [] if grant else state.feasibility.matches.offers(demand)
    dirty: Rows = [
        {"network": network, "state": state_of(state, network)}
        for network in state.dirty()
        if any(network in offer.networks for offer in offers)
    ]
    phase = lease.phase or PENDING
    if output == "json":
        found = {"phase": phase, "position": position, "summary": summary, "pools": rows}
        print_json(found | {key: it for key, it in (("wayOut", way_out), ("dirty", dirty)) if it})
        return
    click.echo(printable(f"{name} is {phase}: {summary}"))
    if way_out:
        click.echo("\nNo grant is revoked, so end one job. This ends the last in the queue:")
        click.echo(f"  {way_out}")
    for table in filter(None, (rows, dirty)):
        click.echo()
        print_rows(table)


def _way_out(state: NamespaceState, lease: Lease) -> str:
    job = state.deadlocked[-1]
    names = sorted([*state.holdings.of_job[job.key], *(waiter.name for waiter in job.waiters)])
    return f"kubectl -n {lease.metadata.namespace} delete {Lease.resource.name} {' '.join(names)}"
