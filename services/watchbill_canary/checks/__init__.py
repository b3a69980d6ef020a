"""The table of check types. Each is one module with its spec and its probe.

A probe gets its spec, a Context and a passing Result. It calls `result.fail` for what its
built-in rule rejects and puts its variables in `result.data`. It raises Failure if it got no
answer, and Invalid if its configuration is at fault. It sets its own deadline, closes what it
opens even when cancelled, and gets its driver with `drivers.load` when it runs.
"""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from watchbill_canary.checks import (
    alertmanager,
    dns,
    exec,
    folder,
    http,
    icmp,
    kubernetes,
    kubernetes_resource,
    prometheus,
    tcp,
    webhook,
)
from watchbill_canary.context import Context
from watchbill_canary.fields import Open
from watchbill_canary.results import Invalid, Result


class CheckType(NamedTuple):
    spec: Any
    """A subclass of Check, or Open for a type that does not run."""
    probe: Callable[[Any, Context, Result], Awaitable[None]]
    variables: tuple[str, ...] = ()
    """Those that it adds to what every expression sees."""
    result_type: str = ""
    """Its name in results and metrics, if that is not its key."""
    single: bool = False
    """The spec holds one and not a list, and it is called instead of being scheduled."""
    retried: bool = True
    """False if the probe applies `retries` itself, or has nothing to try again."""
    cleanup: Callable[[Any, Context], Awaitable[None]] | None = None
    """Removes what outlives a run, when the check or its Canary goes."""
    refusal: str = ""


def _refused(reason: str, result_type: str = "") -> CheckType:
    async def probe(spec: object, context: Context, result: Result) -> None:
        raise Invalid(reason)

    return CheckType(Open, probe, result_type=result_type, refusal=reason)


def _unsupported(key: str, result_type: str = "") -> CheckType:
    return _refused(f"Watchbill does not run {key} checks", result_type)


def _removed(key: str, result_type: str = "") -> CheckType:
    async def probe(spec: object, context: Context, result: Result) -> None:
        result.fail(reason)

    reason = f"the {key} check type was removed; use kubernetesResource or exec"
    return CheckType(Open, probe, result_type=result_type, retried=False, refusal=reason)


# Checks run in this order.
CHECK_TYPES: dict[str, CheckType] = {
    "alertmanager": CheckType(alertmanager.Alertmanager, alertmanager.probe),
    "awsConfig": _unsupported("awsConfig", "awsconfig"),
    "awsConfigRule": _unsupported("awsConfigRule", "awsconfigrule"),
    "azureDevops": _unsupported("azureDevops", "azuredevops"),
    "catalog": _refused("catalog checks need Mission Control's database, which Watchbill lacks"),
    "cloudwatch": _unsupported("cloudwatch"),
    "containerd": _removed("containerd", "containerdPull"),
    "containerdPush": _removed("containerdPush"),
    "databaseBackup": _unsupported("databaseBackup", "databasebackupcheck"),
    "dns": CheckType(dns.Dns, dns.probe),
    "docker": _removed("docker", "dockerPull"),
    "dockerPush": _removed("dockerPush"),
    "dynatrace": _unsupported("dynatrace"),
    "elasticsearch": _unsupported("elasticsearch"),
    "exec": CheckType(exec.Exec, exec.probe),
    "folder": CheckType(folder.Folder, folder.probe),
    "gitProtocol": _removed("gitProtocol"),
    "github": _removed("github"),
    "helm": _removed("helm"),
    "http": CheckType(http.Http, http.probe, http.VARIABLES),
    "icmp": CheckType(icmp.Icmp, icmp.probe),
    "jmeter": _unsupported("jmeter"),
    "junit": _unsupported("junit"),
    "kubernetes": CheckType(kubernetes.Kubernetes, kubernetes.probe),
    "kubernetesResource": CheckType(
        kubernetes_resource.KubernetesResource,
        kubernetes_resource.probe,
        kubernetes_resource.VARIABLES,
        "kubernetes_resource",
        retried=False,
        cleanup=kubernetes_resource.cleanup,
    ),
    "ldap": _unsupported("ldap"),
    "mongodb": _unsupported("mongodb"),
    "mssql": _unsupported("mssql"),
    "mysql": _unsupported("mysql"),
    "namespace": _removed("namespace"),
    "opensearch": _unsupported("opensearch"),
    "pod": _removed("pod"),
    "postgres": _unsupported("postgres"),
    "prometheus": CheckType(prometheus.Prometheus, prometheus.probe, ("value", "firstResult")),
    "pubsub": _unsupported("pubsub"),
    "redis": _unsupported("redis"),
    "restic": _unsupported("restic"),
    "s3": _unsupported("s3"),
    "tcp": CheckType(tcp.Tcp, tcp.probe),
    "webhook": CheckType(webhook.Webhook, webhook.probe, single=True, retried=False),
}
