"""`watchbill lease serve`."""

from typing import Any

import click

import k8score
from k8score.flags import ADDRESS, DURATION, bool_option
from watchbill_lease.api import KINDS
from watchbill_lease.scheduler.annotations import Options
from watchbill_lease.scheduler.demand import LARGEST_JOB
from watchbill_lease.service import setup
from watchbill_lease_boskos.server import serve_boskos


@k8score.serve_command("watchbill-lease")
@bool_option(
    "--multi-tenant-fallback", help="Give a multi-tenant lease a single-tenant network if need be."
)
@click.option(
    "--unschedulable-grace",
    type=DURATION,
    default="30s",
    help="How long no pool must match a lease before it fails.",
)
@click.option(
    "--network-cooldown",
    type=DURATION,
    default="0s",
    help="How long a released network stays out of use.",
)
@click.option(
    "--job-window",
    type=DURATION,
    default="10s",
    help="How long a job with no stated size is gathered, to be placed as one. 0 waits for none.",
)
@click.option(
    "--max-job-size",
    type=click.IntRange(1, LARGEST_JOB),
    default=4,
    help="How many leases a job with no stated size can ask for without any deadlock.",
)
@click.option(
    "--restore-grace",
    type=DURATION,
    default="30s",
    help="How long restored objects stay out of new grants, after the last one has come.",
)
@click.option(
    "--boskos-bind-address",
    type=ADDRESS,
    default="0",
    help="Serves Boskos' API to callers with a ServiceAccount's token. 0 is off.",
)
def serve(settings: k8score.Settings, boskos_bind_address: str, **options: Any) -> None:
    """Run the lease controllers."""

    def with_boskos(manager: k8score.Manager) -> None:
        setup(manager, Options(**options))
        if boskos_bind_address != "0":
            serve_boskos(manager, boskos_bind_address)

    k8score.run(settings, with_boskos, KINDS, trim_heap=True)
