"""Requests a URL."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import field

from k8score import Model
from watchbill_canary import units
from watchbill_canary.clients.web import aws, logins, tls
from watchbill_canary.clients.web.crawl import Crawl, crawl
from watchbill_canary.clients.web.parsing import MAX_BODY_BYTES
from watchbill_canary.clients.web.visit import Login, Reply, Request, Visit, parse_url
from watchbill_canary.expressions.pool import Expression, ExpressionError
from watchbill_canary.probe import Context, Invalid, Result, Sample, deadline, drivers, is_template
from watchbill_canary.probe.fields import Connected, EnvVar, SigV4, Tls
from watchbill_canary.probe.redaction import without_credentials

VARIABLES = ("code", "headers", "content", "json", "elapsed", "sslAge", "visited", "missing")
DEFAULT_SECONDS = 120


class JsonContent(Model):
    path: str = ""
    """A JSONPath into the body."""
    value: str = ""


class Http(Connected):
    endpoint: str = ""
    """The old name of url."""
    method: str = "GET"
    headers: tuple[EnvVar, ...] = ()
    body: str = ""
    template_body: bool = False
    env: tuple[EnvVar, ...] = ()
    """Variables for the URL and a templated body."""
    response_codes: tuple[int, ...] = ()
    """Any 2xx by default."""
    response_content: str = ""
    response_json_content: JsonContent | None = field(default=None, name="responseJSONContent")
    threshold_millis: int = 0
    """Also the timeout, which is otherwise two minutes."""
    max_ssl_expiry: int = field(default=0, name="maxSSLExpiry")
    """The days that the certificate of every host on the way must have left."""
    max_redirects: int = 10
    """0 does not follow any."""
    max_response_size: str = ""
    """10MB by default, and at most 100MB. The headers may take a fortieth of it."""
    tls_config: Tls | None = None
    digest: bool = False
    ntlm: bool = False
    ntlmv2: bool = False
    oauth2: logins.OAuth | None = None
    """username and password are then the client's id and secret."""
    aws_sig_v4: SigV4 | None = None
    crawl: Crawl | None = None

    @property
    def target(self) -> str:
        return self.url or self.endpoint or self.connection

    @property
    def limit(self) -> int:
        return units.size(self.max_response_size) if self.max_response_size else MAX_BODY_BYTES

    def templates(self) -> list[str]:
        return [self.url, self.endpoint, self.body if self.template_body else ""]

    def expressions(self) -> dict[str, Expression]:
        found = self.crawl.expressions() if self.crawl else {}
        if content := self.response_json_content:
            found["responseJSONContent.path"] = Expression("jsonpath", content.path)
        return found

    def validate(self) -> None:
        if self.url and self.endpoint:
            raise ValueError("url and endpoint are the same field; give only url")
        self.require(url=self.target)
        if self.max_redirects < 0 or self.threshold_millis < 0:
            raise ValueError("maxRedirects and thresholdMillis cannot be negative")
        if not 1 << 20 <= self.limit <= 100 << 20:
            raise ValueError("maxResponseSize must be between 1MB and 100MB")
        if (url := self.url or self.endpoint) and not is_template(url):
            try:
                parse_url(url.strip())
            except Invalid as error:
                raise ValueError(str(error)) from None
        if self.crawl:
            self.crawl.validate()


async def probe(spec: Http, context: Context, result: Result) -> None:
    env = await context.values(spec.env)
    text, username, password = await context.connection(spec, spec.endpoint, env)
    url, username, password = logins.credentials(parse_url(text), username, password, context)
    body = spec.body
    if spec.template_body:
        body = await context.render(body, {"username": username, "password": password, **env})
    headers = await logins.headers(spec.headers, context)
    encoded = body.encode(errors="surrogateescape") or None
    request = Request(url, spec.method.upper() or "GET", headers, encoded)
    seconds = spec.threshold_millis / 1000 or DEFAULT_SECONDS

    with Visit(context, await tls.Trust.of(spec.tls_config, context), spec.limit) as visit:
        login = await _login(spec, username, password, visit, context)
        if spec.crawl:
            return await crawl(spec.crawl, request, login, visit, seconds, context, result)
        if url.scheme == "https":
            await visit.prepare_tls()
        started = time.perf_counter()
        async with deadline(seconds):
            reply = await visit.fetch(request, login, spec.max_redirects)
        result.duration = (time.perf_counter() - started) * 1000
    return await _judge(spec, reply, context, result)


async def _login(
    spec: Http, username: str, password: str, visit: Visit, context: Context
) -> Login | None:
    if spec.oauth2 or spec.aws_sig_v4:
        async with deadline(spec.threshold_millis / 1000 or DEFAULT_SECONDS, "the login"):
            if spec.oauth2:
                return await logins.oauth(spec.oauth2, username, password, visit, context)
            if sigv4 := spec.aws_sig_v4:
                return aws.signed(await aws.credentials(sigv4, context), sigv4.service)
    ntlm = spec.ntlm or spec.ntlmv2
    return await logins.with_password(username, password, context, digest=spec.digest, ntlm=ntlm)


async def _judge(spec: Http, reply: Reply, context: Context, result: Result) -> None:
    code, url = reply.status, ("url", without_credentials(spec.target))
    labels = (("status", str(code)), ("statusClass", f"{code // 100}xx"), url)
    result.samples.append(Sample("canary_check_http_response_status", "counter", 1, labels, True))
    if reply.certificates:
        await drivers.load("cryptography.x509")
    now = datetime.now(UTC)
    left = {host: tls.expiry(leaf) - now for host, leaf in reply.certificates.items()}
    if left:
        days = min(left.values()) / timedelta(days=1)
        result.samples.append(Sample("canary_check_http_ssl_expiry", "gauge", days, (url,), True))

    parsed: Any = {}
    malformed = ""
    kind = reply.headers.get("Content-Type", "").lower()
    if reply.body and ("application/json" in kind or "+json" in kind):
        try:
            parsed = reply.json()
        except ValueError as error:
            malformed = str(error)
    if context.wants_data:
        names = {name.title() for name in reply.headers}
        result.data |= {
            "code": code,
            "headers": {name: " ".join(reply.headers.getall(name)) for name in names},
            "content": reply.text,
            "json": parsed,
            "elapsed": timedelta(milliseconds=result.duration or 0),
            "sslAge": min(left.values(), default=timedelta()),
        }

    if spec.response_codes and code not in spec.response_codes:
        result.fail(f"expected {code} to be in [{' '.join(map(str, spec.response_codes))}]")
    elif not spec.response_codes and not 200 <= code < 300:
        result.fail(f"expected {code} to be 200..299")
    elif 0 < spec.threshold_millis < (result.duration or 0):
        result.fail(f"took longer than the threshold of {spec.threshold_millis}ms")
    elif spec.response_content and spec.response_content not in reply.text:
        result.fail(f"the reply does not contain {spec.response_content!r}")
    elif spec.max_ssl_expiry and reply.url.scheme != "https":
        result.fail(f"maxSSLExpiry is set, and {reply.url.host} answers without TLS")
    elif spec.max_ssl_expiry and days < spec.max_ssl_expiry:
        host, limit = min(left, key=left.__getitem__), spec.max_ssl_expiry
        result.fail(f"the certificate of {host} has {days:.1f} days left, fewer than {limit}")
    elif malformed and not spec.test:
        result.fail(f"{malformed}; a check with a test leaves that to the test")
    elif wanted := spec.response_json_content:
        try:
            found = await context.evaluate(Expression("jsonpath", wanted.path), {"$": reply.json()})
        except (ExpressionError, ValueError) as error:
            return result.fail(f"responseJSONContent: {error}")
        if found != wanted.value:
            shown = context.redactor.text(found)[:200]
            result.fail(f"expected {wanted.path} to be {wanted.value!r}, and it is {shown!r}")
    return None
