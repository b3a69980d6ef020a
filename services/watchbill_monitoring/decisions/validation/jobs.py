"""Custom scrape jobs and remote write targets."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
import yaml

from watchbill_monitoring.decisions.validation.syntax import (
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
    scrape_protocols: list[str] = []
    scrape_classic_histograms: bool = False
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


_AnyJob: Any = msgspec.defstruct(
    "_AnyJob",
    [(f"{name}_sd_configs", list[dict[str, Any]], []) for name in _OTHER_DISCOVERY],
    bases=(_Job,),
    kw_only=True,
)


@lru_cache(maxsize=16)
def checked_jobs(text: str, default_names: Collection[str]) -> str:
    """The jobs as a block list at the left margin, with every value spelt as the user spelt it."""
    jobs: list[_Job] | None = read(text, "customScrapingConfigs", list[_AnyJob])
    if not jobs:
        return ""
    names = set(default_names)
    for job in jobs:
        with within(f"customScrapingConfigs: job {job.job_name!r}"):
            if job.job_name == "" or str(job.job_name) in names:
                raise ValueError("every job needs a name of its own, also among the default jobs")
            names.add(str(job.job_name))
            _check_job(job)
    # Through nodes and not values, which would turn `regex: on` into true and 1.10 into 1.1.
    documents = yaml.compose_all(text.replace("\n\ufeff", "\n"), _LOADER)
    node = next(it for it in documents if isinstance(it, yaml.SequenceNode))
    node.flow_style, node.tag = False, "tag:yaml.org,2002:seq"
    return str(yaml.serialize(node, allow_unicode=True))


def check_remote_write(targets: Iterable[Mapping[str, Any]]) -> None:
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
                strictly(list(target.get("write_relabel_configs", ())), list[_Relabel])
            )


def _check_job(job: _Job) -> None:
    if seconds(job.scrape_timeout) > (seconds(job.scrape_interval) or 30):
        raise ValueError("scrape_timeout is longer than scrape_interval")
    _check_client(job)
    _check_relabeling(job.relabel_configs + job.metric_relabel_configs)
    for static in job.static_configs:
        check_labels(static.labels)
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
    tls = client.tls_config
    if bool(tls.cert or tls.cert_file) != bool(tls.key or tls.key_file):
        raise ValueError("tls_config needs both a certificate and its key, or neither")


def _check_relabeling(steps: Iterable[_Relabel]) -> None:
    for step in steps:
        action = step.action.lower()
        if action not in _ACTIONS:
            raise ValueError(f"{step.action!r} is not a relabel action")
        check_labels(step.source_labels)
        check_regex(step.regex or "")
        if action in _NEED_TARGET and not _TARGET_LABEL.fullmatch(step.target_label):
            raise ValueError(f"the action {action} needs a valid target_label")
        if action == "hashmod" and not step.modulus:
            raise ValueError("the action hashmod needs a modulus")
        if action == "labelmap" and not _TARGET_LABEL.fullmatch(str(step.replacement or "$1")):
            raise ValueError(f"the replacement {step.replacement!r} is not a valid label name")
        if action in ("labeldrop", "labelkeep") and step != _Relabel(step.action, regex=step.regex):
            raise ValueError(f"the action {action} takes only regex")
