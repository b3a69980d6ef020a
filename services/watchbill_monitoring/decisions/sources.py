"""Brings a Kubermatic Cluster, or a ClusterMonitor, down to a Stack."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from watchbill_monitoring.api.cluster_monitor import ClusterMonitor, Customization
from watchbill_monitoring.api.kinds import digest
from watchbill_monitoring.api.kubermatic import LAST_RESTART, Cluster
from watchbill_monitoring.decisions.default_jobs import COMMON_JOBS, annotation_prefix
from watchbill_monitoring.decisions.kubeconfigs import Access
from watchbill_monitoring.decisions.stack import (
    API_FOLDER,
    ETCD_FOLDER,
    KUBE_STATE_METRICS,
    KUBECONFIG_FOLDER,
    PROMETHEUS,
    Mount,
    Options,
    Stack,
    tls_files,
)
from watchbill_monitoring.decisions.validation.syntax import within

if TYPE_CHECKING:
    from templating import Template

CA_SECRET = "ca"
CLIENT_SECRET = "prometheus-apiserver-certificate"
ETCD_SECRET = "apiserver-etcd-client-certificate"
KUBECONFIG_SECRET = "kube-state-metrics-kubeconfig"


def cluster_stack(
    cluster: Cluster, custom: Customization, options: Options, revisions: Mapping[str, str]
) -> Stack:
    """`revisions` has a digest for each mounted Secret. `custom` is still to be templated."""
    spec, namespace = cluster.spec, cluster.status.namespace_name
    components = spec.components_override
    members = (
        min(max(components.etcd.cluster_size, 3), 9) if spec.features.get("etcdLauncher") else 3
    )
    jobs = ["etcd", "kubernetes-control-plane", "control-plane-pods", *COMMON_JOBS]
    jobs += ["konnectivity-server"] if spec.cluster_network.konnectivity_enabled else []
    jobs += ["envoy-agent"] if spec.expose_strategy == "Tunneling" else []
    alertmanagers = None
    if options.alertmanager:
        host, _, port = options.alertmanager.rpartition(":")
        alertmanagers = {"dns_sd_configs": [{"names": [host], "type": "A", "port": int(port)}]}

    def mount(secret: str, path: str) -> Mount:
        return Mount(secret, secret, path, revisions.get(secret, ""))

    return Stack(
        cluster=cluster.metadata.name,
        namespace=namespace,
        owner=None,
        api_url=f"https://{cluster.status.address.host}",
        api_access={"tls_config": tls_files(API_FOLDER, "prometheus-client")},
        jobs=tuple(jobs),
        external_labels={"cluster": cluster.metadata.name, "seed_cluster": options.seed_name},
        alertmanagers=alertmanagers,
        custom=custom,
        overrides={
            PROMETHEUS: components.prometheus,
            KUBE_STATE_METRICS: components.kube_state_metrics,
        },
        mounts={
            PROMETHEUS: (mount(ETCD_SECRET, ETCD_FOLDER), mount(CLIENT_SECRET, API_FOLDER)),
            KUBE_STATE_METRICS: (mount(KUBECONFIG_SECRET, KUBECONFIG_FOLDER),),
        },
        etcd_targets={
            f"etcd-{n}": f"etcd-{n}.etcd.{namespace}.svc.cluster.local:2379" for n in range(members)
        },
        etcd_tls=tls_files(ETCD_FOLDER, "apiserver-etcd-client"),
        pull_secret="dockercfg",
        pod_annotations={LAST_RESTART: cluster.metadata.annotations.get(LAST_RESTART, "")},
    )


def templated(stack: Stack, cluster: Cluster) -> Stack:
    """The stack with its custom content rendered. Raises InvalidContent."""

    def go_names(files: Mapping[str, str]) -> dict[str, str]:
        return {
            "CAFile": files["ca_file"],
            "CertFile": files["cert_file"],
            "KeyFile": files["key_file"],
        }

    data = {
        "Cluster": _template_view(cluster),
        "APIServerHost": cluster.status.address.host,
        "EtcdTLS": go_names(stack.etcd_tls),
        "ApiserverTLS": go_names(stack.api_access["tls_config"]),
        "ScrapingAnnotationPrefix": annotation_prefix(stack),
    }

    def render(source: str) -> str:
        return _template(source).render(data) if "{{" in source else source

    with within("customRules"):
        rules = render(stack.custom.custom_rules)
    with within("customScrapingConfigs"):
        jobs = render(stack.custom.custom_scraping_configs)
    custom = msgspec.structs.replace(stack.custom, custom_rules=rules, custom_scraping_configs=jobs)
    return replace(stack, custom=custom)


@lru_cache(maxsize=4)
def _template(source: str) -> "Template":
    from templating import Template

    return Template(source, strict=True)


def _template_view(cluster: Cluster) -> dict[str, Any]:
    """Listed one by one, so that no token or cloud credential can ever reach a template."""
    spec, status, address = cluster.spec, cluster.status, cluster.status.address
    annotations = dict(cluster.metadata.annotations)
    annotations.pop("kubectl.kubernetes.io/last-applied-configuration", None)
    metadata = {
        "Name": cluster.metadata.name,
        "UID": cluster.metadata.uid,
        "Labels": cluster.metadata.labels,
        "Annotations": annotations,
    }
    network = spec.cluster_network
    return metadata | {
        "ObjectMeta": metadata,
        "Spec": {
            "HumanReadableName": spec.human_readable_name,
            "Version": spec.version,
            "ExposeStrategy": spec.expose_strategy,
            "Features": spec.features,
            "Cloud": {"DatacenterName": spec.cloud.dc, "ProviderName": spec.cloud.provider_name},
            "ClusterNetwork": {
                "DNSDomain": network.dns_domain,
                "KonnectivityEnabled": network.konnectivity_enabled,
            },
        },
        "Status": {
            "NamespaceName": status.namespace_name,
            "UserEmail": status.user_email,
            "Address": {
                "URL": address.url,
                "ExternalName": address.external_name,
                "InternalName": address.host,
                "IP": address.ip,
                "Port": address.port,
            },
        },
    }


def monitor_stack(
    monitor: ClusterMonitor, access: Access, options: Options, etcd_revision: str = ""
) -> Stack:
    spec, name = monitor.spec, monitor.metadata.name
    credentials = Mount("credentials", f"{name}-{PROMETHEUS}", API_FOLDER, digest(access.files))
    mounts = [credentials]
    if spec.etcd:
        mounts.append(Mount("etcd", spec.etcd.secret_name, ETCD_FOLDER, etcd_revision))
    remote_write = []
    for index, target in enumerate(spec.remote_write):
        entry: dict[str, Any] = {
            "url": target.url,
            "headers": target.headers,
            "write_relabel_configs": target.write_relabel_configs,
        }
        if token := target.bearer_token:  # Prometheus reads the file at each request
            mounts.append(
                Mount(f"remote-write-{index}", token.secret_name, f"/etc/remote-write/{index}")
            )
            entry["authorization"] = {"credentials_file": f"{mounts[-1].path}/{token.key}"}
        remote_write.append({key: value for key, value in entry.items() if value or key == "url"})
    return Stack(
        cluster=name,
        namespace=monitor.metadata.namespace,
        owner=monitor.as_owner(),
        api_url=access.url,
        api_access=access.settings,
        jobs=("apiserver", *COMMON_JOBS, *(["etcd"] if spec.etcd else [])),
        external_labels={"cluster": name, **spec.external_labels},
        alertmanagers={"static_configs": [{"targets": spec.alertmanagers}]}
        if spec.alertmanagers
        else None,
        custom=spec.monitoring,
        overrides={PROMETHEUS: spec.prometheus, KUBE_STATE_METRICS: spec.kube_state_metrics},
        mounts={
            PROMETHEUS: tuple(mounts),
            KUBE_STATE_METRICS: (credentials._replace(path=KUBECONFIG_FOLDER),),
        },
        etcd_targets={address: address for address in spec.etcd.endpoints} if spec.etcd else {},
        etcd_tls=tls_files(ETCD_FOLDER, "tls"),
        pull_secret=f"{name}-dockercfg" if options.docker_pull_config else "",
        retention=spec.retention,
        volume_claim=spec.volume_claim,
        remote_write=tuple(remote_write),
    )
