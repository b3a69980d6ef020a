"""The fields that check types share."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import field

from k8score import Model, Selector, schema
from k8score.manifests import unknown_fields
from probing.expressions.pool import Expression
from probing.probe.quoting import Quote
from probing.probe.results import Invalid

Open = dict[str, Any]
IpFamily = Literal["IPv4", "IPv6"]
M = TypeVar("M", bound=Model)


def decode_open(body: Any, kind: type[M], what: str) -> M:
    """Raises Invalid. No API server has checked an open object, so misspelt fields show here."""
    try:
        if unknown := next(unknown_fields(body, kind), None):
            raise Invalid(f"{what}: {unknown}")
        return msgspec.convert(body, kind)
    except msgspec.ValidationError as error:
        raise Invalid(f"{what}: {error}") from None


class KeyRef(Model):
    name: str = ""
    key: str = ""


class ValueFrom(Model):
    """One source, in the Canary's namespace."""

    secret_key_ref: KeyRef | None = None
    config_map_key_ref: KeyRef | None = None
    helm_ref: KeyRef | None = None
    """A release, and a JSONPath into its values."""
    service_account: str = ""
    """A token for this account."""


class EnvVar(Model):
    name: str = ""
    value: str = ""
    value_from: ValueFrom | None = None


class Script(Model):
    """An expression in one of four languages."""

    javascript: str = ""
    template: str = ""
    expr: str = ""
    """CEL."""
    json_path: str = ""

    def __bool__(self) -> bool:
        """Go programs write `test: {}` for a check that has none, and that judges nothing."""
        return bool(self.expr or self.template or self.javascript or self.json_path)

    @property
    def expression(self) -> Expression | None:
        if self.javascript:
            return Expression("javascript", self.javascript)
        if self.template:
            return Expression("template", self.template)
        if self.expr:
            return Expression("cel", self.expr)
        return Expression("jsonpath", self.json_path) if self.json_path else None


class Retries(Model):
    """Repeats a failed check until maxRetries or timeout is reached."""

    delay: str | None = None
    """Before the first attempt."""
    interval: str | None = None
    """Between attempts; 1s by default."""
    max_retries: int | None = None
    timeout: str | None = None
    disabled: bool | None = None


_Count = Annotated[int, msgspec.Meta(ge=1, le=100)]


class Cause(Model):
    """Checks of the same namespace. Give a `canary`, a `selector` or both."""

    canary: str = ""
    check: str = ""
    """The name of one of that Canary's checks."""
    selector: Selector | None = None
    """Over the labels of the Canary and of the check."""


class Warn(Model):
    """When a check that passes has a warning. That is no downtime, and closes no health gate."""

    certificate_days: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """By default 14, or a sixth of the certificate's lifetime if that is less. 0 is never."""
    latency: str = ""
    """A duration that the check should not exceed."""
    expr: str = ""
    """CEL that gives true, or the text of the warning, if there is one."""


class Alerting(Model):
    """When an incident opens and closes. The less often a check runs, the lower the defaults."""

    failures: _Count | None = None
    """It opens after this many failures among the last `outOf` results. 3 by default."""
    out_of: _Count | None = None
    """5 by default, or 3 if `failures` is given, and never fewer than `failures`."""
    successes: _Count | None = None
    """It closes after this many passes in a row. 2 by default."""
    suppressed_by: Annotated[tuple[Cause, ...], msgspec.Meta(max_length=20)] | None = None
    """What it stands behind. While one of those fails, its own incidents are not told."""


class MetricLabel(Model):
    name: str = ""
    value: str = ""
    value_expr: str = ""


class Metric(Model):
    name: str = ""
    type: str = ""
    """counter, gauge or histogram."""
    value: str = ""
    """CEL that gives a number."""
    labels: tuple[MetricLabel, ...] = ()


class Check(Model):
    """What every check has."""

    name: str = ""
    description: str = ""
    icon: str = ""
    namespace: str = ""
    """Where the check is listed. It changes nothing that is read."""
    labels: dict[str, str] | None = None
    depends_on: tuple[str, ...] = ()
    """Checks of this Canary that must pass first. They appear in `outputs`."""
    always_run: bool = False
    """Runs even if a check that it depends on has not passed, as a clean-up must."""
    expect_failure: bool = False
    """Passes only if the built-in rule of its type fails. A `test` must still hold."""
    test: Script | None = None
    """Fails the check unless it gives true."""
    display: Script | None = None
    """Gives the message."""
    transform: Script | None = None
    """Gives JSON that edits the result, or generates checks or Canaries."""
    transform_delete_strategy: str = ""
    """MarkHealthy, MarkUnhealthy or Ignore: the last result of a generated check that goes."""
    mark_fail_on_empty: bool = False
    metrics: Annotated[tuple[Metric, ...], schema(preserve_unknown_fields=True)] = ()
    retries: Retries | None = None
    warn: Warn | None = None
    alerting: Alerting | None = None
    relationships: Open | None = None

    @property
    def target(self) -> str:
        """What is checked, as the spec writes it: never a rendered value, which may be secret."""
        return ""

    def scripts(self) -> list[Script]:
        warning = Script(expr=self.warn.expr) if self.warn and self.warn.expr else None
        return [it for it in (self.transform, self.display, self.test, warning) if it]

    def templates(self) -> list[str]:
        """The fields that are rendered as Go templates, for `validate` to compile."""
        return []

    def fills_itself(self) -> tuple[str, ...]:
        """The literal fields into which the probe puts `outputs`, in a way of its own."""
        return ()

    def quotes(self) -> dict[str, Quote]:
        """How a value from `outputs` stays text, for the fields that `quoting.BY_FIELD` lacks."""
        return {}

    def expressions(self) -> dict[str, Expression]:
        """The expressions in the type's own fields, by field, for `validate` to compile."""
        return {}

    def validate(self) -> None:
        """Raises ValueError for a problem that shows without running the check."""
        if isinstance(timeout := getattr(self, "timeout", None), int) and timeout < 0:
            raise ValueError("timeout must not be negative")

    @staticmethod
    def require(**fields: object) -> None:
        """Raises ValueError for the first of these fields that is empty."""
        for name, value in fields.items():
            if not value:
                raise ValueError(f"{name} is missing")


class Connected(Check):
    """A check of a server that has a URL and perhaps credentials."""

    url: str = ""
    username: EnvVar | None = None
    password: EnvVar | None = None
    connection: str = ""
    """connection://NAME: a Secret with any of the keys url, username and password."""

    @property
    def target(self) -> str:
        return self.url or self.connection

    def templates(self) -> list[str]:
        return [self.url]


class Aws(Model):
    connection: str = ""
    access_key: EnvVar | None = None
    secret_key: EnvVar | None = None
    session_token: EnvVar | None = None
    assume_role: str = ""
    region: str = ""
    endpoint: str = ""
    skip_tls_verify: bool = field(default=False, name="skipTLSVerify")


class SigV4(Aws):
    service: str = ""


class Tls(Model):
    ca: EnvVar | None = None
    """Trusted besides the system's roots."""
    cert: EnvVar | None = None
    key: EnvVar | None = None
    insecure_skip_verify: bool | None = None
    handshake_timeout: str | int | None = None
    allow_legacy: bool = False
    """Also accepts TLS 1.0 and 1.1, SHA-1 signatures and very short keys."""
    server_name: str = ""
    """The name to ask for and to verify, instead of the host's."""
