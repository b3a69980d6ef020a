"""`watchbill lease cordon` and `uncordon`: take Pools out of use, and bring them back."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import click

from k8score import ApiError, Client, Cluster, Error, Key, now, parse_duration, printable
from watchbill_lease.api import CORDON_REASON, Pool, Window
from watchbill_lease.cli.listings import print_rows
from watchbill_lease.cli.snapshot import cluster_verb, namespace_of, snapshot
from watchbill_lease.decisions.maintenance import spoken

_LOOK_SECONDS, _LONGEST_PAUSE = 1.0, 10

_pool_option = click.option("--pool", help="The Pool's name.")
_server_option = click.option("--server", help="Every Pool of this vCenter.")


def _time(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = now() + timedelta(seconds=round(parse_duration(text, days=True)))
    except ValueError:
        try:
            time = datetime.fromisoformat(text).astimezone().replace(microsecond=0)
        except (ValueError, OverflowError):
            raise click.BadParameter(
                "expected a duration or a time, as in 4h or 2027-01-09T18:00Z"
            ) from None
    if time <= now():
        raise click.BadParameter(f"{spoken(time)} is over")
    return time


@click.command()
@_pool_option
@_server_option
@click.option("--reason", default="", help="What waiters are told.")
@click.option(
    "--until",
    callback=_time,
    help="Open it again then, or after this long, by a maintenance window.",
)
@click.option(
    "--wait", is_flag=True, help="Return when the holders are gone, and show who is left."
)
@cluster_verb
async def cordon(
    cluster: Cluster,
    pool: str | None,
    server: str | None,
    reason: str,
    until: datetime | None,
    wait: bool,
) -> None:
    """Let a pool take no new leases."""
    if len(reason) > 200:
        raise click.BadParameter("may have at most 200 characters", param_hint="--reason")

    def close(it: Pool) -> dict[str, Any]:
        if until:
            ahead = [window for window in it.spec.maintenance if window.end > now()]
            # It begins a minute ago, so that it holds at once although clocks differ.
            window = Window(start=now() - timedelta(minutes=1), end=until, reason=reason)
            return {"spec": {"maintenance": [*ahead, window]}}
        if it.spec.no_schedule and reason in ("", it.metadata.annotations.get(CORDON_REASON)):
            return {}
        notes = {"annotations": {CORDON_REASON: reason or None}}
        return {"metadata": notes, "spec": {"noSchedule": True}}

    async with cluster.connect() as client:
        pools = await _chosen(client, namespace_of(cluster, client), pool, server)
        for it in pools:
            written = await _change(client, it, close)
            if until and written and not written.spec.maintenance:
                raise Error("the installed CRD has no spec.maintenance, so --until cannot work")
            done = f"cordoned until {spoken(until)}" if until else "cordoned"
            click.echo(f"pool {it.metadata.name}: {done if written else 'unchanged'}")
        if wait:
            await _drained(client, pools)


@click.command()
@_pool_option
@_server_option
@cluster_verb
async def uncordon(cluster: Cluster, pool: str | None, server: str | None) -> None:
    """Let a pool take leases again. It ends a maintenance window that has begun."""

    def reopen(it: Pool) -> dict[str, Any]:
        windows = it.spec.maintenance
        if not (it.spec.no_schedule or any(w.start <= now() < w.end for w in windows)):
            return {}
        ahead = [window for window in windows if window.start > now()]
        spec = {"noSchedule": False, "maintenance": ahead or None}
        return {"metadata": {"annotations": {CORDON_REASON: None}}, "spec": spec}

    async with cluster.connect() as client:
        for it in await _chosen(client, namespace_of(cluster, client), pool, server):
            written = await _change(client, it, reopen)
            click.echo(f"pool {it.metadata.name}: {'uncordoned' if written else 'unchanged'}")


async def _chosen(
    client: Client, namespace: str, pool: str | None, server: str | None
) -> list[Pool]:
    if bool(pool) == bool(server):
        raise click.UsageError("give either --pool or --server")
    if pool:
        return [await client.get(Pool, Key(namespace, pool))]
    if not (pools := [it for it in await client.list(Pool, namespace) if it.spec.server == server]):
        raise Error(f"no pool in the namespace {namespace} has the server {server}")
    return pools


async def _change(
    client: Client, pool: Pool, patch_for: Callable[[Pool], dict[str, Any]]
) -> Pool | None:
    async def write(current: Pool) -> Pool | None:
        return await client.patch(current, patch) if (patch := patch_for(current)) else None

    return await client.retry_on_conflict(pool, write)


async def _drained(client: Client, pools: list[Pool]) -> None:
    """It pauses before its first look, since a grant may have been on its way."""
    names, shown, pause = {it.metadata.name for it in pools}, None, _LOOK_SECONDS
    while shown != []:
        await asyncio.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)
        try:
            state = await snapshot(client, pools[0].metadata.namespace)
        except ApiError as error:
            if error.refused:
                raise
            click.echo(printable(f"cannot read the holders: {error}"), err=True)
            continue
        rows = [
            {
                "holder": lease,
                "job": grant.job or state.leases[lease].job_name,
                "pools": list(grant.pools),
                "ends": spoken(grant.ends_at) if grant.ends_at else "",
            }
            for lease, grant in sorted(state.holdings.grants.items())
            if not names.isdisjoint(grant.pools)
        ]
        if rows and rows != shown:
            click.echo()
            print_rows(rows)
        shown = rows
    click.echo("No holder is left.")
