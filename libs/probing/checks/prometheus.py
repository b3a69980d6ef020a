"""Runs an instant PromQL query."""

import re
from typing import Any
from urllib.parse import urlencode

from msgspec import convert, field, structs

from probing.clients.web import aws, logins
from probing.clients.web.tls import Trust
from probing.clients.web.visit import Login, Request, Visit, parse_url
from probing.probe import Context, Failure, Invalid, Result, deadline, quoting
from probing.probe.fields import Connected, EnvVar, SigV4, Tls

SECONDS = 60
_LONGEST_GET = 2000
# How CEL, JavaScript and a template ask whether there are any series.
_COUNTING = re.compile(
    r"\bsize\(\s*results\s*\)|\bresults\s*(\.size\(|\.length\b|[=!]=\s*\[\s*\])|\blen\s+\.results\b"
)


class OAuthClient(logins.OAuth):
    client_id: EnvVar | None = field(default=None, name="clientID")
    client_secret: EnvVar | None = None


class Prometheus(Connected):
    query: str = ""
    allow_empty: bool = False
    """An answer with no series may pass. It also may with a transform, or a test that counts."""
    host: str = ""
    """Refused: use url."""
    bearer: EnvVar | None = None
    oauth: OAuthClient | None = None
    tls: Tls | None = None
    headers: tuple[EnvVar, ...] = ()
    digest: bool = False
    ntlm: bool = False
    ntlmv2: bool = False
    aws_sig_v4: SigV4 | None = None

    def quotes(self) -> dict[str, quoting.Quote]:
        return {"query": quoting.promql}

    def validate(self) -> None:
        if self.host:
            raise ValueError("host was replaced by url")
        self.require(query=self.query)
        if self.allow_empty and self.mark_fail_on_empty:
            raise ValueError("give either allowEmpty or markFailOnEmpty")

    @property
    def expects_empty(self) -> bool:
        """Any other test would hold for want of data, as `value < 1` and `results.all` do."""
        test = self.test.expression if self.test else None
        return self.allow_empty or bool(test and _COUNTING.search(test.source))


async def probe(spec: Prometheus, context: Context, result: Result) -> None:
    text, username, password = await context.connection(spec)
    if not (text := text or context.policy.prometheus_url):
        raise Invalid("url is missing, and the service was started without --prometheus")
    url, username, password = logins.credentials(parse_url(text), username, password, context)
    url = url.joinpath("api/v1/query").with_query(url.query)
    request = Request(url, headers=await logins.headers(spec.headers, context))
    if len(form := urlencode({"query": spec.query})) <= _LONGEST_GET:
        request.url = url.update_query(query=spec.query)
    else:
        request.method, request.body = "POST", form.encode()
        request.headers["Content-Type"] = "application/x-www-form-urlencoded"
    with Visit(context, await Trust.of(spec.tls, context)) as visit:
        async with deadline(context.timeout(SECONDS)):
            reply = await visit.fetch(
                request, await _login(spec, username, password, visit, context)
            )
    try:
        answer = reply.json()
        if answer["status"] != "success":
            raise Failure(f"the query failed: {answer['error']}")
        series = _series(answer["data"]["resultType"], answer["data"]["result"])
        first = series[0] if series else {}
        named = {name: value for name, value in first.items() if name not in ("value", "values")}
        labels = convert(named, dict[str, str])
    except (ValueError, LookupError, TypeError, OverflowError):
        raise Failure(f"{url.host} answered {reply.status}, and not as Prometheus does") from None

    result.data |= {"results": series, "value": first.get("value", 0.0), "firstResult": first}
    result.check = structs.replace(result.check, labels=labels | result.check.labels)
    if spec.mark_fail_on_empty and not series:
        result.fail("the query gave no series")
    elif not (series or spec.expects_empty) and context.judges_findings(spec):
        result.fail("the query gave no series; if that is in order, set allowEmpty")


async def _login(
    spec: Prometheus, username: str, password: str, visit: Visit, context: Context
) -> Login | None:
    if client := spec.oauth:
        secret = await context.value(client.client_secret, secret=True)
        client_id = await context.value(client.client_id)
        return await logins.oauth(client, client_id, secret, visit, context)
    if sigv4 := spec.aws_sig_v4:
        return aws.signed(await aws.credentials(sigv4, context), sigv4.service or "aps")
    stored = await context.stored_connection(spec.connection)
    if token := await context.value(spec.bearer, secret=True) or stored.get("bearer"):
        return logins.authorized(f"Bearer {token.strip()}")
    ntlm = spec.ntlm or spec.ntlmv2
    return await logins.with_password(username, password, context, digest=spec.digest, ntlm=ntlm)


def _series(kind: str, found: Any) -> list[dict[str, Any]]:
    match kind:
        case "scalar":
            return [{"value": float(found[1])}]
        case "string":
            return [{"value": found[1]}]
        case "matrix":
            ranges = [(s["metric"], [float(value) for _, value in s["values"]]) for s in found]
            return [labels | {"value": values[-1], "values": values} for labels, values in ranges]
    # A native histogram has no single value, so its count stands in.
    return [
        s["metric"]
        | {"value": float(s["value"][1] if "value" in s else s["histogram"][1]["count"])}
        for s in found
    ]
