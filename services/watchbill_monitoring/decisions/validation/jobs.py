"""Custom scrape jobs and remote write targets."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
import yaml

from watchbill_monitoring.decisions.validation.syntax import (
    LABEL_NAME,
    Text,
    check_labels,
    check_regex,
    read,
    seconds,
    strictly,
    within,
)

# The one that `read` uses. The other refuses some tabs that Prometheus accepts.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Count = Annotated[int, msgspec.Meta(ge=0)]
_TARGET_LABEL = re.compile(r"(?:[a-zA-Z_]|\$(?:\{\w+\}|\w+))(?:\w|\$\{\w+\}|\$\w)*", re.ASCII)
_NEED_TARGET = {"replace", "hashmod", "lowercase", "uppercase", "keepequal", "dropequal"}
_ACTIONS = _NEED_TARGET | {"keep", "drop", "labelmap", "labeldrop", "labelkeep"}
_RESERVED_HEADERS = re.compile(
    r"authorization|host|content-(encoding|length|type)|user-agent|connection|keep-alive"
    r"|proxy-\w+|www-authenticate|accept-encoding|x-prometheus-remote-.*|x-amz-(date|security.*|content.*)"
)
# Their own fields are not checked.
_OTHER_DISCOVERY = [
    "azure",
    "consul",
    "digitalocean",
    "docker",
    "dockerswarm",
    "ec2",
    "eureka",
    "gce",
    "hetzner",
    "http",
    "ionos",
    "kuma",
    "lightsail",
    "linode",
    "marathon",
    "nerve",
    "nomad",
    "openstack",
    "ovhcloud",
    "puppetdb",
    "scaleway",
    "serverset",
    "triton",
    "uyuni",
    "vultr",
]


class _Relabel(msgspec.Struct):
    action: str = "replace"
    source_labels: list[str] = []
    separator: Text | None = None
    regex: Text | None = None
    modulus: _Count = 0
    target_label: str = ""
    replacement: Text | None = None


class _Tls(msgspec.Struct):
    ca: str = ""
    cert: str = ""
    key: str = ""
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""
    insecure_skip_verify: bool = False
    min_version: Literal["TLS10", "TLS11", "TLS12", "TLS13"] = "TLS12"
    max_version: Literal["TLS10", "TLS11", "TLS12", "TLS13"] = "TLS13"


class _HttpClient(msgspec.Struct, kw_only=True):
    basic_auth: dict[Literal["username", "username_file", "password", "password_file"], Text] = {}
    authorization: dict[Literal["type", "credentials", "credentials_file"], Text] = {}
    oauth2: dict[str, Any] = {}
    bearer_token: Text = ""
    bearer_token_file: str = ""
    tls_config: _Tls = msgspec.field(default_factory=_Tls)
    follow_redirects: bool = True
    enable_http2: bool = True
    proxy_url: str = ""
    no_proxy: str = ""
    proxy_from_environment: bool = False
    proxy_connect_header: dict[str, list[Text]] = {}


class _Namespaces(msgspec.Struct):
    own_namespace: bool = False
    names: list[Text] = []


class _Kubernetes(_HttpClient, kw_only=True):
    role: Literal["endpoints", "endpointslice", "ingress", "node", "pod", "service"]
    api_server: str = ""
    kubeconfig_file: str = ""
    namespaces: _Namespaces | None = None
    selectors: list[dict[Literal["role", "label", "field"], str]] = []
    attach_metadata: dict[Literal["node"], bool] = {}


class _Static(msgspec.Struct):
    targets: list[str] = []
    labels: dict[str, Text] = {}


class _Dns(msgspec.Struct):
    names: Annotated[list[str], msgspec.Meta(min_length=1)]
    type: str = "SRV"
    port: _Count = 0
    refresh_interval: Text = "30s"


class _Files(msgspec.Struct):
    files: Annotated[list[str], msgspec.Meta(min_length=1)]
    refresh_interval: Text = "5m"


class _Job(_HttpClient, kw_only=True):
    job_name: Text
    scrape_interval: Text = "30s"
    scrape_timeout: Text = 0
    metrics_path: str = ""
    scheme: str = ""
    params: dict[str, list[Text]] = {}
    honor_labels: bool = False
    honor_timestamps: bool = True
    track_timestamps_staleness: bool = False
    enable_compression: bool = True
    body_size_limit: Annotated[str, msgspec.Meta(pattern=r"^(0|[0-9.]+([KMGTPE]i?)?B)$")] | int = 0
    sample_limit: _Count = 0
    target_limit: _Count = 0
    label_limit: _Count = 0
    label_name_length_limit: _Count = 0
    label_value_length_limit: _Count = 0
    keep_dropped_targets: _Count = 0
    native_histogram_bucket_limit: _Count = 0
    native_histogram_min_bucket_factor: float = 0
    relabel_configs: list[_Relabel] = []
    metric_relabel_configs: list[_Relabel] = []
    static_configs: list[_Static] = []
    kubernetes_sd_configs: list[_Kubernetes] = []
    dns_sd_configs: list[_Dns] = []
    file_sd_configs: list[_Files] = []


_Protocol = Literal[
    "PrometheusProto", "OpenMetricsText0.0.1", "OpenMetricsText1.0.0", "PrometheusText0.0.4"
]
_OWN_FIELDS: dict[int, list[tuple[str, Any, Any]]] = {
    2: [("scrape_classic_histograms", bool, False), ("scrape_protocols", list[_Protocol], [])],
    3: [
        ("scrape_protocols", list[_Protocol | Literal["PrometheusText1.0.0"]], []),
        ("fallback_scrape_protocol", _Protocol | Literal["PrometheusText1.0.0", ""], ""),
        ("always_scrape_classic_histograms", bool, False),
        ("convert_classic_histograms_to_nhcb", bool, False),
        ("scrape_native_histograms", bool, False),
        ("extra_scrape_metrics", bool, False),
        ("metric_name_validation_scheme", Literal["utf8", "legacy", ""], ""),
        (
            "metric_name_escaping_scheme",
            Literal["allow-utf-8", "underscores", "dots", "values", ""],
            "",
        ),
        ("scrape_failure_log_file", str, ""),
        ("http_headers", dict[str, dict[Literal["values", "secrets", "files"], list[Text]]], {}),
    ],
}


@cache
def _jobs_of(major: int) -> Any:
    discovery: list[tuple[str, Any, Any]]
    discovery = [(f"{name}_sd_configs", list[dict[str, Any]], []) for name in _OTHER_DISCOVERY]
    job = msgspec.defstruct("_Job", [*discovery, *_OWN_FIELDS[major]], bases=(_Job,), kw_only=True)
    return list[job]  # type: ignore[valid-type]


@lru_cache(maxsize=16)
def checked_jobs(text: str, default_names: Collection[str], major: int = 2) -> str:
    """The jobs as a block list at the left margin, with every value spelt as the user spelt it."""
    jobs: list[_Job] | None = read(text, "customScrapingConfigs", _jobs_of(major))
    if not jobs:
        return ""
    names = set(default_names)
    for job in jobs:
        with within(f"customScrapingConfigs: job {job.job_name!r}"):
            if job.job_name == "" or str(job.job_name) in names:
                raise ValueError("every job needs a name of its own, also among the default jobs")
            names.add(str(job.job_name))
            _check_job(job, major)
    # Through nodes and not values, which would turn `regex: on` into true and 1.10 into 1.1.
    documents = yaml.compose_all(text.replace("\n\ufeff", "\n"), _LOADER)
    node = next(it for it in documents if isinstance(it, yaml.SequenceNode))
    node.flow_style, node.tag = False, "tag:yaml.org,2002:seq"
    return str(yaml.serialize(node, allow_unicode=True))


def check_remote_write(targets: Iterable[Mapping[str, Any]], major: int) -> None:
    seen = []
    for index, target in enumerate(targets):
        with within(f"remoteWrite[{index}]"):
            url = urlsplit(target["url"])
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError("url must be an http or https address")
            if target in seen:
                raise ValueError("repeats an earlier target")
            seen.append(target)
            for header in target.get("headers", ()):
                if _RESERVED_HEADERS.fullmatch(header.lower()):
                    raise ValueError(f"the header {header} is reserved")
            _check_relabeling(
                strictly(list(target.get("write_relabel_configs", ())), list[_Relabel]), major
            )
            _check_logins(target)


def check_alertmanagers(alertmanagers: Iterable[Mapping[str, Any]]) -> None:
    for alertmanager in alertmanagers:
        with within("alertmanagerEndpoints"):
            if alertmanager.get("scheme", "http") not in ("http", "https"):
                raise ValueError("url must be an http or https address with no login and no query")
            _check_logins(alertmanager)


def _check_logins(settings: Mapping[str, Any]) -> None:
    if settings.keys() >= {"authorization", "basic_auth"}:
        raise ValueError("bearerToken and basicAuth exclude each other")


def _check_job(job: _Job, major: int) -> None:
    if seconds(job.scrape_timeout) > (seconds(job.scrape_interval) or 30):
        raise ValueError("scrape_timeout is longer than scrape_interval")
    _check_client(job)
    _check_relabeling(job.relabel_configs + job.metric_relabel_configs, major)
    for static in job.static_configs:
        check_labels(static.labels, major)
        for target in static.targets if not job.relabel_configs else ():
            if "/" in target:
                raise ValueError(f"the target {target!r} must be host:port")
    for kubernetes in job.kubernetes_sd_configs:
        _check_client(kubernetes)
        plain = _Kubernetes(role=kubernetes.role)
        custom = any(
            getattr(kubernetes, f) != getattr(plain, f) for f in _HttpClient.__struct_fields__
        )
        if (custom and not kubernetes.api_server) or (
            kubernetes.api_server and kubernetes.kubeconfig_file
        ):
            raise ValueError(
                "Kubernetes discovery takes api_server with its credentials, or neither"
            )
    for dns in job.dns_sd_configs:
        seconds(dns.refresh_interval)
        if dns.type.upper() != "SRV" and not (
            dns.type.upper() in ("A", "AAAA", "MX", "NS") and dns.port
        ):
            raise ValueError("DNS discovery takes the type SRV, or A, AAAA, MX or NS with a port")
    for files in job.file_sd_configs:
        seconds(files.refresh_interval)
        if not all(re.fullmatch(r"[^*]*(\*[^/]*)?\.(?i:json|ya?ml)", name) for name in files.files):
            raise ValueError("file discovery takes only .json, .yml and .yaml files")


def _check_client(client: _HttpClient) -> None:
    logins = ("basic_auth", "authorization", "oauth2", "bearer_token", "bearer_token_file")
    if len(used := [name for name in logins if getattr(client, name)]) > 1:
        raise ValueError(f"{' and '.join(used)} exclude each other")
    for settings, name in ((client.basic_auth, "password"), (client.authorization, "credentials")):
        if settings.keys() >= {name, f"{name}_file"}:
            raise ValueError(f"{name} and {name}_file exclude each other")
    if str(client.authorization.get("type")).strip().lower() == "basic":
        raise ValueError("authorization cannot have the type Basic; use basic_auth")
    if client.proxy_from_environment and (client.proxy_url or client.no_proxy):
        raise ValueError("proxy_from_environment excludes proxy_url and no_proxy")
    if client.no_proxy and not client.proxy_url:
        raise ValueError("no_proxy needs proxy_url")
    if client.proxy_connect_header and not (client.proxy_url or client.proxy_from_environment):
        raise ValueError("proxy_connect_header needs a proxy")
    tls = client.tls_config
    if bool(tls.cert or tls.cert_file) != bool(tls.key or tls.key_file):
        raise ValueError("tls_config needs both a certificate and its key, or neither")


def _check_relabeling(steps: Iterable[_Relabel], major: int) -> None:
    for step in steps:
        action = step.action.lower()
        if action not in _ACTIONS:
            raise ValueError(f"{step.action!r} is not a relabel action")
        check_labels(step.source_labels, major)
        check_regex(step.regex or "")
        pattern = _TARGET_LABEL if action == "replace" else LABEL_NAME
        if action in _NEED_TARGET and not _is_name(step.target_label, pattern, major):
            raise ValueError(f"the action {action} needs a valid target_label")
        if action == "hashmod" and not step.modulus:
            raise ValueError("the action hashmod needs a modulus")
        replacement = "$1" if step.replacement is None else str(step.replacement)
        if action == "labelmap" and not _is_name(replacement, _TARGET_LABEL, major):
            raise ValueError(f"the replacement {step.replacement!r} is not a valid label name")
        if action in ("lowercase", "uppercase") and replacement != "$1":
            raise ValueError(f"the action {action} takes no replacement")
        has_options = step.modulus or replacement != "$1" or step.separator not in (None, ";")
        if action in ("keepequal", "dropequal") and (step.regex is not None or has_options):
            raise ValueError(f"the action {action} takes only source_labels and target_label")
        if action in ("labeldrop", "labelkeep") and (
            step.source_labels or step.target_label or has_options
        ):
            raise ValueError(f"the action {action} takes only regex")


def _is_name(text: str, pattern: re.Pattern[str], major: int) -> bool:
    return bool(text if major > 2 else pattern.fullmatch(text))
