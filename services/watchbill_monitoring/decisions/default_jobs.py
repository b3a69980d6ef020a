"""The default scrape jobs."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from watchbill_monitoring.decisions.stack import KUBE_STATE_METRICS, Stack

Job = dict[str, Any]

_POD = "__meta_kubernetes_pod_"
_NAMESPACE = "__meta_kubernetes_namespace"
_ANNOTATION = _POD + "annotation_prometheus_io_"
# Tenants choose what these targets expose, so one of them must not be able to exhaust Prometheus.
TENANT_SAMPLE_LIMIT = 50_000
_CONTAINER_METRICS = ("container_cpu_usage_seconds_total", "container_memory_working_set_bytes")
_COSTLY_CONTROL_PLANE_METRICS = (
    "apiserver_request_(duration|latencies|body|filter|sli)_.*",
    "apiserver_response_sizes_.*",
    "apiserver_watch.*",
    "aggregator_.*",
    "apiextensions_.*",
    "rest_client_.*",
    "etcd_request_duration_.*",
    "workqueue_.*",
    "apiserver_request_total",
    "etcd_requests_total",
    "scheduler_plugin_execution_duration_seconds_bucket",
)


def annotation_prefix(stack: Stack) -> str:
    """The prefix as it appears in Prometheus' meta labels."""
    prefix = stack.custom.scrape_annotation_prefix or "monitoring.kubermatic.io"
    return re.sub(r"\W", "_", prefix.replace("/", ""), flags=re.ASCII)


def _filter(action: str, source: str, *patterns: str) -> Job:
    return {"action": action, "source_labels": [source], "regex": "|".join(patterns)}


def _set(target: str, *sources: str, **options: str) -> Job:
    return ({"source_labels": list(sources)} if sources else {}) | {
        "target_label": target,
        **options,
    }


_NO_INSTANCE = {"action": "labeldrop", "regex": "instance"}
_POD_LABELS = (_set("namespace", _NAMESPACE), _set("pod", _POD + "name"))
_WANTS_SCRAPE = _filter("keep", _ANNOTATION + "scrape", "true")
_JOB_FROM_ROLE = _set("job", _POD + "label_role", _POD + "label_app", separator="")


def _port(port: str, *sources: str) -> Job:
    pattern = r"(\[.+\]|[^:]+)(?::\d+)?" + r";(\d+)" * len(sources)
    return _set("__address__", "__address__", *sources, regex=pattern, replacement=f"$1:{port}")


_ANNOTATED = (
    _set("__metrics_path__", _ANNOTATION + "path", regex="(.+)"),
    _port("$2", _ANNOTATION + "port"),
)


def _local(stack: Stack, *relabel: Job, samples: list[Job]) -> Job:
    return {
        "kubernetes_sd_configs": [{"role": "pod", "namespaces": {"names": [stack.namespace]}}],
        "relabel_configs": [*relabel, *_POD_LABELS],
        "metric_relabel_configs": samples,
    }


def _proxied(stack: Stack, role: str, *relabel: Job, samples: list[Job]) -> Job:
    """Scrapes through the API server, as we have no route to the cluster's own network."""
    url = urlsplit(stack.api_url)
    to_api = [_set("__address__", replacement=url.netloc)]
    if url.path:
        prefixed = url.path.replace("$", "$$") + "$1"
        to_api.append(_set("__metrics_path__", "__metrics_path__", replacement=prefixed))
    return {
        "scheme": "https",
        **stack.api_access,
        "kubernetes_sd_configs": [{"role": role, "api_server": stack.api_url, **stack.api_access}],
        "relabel_configs": [*relabel, *to_api],
        "metric_relabel_configs": samples,
    }


def _nodes(path: str, samples: Job) -> Callable[[Stack], Job]:
    proxy = f"/api/v1/nodes/${{1}}/proxy/{path}"
    node_labels = {"action": "labelmap", "regex": "__meta_kubernetes_node_label_(.+)"}

    def job(stack: Stack) -> Job:
        via_proxy = _set("__metrics_path__", "__meta_kubernetes_node_name", replacement=proxy)
        proxied = _proxied(stack, "node", node_labels, via_proxy, samples=[samples])
        if stack.kubelets.access != "Direct":
            return proxied
        # A name that the API server's certificate must have is not the kubelet's.
        tls = {
            k: v for k, v in stack.api_access.get("tls_config", {}).items() if k != "server_name"
        }
        tls["insecure_skip_verify"] = stack.kubelets.insecure_skip_verify
        return proxied | {
            "tls_config": tls,
            "metrics_path": f"/{path}",
            "relabel_configs": [node_labels],
        }

    return job


def _through_pod_proxy(port: str, path: str) -> list[Job]:
    proxy = "/api/v1/namespaces/${1}/pods/${2}:${3}/proxy${4}"
    sources = (_NAMESPACE, _POD + "name", port, "__metrics_path__")
    return [
        _set("__metrics_path__", path, regex="(.+)"),
        _filter("keep", port, r"\d+"),
        # With our credentials, a path that climbs out of the proxy would reach the whole API.
        _filter("drop", "__metrics_path__", r".*\.\..*", r"[^/].*", r"(?s:.*\n.*)"),
        _set("__metrics_path__", *sources, regex=r"([^;]+);([^;]+);(\d+);(.*)", replacement=proxy),
        *_POD_LABELS,
    ]


def _etcd(stack: Stack) -> Job:
    latency = "grpc_server_handling_seconds_bucket;unary"  # which EtcdGRPCRequestsSlow reads
    return {
        "scheme": "https",
        "tls_config": stack.etcd_tls,
        "static_configs": [
            {"targets": [address], "labels": {"instance": instance}}
            for instance, address in stack.etcd_targets.items()
        ],
        "metric_relabel_configs": [
            _set("__tmp_keep", "__name__", "grpc_type", regex=latency, replacement="kept"),
            {
                "action": "drop",
                "source_labels": ["__name__", "__tmp_keep"],
                "regex": "grpc_server_.*;",
            },
            {"action": "labeldrop", "regex": "__tmp_keep"},
        ],
    }


def _control_plane(stack: Stack) -> Job:
    # The Pods' addresses are in no certificate.
    tls = {**stack.api_access["tls_config"], "insecure_skip_verify": True}
    return {"scheme": "https", "tls_config": tls} | _local(
        stack,
        _filter("keep", _ANNOTATION + "scrape_with_kube_cert", "true"),
        *_ANNOTATED,
        _set("job", _POD + "label_app"),
        samples=[_filter("drop", "__name__", *_COSTLY_CONTROL_PLANE_METRICS), _NO_INSTANCE],
    )


def _control_plane_pods(stack: Stack) -> Job:
    not_ours = _filter("drop", _POD + "label_app", KUBE_STATE_METRICS)
    return _local(
        stack, _WANTS_SCRAPE, not_ours, *_ANNOTATED, _JOB_FROM_ROLE, samples=[_NO_INSTANCE]
    )


def _kube_state_metrics(stack: Stack) -> Job:
    return _local(
        stack,
        _filter("keep", _POD + "label_app", KUBE_STATE_METRICS),
        *([_filter("keep", _POD + "label_cluster", stack.cluster)] if stack.standalone else []),
        _WANTS_SCRAPE,
        _filter("drop", _POD + "container_init", "true"),
        *_ANNOTATED,
        samples=[_filter("keep", "__name__", "up", "kube_node_info", "kube_node_status_condition")],
    )


def _konnectivity(stack: Stack) -> Job:
    return _local(
        stack,
        _filter("keep", _POD + "label_app", "apiserver"),
        _filter("keep", _POD + "container_name", "konnectivity-server"),
        _port("8133"),
        samples=[_NO_INSTANCE],
    )


def _user_pods(stack: Stack) -> Job:
    prefix = f"{_POD}annotation_{annotation_prefix(stack)}"
    relabel = _through_pod_proxy(f"{prefix}_port", f"{prefix}_path")
    return _proxied(stack, "pod", *relabel, samples=[]) | {"sample_limit": TENANT_SAMPLE_LIMIT}


def _envoy(stack: Stack) -> Job:
    return _proxied(
        stack,
        "pod",
        _filter("keep", _POD + "label_app", "envoy-agent"),
        _WANTS_SCRAPE,
        *_through_pod_proxy(_ANNOTATION + "port", _ANNOTATION + "path"),
        _JOB_FROM_ROLE,
        samples=[_NO_INSTANCE],
    )


def _apiserver(stack: Stack) -> Job:
    url = urlsplit(stack.api_url)
    return {
        "scheme": "https",
        **stack.api_access,
        "metrics_path": f"{url.path}/metrics",
        "static_configs": [{"targets": [url.netloc]}],
        "metric_relabel_configs": [_filter("drop", "__name__", *_COSTLY_CONTROL_PLANE_METRICS)],
    }


# Kubermatic's metering federates what the node jobs and kube-state-metrics let through.
_JOBS: dict[str, Callable[[Stack], Job]] = {
    "etcd": _etcd,
    "apiserver": _apiserver,
    "kubernetes-control-plane": _control_plane,
    "control-plane-pods": _control_plane_pods,
    KUBE_STATE_METRICS: _kube_state_metrics,
    "konnectivity-server": _konnectivity,
    "cadvisor": _nodes(
        "metrics/cadvisor",
        _filter(
            "keep",
            "__name__",
            "up",
            "machine_cpu_cores",
            "machine_memory_bytes",
            *_CONTAINER_METRICS,
        ),
    ),
    "user-cluster-pods": _user_pods,
    "kubelet": _nodes(
        "metrics", _filter("keep", "__name__", "kubelet_volume_stats_(capacity|used)_bytes")
    ),
    "resources": _nodes("metrics/resource", _filter("drop", "__name__", *_CONTAINER_METRICS)),
    "envoy-agent": _envoy,
}
COMMON_JOBS = (KUBE_STATE_METRICS, "cadvisor", "user-cluster-pods", "kubelet", "resources")


def default_jobs(stack: Stack) -> list[Job]:
    enabled = stack.enabled_jobs
    # Version 3 refuses a target that sends no proper Content-Type, which version 2 read as text.
    lenient = {"fallback_scrape_protocol": "PrometheusText0.0.4"} if stack.major > 2 else {}
    return [
        {"job_name": name} | {key: value for key, value in job(stack).items() if value} | lenient
        for name, job in _JOBS.items()
        if name in enabled
    ]
