"""`watchbill canary serve`."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

import k8score
from watchbill_canary.api import KINDS
from watchbill_canary.cli import flags
from watchbill_canary.controllers.selection import Selection
from watchbill_canary.history import database
from watchbill_canary.history.retention import Retention
from watchbill_canary.probe.policy import Policy
from watchbill_canary.scheduling import metrics
from watchbill_canary.server.oidc import Provider
from watchbill_canary.service import Options, setup

_PATTERNS = "Patterns with * and !, separated by commas."


# The original's name and Lease, so that its Events go on and the two never run together.
@k8score.serve_command("canary-checker", election_id="bc88107d.flanksource.com")
@click.argument("paths", metavar="[FILE...]", nargs=-1)
@click.option(
    "--api-bind-address",
    type=k8score.ADDRESS,
    default=":8080",
    help="Serves the page, the API and webhooks, and /metrics if that address is equal. 0 is off.",
)
@click.option(
    "--api-token-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Holds the bearer token for /run and /api/push, which are off without one.",
)
@click.option(
    "--db",
    envvar="DB_URL",
    default="",
    help="A SQLite path or a postgres:// URL. [default: $DB_URL, or in $XDG_STATE_HOME/watchbill]",
)
@k8score.bool_option("--sharded", help="Share the work among all replicas. Needs PostgreSQL.")
@click.option("--name", default="local", help="The API's runnerName.")
@click.option("--httpPort", "http_port", type=click.IntRange(0, 65535), help="Of API and metrics.")
@click.option("--include-namespace", multiple=True, help=f"Only these namespaces. {_PATTERNS}")
@click.option("--include-canary", multiple=True, help=f"Only these names. {_PATTERNS}")
@click.option(
    "--include-labels",
    multiple=True,
    metavar="KEY=PATTERN,...",
    help="Only Canaries whose labels match.",
)
@click.option("--metric-labels-allowlist", multiple=True, help="Check labels to add to metrics.")
@k8score.bool_option("--log-pass", help="Log every result that passes.")
@k8score.bool_option("--log-fail", help="Log every result that fails.")
@click.option(
    "--external-url",
    default="",
    help="Where people reach the page, for links in messages and for the login.",
)
@click.option(
    "--watchdog-url",
    envvar="WATCHDOG_URL",
    default="",
    help="Is called regularly while checks run, so that their end is noticed. Or $WATCHDOG_URL.",
)
@click.option(
    "--watchdog-interval", type=k8score.DURATION, default="1m", help="Between those calls."
)
@click.option(
    "--status-page-bind-address",
    type=k8score.ADDRESS,
    default="0",
    help="Serves the StatusPages, with no login. 0 is off.",
)
@k8score.bool_option(
    "--login", help="Show readers only the namespaces whose Canaries they may list."
)
@click.option("--oidc-issuer-url", default="", help="Lets people log in there. Implies --login.")
@click.option("--oidc-client-id", default="", help="Ours, at that provider.")
@click.option(
    "--oidc-client-secret-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Holds the secret of that client.",
)
@click.option("--oidc-scopes", default="openid email", help="What to ask for, such as groups too.")
@click.option("--oidc-username-claim", default="email", help="Gives the Kubernetes user.")
@click.option("--oidc-groups-claim", default="groups", help="Gives the Kubernetes groups.")
@click.option("--oidc-username-prefix", default="", help="As the API server puts before a user.")
@click.option("--oidc-groups-prefix", default="", help="As the API server puts before a group.")
@flags.policy_options(flags.SERVICE_POLICY)
@click.option("-v", "verbosity", count=True, hidden=True)
@k8score.bool_option("--json-logs", hidden=True)
@k8score.bool_option("--executor", default=True, hidden=True)
@click.option("--otel-collector-url", hidden=True)
@click.option("--otel-service-name", hidden=True)
@k8score.ignored_flags(
    switches="enable-leader-election disable-postgrest db-migrations debug",
    values="default-window junit-results-container-image-name allowed-cors",
)
@flags.mission_control("--upstream-host", "--upstream-user", "--upstream-password")
@flags.mission_control("--agent-name", "--artifact-connection")
def serve(
    settings: k8score.Settings,
    paths: tuple[str, ...],
    api_bind_address: str,
    db: str,
    sharded: bool,
    http_port: int | None,
    include_namespace: tuple[str, ...],
    include_canary: tuple[str, ...],
    include_labels: tuple[str, ...],
    metric_labels_allowlist: tuple[str, ...],
    policy: Policy,
    verbosity: int,
    json_logs: bool,
    executor: bool,
    otel_collector_url: str | None,
    otel_service_name: str | None,
    **others: Any,
) -> None:
    """Run Canaries on their schedules.

    They come from the cluster, or from the files if any are named.
    """
    labels = [pair.partition("=") for pair in flags.listed(include_labels)]
    if not all(equals for _, equals, _ in labels):
        raise click.UsageError("--include-labels takes KEY=PATTERN")
    metric_labels = flags.listed(metric_labels_allowlist)
    try:
        for label in metric_labels:
            metrics.label_name(label)
        retention = Retention.of(policy.properties)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    try:  # the original's chart gives the variable's name
        store = database.at((os.environ.get(db, "") if db == "DB_URL" else db).strip())
    except ValueError as error:
        raise click.UsageError(f"--db: {error}") from None
    if sharded:
        if paths or not isinstance(store, database.Postgres):
            raise click.UsageError("--sharded needs a cluster, and a postgres:// URL in --db")
        settings = replace(settings, leader_elect=False)

    if http_port is not None:
        api_bind_address = f":{http_port}"
        if settings.metrics_bind_address == ":8080":
            settings = replace(settings, metrics_bind_address=api_bind_address)
    if verbosity:
        settings = replace(settings, log_level="debug")
    if json_logs:
        settings = replace(settings, log_format="json")
    if otel_collector_url:
        scheme = "" if "://" in otel_collector_url else "http://"
        os.environ.setdefault("OTEL_EXPORTER_OTLP_ENDPOINT", scheme + otel_collector_url)
        os.environ.setdefault("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        os.environ.setdefault("OTEL_SERVICE_NAME", otel_service_name or settings.name)
    if "service.name=" not in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""):
        os.environ.setdefault("OTEL_SERVICE_NAME", "watchbill-canary")  # the dashboard's job

    provider = {k[5:]: others.pop(k) for k in list(others) if k.startswith("oidc_")}
    others["provider"] = Provider(**provider) if provider["issuer_url"] else None
    others["login"] |= bool(others["provider"])
    others["external_url"] = others["external_url"].rstrip("/")
    _check_addresses(others, api_bind_address, settings.metrics_bind_address)

    names = include_canary if executor else ("!*",)
    selection = Selection(include_namespace, names, tuple((k, v) for k, _, v in labels))
    options = Options(
        policy,
        selection,
        api_bind_address,
        store,
        retention,
        paths,
        metric_labels,
        sharded,
        **others,
    )
    k8score.run(settings, partial(setup, options=options), KINDS, cluster=not paths)


def _check_addresses(given: dict[str, Any], api: str, metrics: str) -> None:
    def shared(a: str, b: str) -> bool:
        return a.rpartition(":")[2] == b.rpartition(":")[2] != "0"

    for name in ("external_url", "watchdog_url"):
        if given[name] and not given[name].startswith(("http://", "https://")):
            raise click.UsageError(
                f"--{name.replace('_', '-')} must start with http:// or https://"
            )
    if given["watchdog_interval"] < 1:
        raise click.UsageError("--watchdog-interval must be at least 1s")
    provider = given["provider"]
    if provider and not (
        provider.client_id and provider.client_secret_file and given["external_url"]
    ):
        raise click.UsageError(
            "--oidc-issuer-url needs --oidc-client-id, --oidc-client-secret-file and --external-url"
        )
    if given["login"] and shared(api, metrics):
        raise click.UsageError(
            "/metrics has no login, so --login needs --api-bind-address on another port"
        )
    if any(shared(given["status_page_bind_address"], other) for other in (api, metrics)):
        raise click.UsageError(
            "--status-page-bind-address is public, so it needs a port of its own"
        )
