"""Lists an Alertmanager's alerts, for a transform to turn into checks."""

from typing import Any

from msgspec import field

from watchbill_canary.clients.web import logins
from watchbill_canary.clients.web.tls import Trust
from watchbill_canary.clients.web.visit import Request, Visit, parse_url
from watchbill_canary.probe.context import Context, deadline
from watchbill_canary.probe.fields import Connected
from watchbill_canary.probe.results import Failure, Result

SECONDS = 60
_WORKLOADS = (
    "deployment",
    "daemonset",
    "statefulset",
    "cronjob_name",
    "job_name",
    "pod",
    "nodename",
)


class Alertmanager(Connected):
    alerts: tuple[str, ...] = ()
    """Regular expressions that the name of an alert must all match."""
    ignore: tuple[str, ...] = ()
    filters: dict[str, str] | None = None
    """Labels, and regular expressions that they must match."""
    exclude_filters: dict[str, str] | None = field(default=None, name="exclude_filters")
    """Labels, and values that they must not have."""

    @property
    def target(self) -> str:
        return self.url or self.connection

    def templates(self) -> list[str]:
        return [self.url]

    def validate(self) -> None:
        if not self.target:
            raise ValueError("url is missing")


async def probe(spec: Alertmanager, context: Context, result: Result) -> None:
    text, username, password = await context.connection(spec)
    url = parse_url(text if "://" in text else f"http://{text}")
    url, username, password = logins.credentials(url, username, password, context)
    matchers = [
        *(("alertname=~", value) for value in spec.alerts),
        *(("alertname!~", value) for value in spec.ignore),
        *((f"{name}=~", value) for name, value in (spec.filters or {}).items()),
        *((f"{name}!=", value) for name, value in (spec.exclude_filters or {}).items()),
    ]
    url = (url / "api/v2/alerts").with_query([("filter", m + _quoted(v)) for m, v in matchers])
    with Visit(context, await Trust.of(None, context)) as visit:
        async with deadline(SECONDS):
            reply = await visit.fetch(
                Request(url), await logins.with_password(username, password, context)
            )
    if reply.status != 200:
        said = context.redactor.text(reply.text).strip()[:200]
        raise Failure(f"{url.host} answered {reply.status} {said}")
    try:
        if not isinstance(alerts := reply.json(), list):
            raise TypeError
        result.data["results"] = {"alerts": [_alert(alert) for alert in alerts]}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Failure(f"{url.host} does not answer as Alertmanager does") from None


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _alert(alert: dict[str, Any]) -> dict[str, Any]:
    labels, annotations = alert["labels"], alert.get("annotations") or {}
    workload = next(filter(None, map(labels.get, _WORKLOADS)), None)
    container = labels.get("container") if labels.get("container") != labels.get("job") else None
    parts = (*map(labels.get, ("alertname", "namespace", "node")), workload, container)
    return {
        "name": "/".join(filter(None, parts)),
        "message": next(
            filter(None, map(annotations.get, ("message", "description", "summary"))), ""
        ),
        "labels": labels,
        "annotations": annotations,
        "fingerprint": alert.get("fingerprint", ""),
    }
