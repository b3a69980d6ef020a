"""All that a probe may use: its Canary, references, templates, and the administrator's policy."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

from probing import stopwatch
from probing.expressions.pool import CompileError, Evaluator, Expression, ExpressionError, words
from probing.expressions.values import MARK
from probing.probe import quoting, references
from probing.probe.canary import LOCAL, SHORTEST_TIMEOUT, CanaryBase
from probing.probe.fields import Check, Connected, EnvVar, KeyRef
from probing.probe.lookups import Lookups
from probing.probe.policy import Policy
from probing.probe.redaction import Redactor
from probing.probe.results import Failure, Identity, Inconclusive, Invalid, MissingOutput, Result

_ACTION = r"\$\([^()]*\)|\{\{[^{}]*\}\}"
_CREDENTIALS = re.compile(
    rf"(\w+://)((?>{_ACTION}|[^/@:])*+)(?::((?>{_ACTION}|[^/@])*+))?@(.*)", re.DOTALL
)
_FIELD_REF = re.compile(r"metadata\.(name|namespace|uid)|metadata\.(labels|annotations)\['(.+)'\]")
# `connection://TYPE/NAME` is the old form of a reference, and looks like `NAMESPACE/NAME`.
_CONNECTION_TYPES = {"aws", "azure", "elasticsearch", "git", "google_cloud", "http", "kubernetes"}
_CONNECTION_TYPES |= {"ldap", "mongo", "mysql", "opensearch", "postgres", "prometheus", "redis"}
_CONNECTION_TYPES |= {"alertmanager", "gcp", "restic", "s3", "sftp", "smb", "sql_server"}
_CONNECTION_TYPES |= {"azure_devops", "azuredevops", "dynatrace", "gcs", "kafka", "nats", "sqs"}
_SHORTEST_TOKEN = 6
_NOT_THERE_YET = "on the way to the target"

NO_RESULT = {"status": False, "invalid": False, "duration": 0, "message": "", "error": ""}
NO_RESULT |= {"createdAt": datetime(1, 1, 1, tzinfo=UTC), "results": {}}  # Go's zero time


@dataclass(frozen=True)
class Runtime:
    """What all runs in a process share."""

    policy: Policy
    evaluator: Evaluator
    lookups: Lookups
    last_result: Callable[[str], Mapping[str, Any] | None] = lambda check_id: None
    location: str = LOCAL


class _HasLogin(Protocol):
    @property
    def username(self) -> EnvVar | None: ...
    @property
    def password(self) -> EnvVar | None: ...


class Connection(NamedTuple):
    url: str
    username: str
    password: str


@dataclass(slots=True)
class Journey:
    """What the checks of one run hand on to each other."""

    outputs: dict[str, Any] = field(default_factory=dict)
    cookies: Any = None
    """The jar, from the first cookie on."""


@dataclass(slots=True)
class Context:
    """One check, during one run of its Canary."""

    runtime: Runtime
    canary: CanaryBase
    check: Identity
    redactor: Redactor
    run_inner: Callable[["Context", dict[str, Any], dict[str, Any]], Awaitable[list[Result]]]
    """Runs a Canary spec that this check holds, with more variables, and records nothing."""
    journey: Journey | None = None
    """None unless the checks of this run share something."""
    wanted: Container[str] | None = None
    """The words in the expressions that will read the variables. None if all are needed."""
    request: dict[str, Any] | None = None
    """What was posted, for a webhook."""
    depth: int = 0
    inherited: dict[str, Any] | None = None
    """The variables of the check that holds this one."""
    is_lookup: bool = False
    """It only fetches data for a Topology."""

    @property
    def policy(self) -> Policy:
        return self.runtime.policy

    @property
    def namespace(self) -> str:
        return self.canary.metadata.namespace

    @property
    def outputs(self) -> dict[str, Any]:
        return self.journey.outputs if self.journey else {}

    def of(self, check: Identity, wanted: Container[str] | None) -> "Context":
        """For one check of this run."""
        shared = self.runtime, self.canary, check, self.redactor, self.run_inner, self.journey
        return Context(*shared, wanted, self.request, self.depth, self.inherited, self.is_lookup)

    def timeout(self, longest: float) -> float:
        """The default for one request. A target that hangs must fail before the next run is due."""
        period = self.canary.spec.period
        return min(longest, max(period, SHORTEST_TIMEOUT)) if period else longest

    def wants(self, variable: str) -> bool:
        """A probe need not build a costly variable that nothing will read."""
        return self.wanted is None or variable in self.wanted

    def judges_findings(self, spec: Check) -> bool:
        """Whether a pass would tell a reader that what the check has found is in order."""
        return not (spec.transform or spec.expect_failure or self.is_lookup)

    def variables(self) -> dict[str, Any]:
        """The variables that exist before the probe has run."""
        meta, check = self.canary.metadata, self.check
        metadata = {"name": meta.name, "namespace": meta.namespace, "labels": meta.labels}
        return {
            "location": self.runtime.location,
            **(self.inherited or {}),
            "canary": metadata | {"id": meta.uid},
            "metadata": metadata,
            "check": {
                "name": check.name,
                "id": check.id,
                "description": check.description,
                "labels": check.labels,
                "endpoint": check.endpoint,
            },
            "outputs": self.outputs,
        }

    async def evaluate(self, expression: Expression, variables: Mapping[str, Any]) -> str:
        if "last_result" in words(expression.source):
            last = self.runtime.last_result(self.check.id) or NO_RESULT
            variables = {**variables, "last_result": last}
        return await self.runtime.evaluator.evaluate(expression, variables, self.check.id)

    async def render(
        self,
        text: str,
        variables: Mapping[str, Any] | None = None,
        quote: quoting.Quote = quoting.plain,
    ) -> str:
        """A field as a Go template. `quote` keeps what it takes from `outputs` text."""
        if not is_template(text):
            return text
        known = {**self.variables(), **await self.canary_env(), **(variables or {})}
        return await self._rendered(text, known, quote, "")

    async def render_quoted(
        self, source: str, variables: Mapping[str, Any], quote: quoting.Quote
    ) -> str:
        """A template in which `quote` keeps every printed value text. Raises ExpressionError."""
        text, done = await self.evaluate(Expression("all_marked", source), variables), ""
        for index, part in enumerate(MARK.split(text)):
            done += quote(bytes.fromhex(part).decode(errors="replace"), done) if index % 2 else part
        return done

    async def fill(self, text: str, dependencies: Container[str], quote: quoting.Quote) -> str:
        """A literal field, with its references to `outputs` replaced and all else as it is."""
        done, position = "", 0
        for found in references.found_in(text, dependencies) if self.journey else ():
            done += text[position : found.start()]
            done += await self._rendered(found[0], {"outputs": self.outputs}, quote, done)
            position = found.end()
        return done + text[position:]

    async def _rendered(
        self, source: str, variables: Mapping[str, Any], quote: quoting.Quote, before: str
    ) -> str:
        passes_on = "outputs" in words(source)
        try:
            text = await self.evaluate(
                Expression("marked" if passes_on else "field", source), variables
            )
        except ExpressionError as error:
            if passes_on and not isinstance(error, CompileError):
                raise MissingOutput(f"cannot render a field from outputs: {error}") from None
            raise Invalid(f"cannot render a field: {error}") from None
        if not passes_on:
            return text
        done, passed = "", list(references.named_values(source, self.outputs))
        for index, part in enumerate(MARK.split(text)):
            if index % 2:
                passed.append(value := bytes.fromhex(part).decode(errors="replace"))
                part = quote(value, before + done)
            done += part
        self.pass_on(passed)
        return done

    def pass_on(self, values: Iterable[str]) -> None:
        """Masks what one check hands to another, since nothing tells a token from other values."""
        for value in values:
            if len(value) >= _SHORTEST_TOKEN:
                self.redactor.add(value)

    async def render_all(self, value: Any, variables: Mapping[str, Any] | None = None) -> Any:
        """Renders each string of a JSON value by itself, so no result can change its shape."""
        match value:
            case str():
                return await self.render(value, variables)
            case dict():
                return {key: await self.render_all(item, variables) for key, item in value.items()}
            case list() | tuple():
                return [await self.render_all(item, variables) for item in value]
        return value

    async def render_url(self, url: str, variables: Mapping[str, Any] | None = None) -> str:
        """Escapes what is rendered into `user:password@`, unless it is escaped already."""
        if not is_template(url):
            return url.strip()
        if parts := _CREDENTIALS.fullmatch(url.strip()):
            scheme, *credentials, rest = parts.groups()
            texts = [await self.render(text, variables) for text in credentials if text is not None]
            userinfo = ":".join(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", quote(t, "%")) for t in texts)
            rest = await self.render(rest, variables, lambda it, at: quoting.url(it, scheme + at))
            url = f"{scheme}{userinfo}@{rest}"
        else:
            url = await self.render(url, variables, quoting.url)
        if "<no value>" in url or quote("<no value>") in url:
            raise Inconclusive("the URL names a value that does not exist")
        return url

    async def search(self, pattern: str, texts: Sequence[str]) -> list[bool]:
        """Where a user's regular expression is found. It runs in a worker, as it may never end."""
        try:
            found = await self.evaluate(Expression("regex", pattern), {"texts": texts})
        except ExpressionError as error:
            raise Invalid(f"the regular expression {pattern}: {error}") from None
        return [flag == "1" for flag in found]

    async def value(self, variable: EnvVar | None, *, secret: bool = False) -> str:
        """Resolves a reference. What comes from a Secret, or is called one, is redacted."""
        if variable is None:
            return ""
        source, lookups = variable.value_from, self.runtime.lookups
        if variable.value or source is None:
            text = variable.value
        elif source.config_map_key_ref:
            text = await self._key("ConfigMap", source.config_map_key_ref)
        elif source.secret_key_ref:
            text, secret = await self._key("Secret", source.secret_key_ref), True
        elif source.helm_ref:
            values = await lookups.helm_values(self.namespace, source.helm_ref.name)
            try:
                path = Expression("jsonpath", source.helm_ref.key)
                text, secret = await self.evaluate(path, values), True
            except ExpressionError as error:
                raise Invalid(f"helmRef {source.helm_ref.name}: {error}") from None
        elif source.service_account:
            self.policy.require("service-accounts", "valueFrom.serviceAccount")
            text, secret = await lookups.token(self.namespace, source.service_account), True
        else:
            raise Invalid("valueFrom names no source")
        if secret:
            self.redactor.add(text)
        return text

    async def values(self, variables: Iterable[EnvVar]) -> dict[str, str]:
        return {variable.name: await self.value(variable) for variable in variables}

    async def canary_env(self) -> dict[str, str]:
        """`spec.env`, which every templated field and script of the Canary sees."""
        found = {}
        for name, source in (self.canary.spec.env or {}).items():
            reference = source.secret_key_ref or source.config_map_key_ref
            if reference:
                kind = "Secret" if source.secret_key_ref else "ConfigMap"
                try:
                    found[name] = await self._key(kind, reference)
                except Invalid:
                    if not reference.optional:
                        raise
                if source.secret_key_ref:
                    self.redactor.add(found.get(name, ""))
            elif source.field_ref:
                if not (path := _FIELD_REF.fullmatch(source.field_ref.field_path)):
                    raise Invalid(f"env.{name}: fieldRef must name a field of the metadata")
                part = getattr(self.canary.metadata, path[1] or path[2])
                found[name] = part.get(path[3], "") if path[2] else part
            else:
                found[name] = source.value
        return found

    async def stored_connection(self, reference: str) -> dict[str, str]:
        """The keys of the Secret that `connection://NAME` means; none for an empty reference."""
        if not reference:
            return {}
        name = connection_secret(reference, self.namespace)
        keys = await self.runtime.lookups.secret(self.namespace, name)
        for key in keys.keys() - {"region", "endpoint", "type", "port"}:
            self.redactor.add(keys[key])
        return keys

    async def login(self, fields: _HasLogin, stored: Mapping[str, str]) -> tuple[str, str]:
        """The user name and the password: those in `fields`, or else the stored connection's."""
        username = await self.value(fields.username) or stored.get("username", "")
        password = await self.value(fields.password, secret=True) or stored.get("password", "")
        return username, password

    async def connection(
        self, check: Connected, url: str = "", variables: Mapping[str, Any] | None = None
    ) -> Connection:
        """The rendered URL and the credentials. What the check gives wins over the Secret."""
        stored = await self.stored_connection(check.connection)
        username, password = await self.login(check, stored)
        url = url or check.url or stored.get("url", "")
        if is_template(url):
            known = {"username": username, "password": password, "name": self.check.name}
            known |= {"domain": username.partition("@")[2], "namespace": self.namespace}
            url = await self.render_url(url, {**known, **(variables or {})})
        return Connection(url.strip(), username, password)

    async def _key(self, kind: str, reference: KeyRef) -> str:
        lookups = self.runtime.lookups
        read = lookups.secret if kind == "Secret" else lookups.config_map
        data = await read(self.namespace, reference.name)
        if reference.key not in data:
            lookups.forget(self.namespace, reference.name)
            raise Invalid(f"the {kind} {reference.name} has no key {reference.key}")
        return data[reference.key]


def connection_secret(reference: str, namespace: str) -> str:
    """The name of the Secret that it means. Raises Invalid."""
    prefix, _, name = reference.removeprefix("connection://").rpartition("/")
    if not reference.startswith("connection://"):
        raise Invalid("connection must have the form connection://NAME")
    if prefix not in ("", namespace) and prefix.lower() not in _CONNECTION_TYPES:
        raise Invalid(f"{reference} is refused: it must be a Secret in {namespace}")
    return name


def is_template(text: str) -> bool:
    return "{{" in text or "$(" in text or "gotemplate:" in text


@dataclass(slots=True)
class Progress:
    """What a probe is doing now, so that its deadline can say where it has struck."""

    doing: str

    def __str__(self) -> str:
        return self.doing


class deadline:  # noqa: N801 (it is used as `asyncio.timeout` is)
    """Raises Failure. `what` is read only then, so it may change until then."""

    __slots__ = ("_paused", "_seconds", "_timeout", "_timer", "_what")

    def __init__(self, seconds: float, what: object = "") -> None:
        self._seconds, self._what = seconds, what

    async def __aenter__(self) -> None:
        self._timeout = await asyncio.timeout(None).__aenter__()
        self._wait(self._seconds)

    def _wait(self, seconds: float) -> None:
        self._paused = stopwatch.pauses.total
        self._timer = asyncio.get_running_loop().call_later(seconds, self._strike)

    def _strike(self) -> None:
        """The target gets back the time in which this process did not listen."""
        if lost := stopwatch.pauses.total - self._paused:
            self._wait(lost)
        else:
            self._timeout.reschedule(0)

    async def __aexit__(self, *raised: Any) -> None:
        self._timer.cancel()
        try:
            await self._timeout.__aexit__(*raised)
        except TimeoutError:
            seconds = self._seconds
            limit = f"{seconds:g}s" if seconds >= 1 else f"{seconds * 1000:g}ms"
            # What was cut off may have noted that it had not got as far as the target.
            kind = (
                Inconclusive if _NOT_THERE_YET in getattr(raised[1], "__notes__", ()) else Failure
            )
            raise kind(f"{self._what} timed out after {limit}".lstrip()) from None


@contextmanager
def on_the_way() -> Iterator[None]:
    """For what comes before the target, such as a proxy. A failure in it is inconclusive."""
    try:
        yield
    except Failure as failure:
        raise Inconclusive(str(failure)) from None
    except asyncio.CancelledError as cancellation:
        cancellation.add_note(_NOT_THERE_YET)
        raise
