"""Fails while an Alertmanager has alerts, unless a test or a transform judges them."""

from typing import Any

from msgspec import field

from probing.clients import passwords
from probing.clients.web import logins
from probing.clients.web.tls import Trust
from probing.clients.web.visit import Request, Visit, parse_url
from probing.probe import Context, Failure, Result, deadline
from probing.probe.fields import Connected
from probing.text import some_of

SECONDS = 60
_REMEDY = "start the url with https://, or with http:// to send it without TLS"
_WORKLOADS = ["deployment", "daemonset", "statefulset", "cronjob_name", "job_name", "pod"]
_WORKLOADS += ["nodename"]


class Alertmanager(Connected):
    alerts: tuple[str, ...] = ()
    """Regular expressions that the name of an alert must all match."""
    ignore: tuple[str, ...] = ()
    filters: dict[str, str] | None = None
    """Labels, and regular expressions that they must match."""
    exclude_filters: dict[str, str] | None = field(default=None, name="exclude_filters")
    """Labels, and values that they must not have."""

    def validate(self) -> None:
        self.require(url=self.target)


async def probe(spec: Alertmanager, context: Context, result: Result) -> None:
    text, username, password = await context.connection(spec)
    url = parse_url(text if "://" in text else f"http://{text}")
    url, username, password = logins.credentials(url, username, password, context)
    login = await logins.with_password(username, password, context)
    if password and "://" not in text:
        passwords.refuse_plain(url.host or "", _REMEDY)
    matchers = [
        *(("alertname=~", value) for value in spec.alerts),
        *(("alertname!~", value) for value in spec.ignore),
        *((f"{name}=~", value) for name, value in (spec.filters or {}).items()),
        *((f"{name}!=", value) for name, value in (spec.exclude_filters or {}).items()),
    ]
    url = (url / "api/v2/alerts").with_query([("filter", m + _quoted(v)) for m, v in matchers])
    with Visit(context, await Trust.of(None, context)) as visit:
        async with deadline(context.timeout(SECONDS)):
            reply = await visit.fetch(Request(url), login)
    if reply.status != 200:
        said = context.redactor.text(reply.text).strip()[:200]
        raise Failure(f"{url.host} answered {reply.status} {said}")
    try:
        if not isinstance(alerts := reply.json(), list):
            raise TypeError
        found = [_alert(alert) for alert in alerts]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Failure(f"{url.host} does not answer as Alertmanager does") from None
    result.data["results"] = {"alerts": found}
    firing = sorted(it["name"] for it in found if it["state"] != "suppressed")
    if firing and not spec.test and context.judges_findings(spec):
        result.fail(f"firing: {some_of(firing)}")


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _alert(alert: dict[str, Any]) -> dict[str, Any]:
    labels, annotations = alert["labels"], alert.get("annotations") or {}
    workload = next(filter(None, map(labels.get, _WORKLOADS)), None)
    container = labels.get("container") if labels.get("container") != labels.get("job") else None
    parts = (*map(labels.get, ("alertname", "namespace", "node")), workload, container)
    texts = map(annotations.get, ("message", "description", "summary"))
    return {
        "name": "/".join(filter(None, parts)),
        "message": next(filter(None, texts), ""),
        "labels": labels,
        "annotations": annotations,
        "fingerprint": alert.get("fingerprint", ""),
        "state": (alert.get("status") or {}).get("state", "active"),
    }
