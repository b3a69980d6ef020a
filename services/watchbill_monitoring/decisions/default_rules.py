"""The default rules. Dashboards and inhibitions elsewhere rely on their names and labels.

No window is longer than an hour, which is all that a Kubermatic stack retains.
"""

from collections.abc import Collection, Iterator
from typing import Any

Rule = dict[str, Any]
_CRITICAL, _WARNING = "critical", "warning"
_PROXY, _UPSTREAM = "konnectivity_network_proxy_server", "envoy_cluster_upstream"
_MEMBER = "The etcd member {{ $labels.instance }}"


def default_groups(jobs: Collection[str]) -> list[dict[str, Any]]:
    """Only the rules whose data one of `jobs` provides."""
    groups = {
        "kubermatic.goprocess": _processes() if jobs else (),
        "kubermatic.etcd": (*_etcd_records(), *_etcd_alerts()) if "etcd" in jobs else (),
        "machine-controller": _machines() if "control-plane-pods" in jobs else (),
        "process.filedescriptors": _descriptors() if jobs else (),
        "kubernetes-nodes": _nodes() if "kube-state-metrics" in jobs else (),
        "kubernetes-absent": _absences(jobs),
        "kubermatic.konnectivity": _konnectivity() if "konnectivity-server" in jobs else (),
        "kubermatic.envoy": _envoy() if "envoy-agent" in jobs else (),
    }
    listed = {name: list(rules) for name, rules in groups.items()}
    return [{"name": name, "rules": rules} for name, rules in listed.items() if rules]


def _record(name: str, expr: str) -> Rule:
    return {"record": f"job:{name}", "expr": expr, "labels": {"kubermatic": "federate"}}


def _records(suffix: str, form: str, *metrics: str) -> Iterator[Rule]:
    return (_record(f"{metric}:{suffix}", form.replace("METRIC", metric)) for metric in metrics)


def _alert(name: str, expr: str, hold: str, severity: str, message: str) -> Rule:
    return {
        "alert": name,
        "expr": expr,
        "for": hold,
        "labels": {"severity": severity},
        "annotations": {"message": "Cluster {{ $externalLabels.cluster }}: " + message},
    }


def _p99(buckets: str) -> str:
    return f"histogram_quantile(0.99, sum by (instance, le) (rate({buckets}[5m])))"


def _processes() -> Iterator[Rule]:
    yield from _records("clone", "METRIC", "process_resident_memory_bytes", "process_open_fds")
    yield from _records("rate5m", "rate(METRIC[5m])", "process_cpu_seconds_total")


def _etcd_records() -> Iterator[Rule]:
    yield from _records(
        "sum",
        "sum(METRIC)",
        "etcd_server_has_leader",
        "etcd_server_proposals_pending",
        "apiserver_storage_size_bytes",
    )
    yield from _records(
        "clone", "METRIC", "etcd_mvcc_db_total_size_in_bytes", "etcd_debugging_mvcc_keys_total"
    )
    yield from _records("changes1d", "changes(METRIC[1h])", "etcd_server_leader_changes_seen_total")
    yield from _records(
        "99percentile",
        _p99("METRIC"),
        *(f"etcd_disk_{step}_duration_seconds_bucket" for step in ("wal_fsync", "backend_commit")),
    )
    yield from _records(
        "rate5m",
        "rate(METRIC[5m])",
        *(f"etcd_network_client_grpc_{way}_bytes_total" for way in ("received", "sent")),
        *(f"etcd_mvcc_{verb}_total" for verb in ("delete", "put", "range", "txn")),
        "etcd_debugging_mvcc_watcher_total",
        *(f"etcd_debugging_store_{verb}_total" for verb in ("reads", "writes", "expires")),
    )
    yield from _records(
        "rate5msum",
        "sum by (instance) (rate(METRIC[5m]))",
        *(f"etcd_network_peer_{way}_bytes_total" for way in ("received", "sent")),
    )
    yield from _records(
        "rate5msum",
        "sum(rate(METRIC[5m]))",
        *(f"etcd_server_proposals_{fate}_total" for fate in ("failed", "committed", "applied")),
    )


def _etcd_alerts() -> Iterator[Rule]:
    size, quota = "etcd_mvcc_db_total_size_in_bytes", "etcd_server_quota_backend_bytes"
    used = "etcd_mvcc_db_total_size_in_use_in_bytes"
    yield _alert(
        "EtcdInsufficientMembers",
        'sum(up{job="etcd"}) < (count(up{job="etcd"}) + 1) / 2',
        "15m",
        _CRITICAL,
        "Only {{ $value }} etcd members are up, which is no quorum.",
    )
    yield _alert(
        "EtcdNoLeader",
        "etcd_server_has_leader == 0",
        "15m",
        _CRITICAL,
        f"{_MEMBER} sees no leader.",
    )
    for name, counter, limit, what in (
        ("LeaderChanges", "leader_changes_seen", 3, "leader changes"),
        ("FailedProposals", "proposals_failed", 5, "failed proposals"),
    ):
        expr = f"increase(etcd_server_{counter}_total[1h]) > {limit}"
        message = f"{_MEMBER} saw more than {limit} {what} within an hour."
        yield _alert(f"EtcdHighNumberOf{name}", expr, "15m", _WARNING, message)
    for name, histogram, slow, severity, what in (
        ("GRPCRequestsSlow", "grpc_server_handling_seconds", 0.15, _CRITICAL, "requests"),
        (
            "MemberCommunicationSlow",
            "etcd_network_peer_round_trip_time_seconds",
            0.15,
            _WARNING,
            "round trips to peers",
        ),
        ("HighFsyncDurations", "etcd_disk_wal_fsync_duration_seconds", 0.5, _WARNING, "log syncs"),
        (
            "HighCommitDurations",
            "etcd_disk_backend_commit_duration_seconds",
            0.25,
            _WARNING,
            "commits",
        ),
    ):
        expr = _p99(f'{histogram}_bucket{{job="etcd"}}') + f" > {slow}"
        message = f"{_MEMBER} takes over {slow} s for the slowest 1% of its {what}."
        yield _alert(f"Etcd{name}", expr, "10m", severity, message)
    yield _alert(
        "EtcdDatabaseQuotaLowSpace",
        f"{size} / {quota} > 0.95",
        "10m",
        _CRITICAL,
        f"{_MEMBER} has used over 95% of its quota, at which it stops taking writes.",
    )
    yield _alert(
        "EtcdExcessiveDatabaseGrowth",
        f"predict_linear({size}[1h], 4 * 3600) > {quota}",
        "10m",
        _WARNING,
        f"{_MEMBER} will reach its quota within four hours at the last hour's pace.",
    )
    yield _alert(
        "EtcdDatabaseHighFragmentationRatio",
        f"{used} / {size} < 0.5 and {used} > 100 * 1024 * 1024",
        "10m",
        _WARNING,
        f"{_MEMBER} uses less than half of its database file. Defragment it.",
    )


def _machines() -> Iterator[Rule]:
    yield from _records("rate5m", "rate(METRIC[5m])", "machine_controller_errors_total")
    yield from _records("sum", "sum(METRIC)", "machine_controller_workers")
    yield from _records(
        "sum",
        "sum by (kubelet_version, os, provider, size) (METRIC)",
        "machine_controller_machines_total",
    )
    yield from _records(
        "user:sum",
        "sum by (name, namespace) (METRIC)",
        *(f"machine_deployment_{it}replicas" for it in ("", "available_", "ready_", "updated_")),
    )
    yield _alert(
        "MachineControllerTooManyErrors",
        "sum by (namespace) (rate(machine_controller_errors_total[5m])) > 0.01",
        "20m",
        _WARNING,
        "The machine controller in {{ $labels.namespace }} keeps failing.",
    )
    yield _alert(
        "MachineControllerMachineDeletionTakesTooLong",
        "time() - machine_controller_machine_deleted > 30 * 60",
        "0m",
        _WARNING,
        "The machine {{ $labels.machine }} was deleted over 30 minutes ago and is still there.",
    )
    yield _alert(
        "AWSInstanceCountTooHigh",
        "machine_controller_aws_instances_for_machine > 1",
        "30m",
        _WARNING,
        "The machine {{ $labels.machine }} has {{ $value }} AWS instances instead of one.",
    )
    rejections = (
        "apiserver_admission_webhook_admission_duration_seconds_count"
        '{name="machine-controller.kubermatic.io-machines", rejected="true"}'
    )
    yield _alert(
        "KubernetesAdmissionWebhookHighRejectionRate",
        f"rate({rejections}[5m]) > 0.01",
        "5m",
        _WARNING,
        "The webhook for Machines keeps rejecting {{ $labels.operation }} requests.",
    )


def _descriptors() -> Iterator[Rule]:
    yield {"record": "instance:fd_utilization", "expr": "process_open_fds / process_max_fds"}
    process = "{{ $labels.job }} {{ or $labels.pod $labels.instance }}"
    for window, hours, severity in (("1h", 4, _WARNING), ("10m", 1, _CRITICAL)):
        expr = f"predict_linear(instance:fd_utilization[{window}], {hours} * 3600) > 1"
        message = f"{process} will run out of file descriptors within {hours} h."
        yield _alert("FdExhaustionClose", expr, "10m", severity, message)


def _nodes() -> Iterator[Rule]:
    yield from _records("count", "count(METRIC)", "kube_node_info")
    yield _alert(
        "KubernetesNodeNotReady",
        'kube_node_status_condition{condition="Ready", status="true"} == 0',
        "30m",
        _WARNING,
        "The Node {{ $labels.node }} has not been ready for 30 minutes.",
    )


def _absences(jobs: Collection[str]) -> Iterator[Rule]:
    pods = "control-plane-pods" in jobs
    for name, job, severity, scraped in (
        (
            "KubernetesApiserver",
            "apiserver",
            _CRITICAL,
            {"apiserver", "kubernetes-control-plane"} & set(jobs),
        ),
        ("MachineController", "machine-controller", _CRITICAL, pods),
        ("UserClusterController", "usercluster-controller", _CRITICAL, pods),
        ("Etcd", "etcd", _CRITICAL, "etcd" in jobs),
        ("KubeStateMetrics", "kube-state-metrics", _WARNING, "kube-state-metrics" in jobs),
        ("DNSResolver", "dns-resolver", _WARNING, pods and "konnectivity-server" not in jobs),
    ):
        if scraped:
            expr = f'absent(up{{job="{job}"}} == 1)'
            yield _alert(f"{name}Down", expr, "15m", severity, f"No {job} can be scraped.")
    for name, job in (("CAdvisor", "cadvisor"), ("KubernetesNode", "kubelet")):
        if job in jobs:
            message = f"The {job} on {{{{ $labels.instance }}}} cannot be scraped."
            yield _alert(f"{name}Down", f'up{{job="{job}"}} == 0', "15m", _WARNING, message)


def _konnectivity() -> Iterator[Rule]:
    agents = f"{_PROXY}_ready_backend_connections"
    failures = f"sum by (reason) (rate({_PROXY}_dial_failure_count[5m]))"
    server = "The Konnectivity server in {{ $labels.pod }}"
    yield _record("konnectivity_ready_backend_connections:count", agents)
    yield _record("konnectivity_dial_failure_rate:by_reason", failures)
    yield from _records("sum", "sum(METRIC)", f"{_PROXY}_full_receive_channels")
    yield _alert(
        "KonnectivityNoAgents", f"{agents} == 0", "2m", _CRITICAL, f"{server} has no agent."
    )
    yield _alert(
        "KonnectivityAgentsUnhealthy",
        f"{agents} < 2",
        "3m",
        _WARNING,
        f"{server} has under two agents.",
    )
    yield _alert(
        "KonnectivityHighDialFailureRate",
        f"{failures} > 0.1",
        "10m",
        _WARNING,
        "Konnectivity keeps failing to dial, with the reason {{ $labels.reason }}.",
    )


def _envoy() -> Iterator[Rule]:
    yield from _records("sum", "sum(METRIC)", f"{_UPSTREAM}_cx_active")
    yield from _records(
        "irate1msum",
        "sum by (envoy_cluster_name) (irate(METRIC[1m]))",
        *(f"{_UPSTREAM}_{it}_total" for it in ("rq", "cx_rx_bytes", "cx_tx_bytes")),
    )
    yield from _records(
        "rate1msum",
        "sum by (le, envoy_cluster_name) (rate(METRIC[1m]))",
        f"{_UPSTREAM}_rq_time_bucket",
    )
