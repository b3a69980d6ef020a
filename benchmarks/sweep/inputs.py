"""The objects and the files of a world, whose number follows its size."""

import json
from datetime import UTC, datetime, timedelta

from benchmarks import canary_waits
from tests.harness import manifest
from tests.lease import objects as lease
from tests.monitoring.objects import encoded, kubeconfig, monitor
from tests.nodes import objects as nodes
from tests.storage.objects import CLASS, DISKS, pie_probe
from watchbill_nodes.api.node_template import REPAIR

CANARY = "canaries.flanksource.com/v1/Canary"
OWN = "canary.watchbill.dev/v1alpha1"
ROUNDS = 4
"""How often each route is called."""
_RBAC = "rbac.authorization.k8s.io"


def once(url):
    notifier = {"to": [{"value": f"{url}/told", "webhook": {}}]}
    role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    reader = {"kind": "ServiceAccount", "name": "reader", "namespace": "default"}
    return [
        manifest(f"{_RBAC}/v1/ClusterRoleBinding", "reader", roleRef=role, subjects=[reader]),
        lease.share(),
        manifest(CLASS, "sc", provisioner="example.com/nobody"),
        pie_probe(),
        manifest("v1/Secret", "admin", data=encoded({"value": kubeconfig("https://127.0.0.1:1")})),
        manifest(f"{OWN}/Notifier", "team", spec=notifier),
    ]


def added(old, new, url):
    """What a world of the size `new` has, and one of the size `old` has not."""

    def each(share):
        return range(old // share, new // share)

    return [
        *(it for n in each(10) for it in _pool_with_networks(n)),
        *(lease.resource(f"board-{n}") for n in each(2)),
        *map(_lease, each(1)),
        *(it for n in each(20) for it in _small_lab(n)),
        *map(_node, each(1)),
        *map(_role, each(50)),
        *(monitor(f"cluster-{n}") for n in each(20)),
        *(it for n in each(5) for it in _site(f"site-{n}", url)),
        *(it for n in each(20) for it in _other_canaries(n, url)),
        *map(_maintenance, each(50)),
        *map(_service, each(5)),
        *_to_use_up(new),
    ]


def status_page(size):
    return canary_waits.status_page([f"site-{n}" for n in range(size // 5)], "All")


def write_files(folder, size, url):
    sites = [_site(f"site-{n}", url) for n in range(size // 5)]
    endpoints = [
        {"name": f"page-{n}", "url": f"{url}/{n}", "conditions": ["[STATUS] == 200"]}
        for n in range(size)
    ]
    targets = [{"targets": [f"{url}/{n}" for n in range(size)]}]
    job = {"job_name": "web", "metrics_path": "/probe", "params": {"module": ["web"]}}
    job["relabel_configs"] = [
        {"source_labels": ["__address__"], "target_label": "__param_target"},
        {"target_label": "__address__", "replacement": "127.0.0.1:9115"},
    ]
    boards = [
        {"type": f"type-{n}", "state": "free", "names": [f"one-{n}", f"other-{n}"]}
        for n in range(size // 2)
    ]
    contents = {
        "canaries": [canary for canary, _ in sites],
        "topologies": [topology for _, topology in sites],
        "gatus": [{"endpoints": endpoints}],
        "blackbox": [{"modules": {"web": {"prober": "http"}}}],
        "prometheus": [{"scrape_configs": [job | {"static_configs": targets}]}],
        "boskos": [{"resources": boards}],
        "load": [[{"jobs": size, "over": "4h", "hold": "1h", "labels": {"team": "a"}}]],
        "monitors": [monitor(f"cluster-{n}") for n in range(size // 20)],
    }
    for name, documents in contents.items():
        (folder / f"{name}.yaml").write_text("\n---\n".join(map(json.dumps, documents)))


def _pool_with_networks(number):
    """It has room for five of the ten Leases that come with it."""
    vlans = range(6 * number, 6 * number + 6)
    return [lease.pool(f"p{number}", vlans, 5 * 24, 5 * 96), *map(lease.network, vlans)]


def _lease(number):
    return lease.lease(f"job-{number}", job=f"id-{number}", team=f"t{number // 20}", duration="24h")


def namespaces(old, new):
    """Those that `added` needs."""
    return [manifest("v1/Namespace", f"lab-{n}") for n in range(old // 20, new // 20)]


def _small_lab(number):
    """A namespace's own Pool and Network, with one Lease that holds them and one that waits."""
    vlan = 300_000 + number
    pool = lease.pool("own", [vlan], cluster=f"lab-{number}")
    objects = [pool, lease.network(vlan), lease.lease("first"), lease.lease("second")]
    for it in objects:
        it["metadata"]["namespace"] = f"lab-{number}"
    return objects


def _node(number):
    labels = {"kubernetes.io/hostname": f"machine-{number}", "rack": f"r{number // 50}"}
    labels |= {} if number % 2 else {DISKS: "yes"}
    ready = [nodes.ailment("Ready")]
    return nodes.node(f"machine-{number}", labels, zone="abc"[number % 3], conditions=ready)


def _role(number):
    return nodes.template(f"role-{number}", 40, {"rack": f"r{number}"}, labels={"role": "yes"})


def _site(name, url):
    canary = canary_waits.canary(name, url, schedule="@every 1h", objective=99.9)
    return manifest(CANARY, name) | canary, canary_waits.topology(name)


def _other_canaries(number, url):
    """One that fails, one that is called, and one that an agent runs."""
    http, hourly = {"name": "page", "url": url}, {"schedule": "@every 1h"}
    failing = {"alerting": {"failures": 1}, "http": [http | {"responseCodes": [201]}]}
    called = {"webhook": {"name": f"job-{number}", "period": "24h"}}
    remote = {"locations": {"names": ["far"]}, "http": [http]}
    return [
        manifest(CANARY, f"failing-{number}", spec=hourly | failing),
        manifest(CANARY, f"called-{number}", spec=called),
        manifest(CANARY, f"remote-{number}", spec=hourly | remote),
    ]


def _maintenance(number):
    now, selector = datetime.now(UTC), {"matchLabels": {"site": f"site-{number}"}}
    times = lease.window(now - timedelta(hours=1), now + timedelta(hours=1))
    spec = times | {"selector": selector, "announce": True}
    return manifest(f"{OWN}/Maintenance", f"work-{number}", spec=spec)


def _service(number):
    spec = {"clusterIP": "None", "ports": [{"name": "http", "port": 80}]}
    return manifest("v1/Service", f"shop-{number}", spec=spec)


def _to_use_up(size):
    """For the commands and routes that cannot be repeated on one object."""
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    repair = {"template": "role-0", "step": "Quarantined", "started": now, "since": now}
    sick = nodes.node(f"sick-{size}", {nodes.OUT: "true"}, taints=[])
    sick["metadata"]["annotations"] = {REPAIR: json.dumps(repair)}
    return [
        sick,
        *(lease.resource(f"named-{size}-{n}", "named") for n in range(ROUNDS)),
        nodes.node(f"out-{size}", {nodes.OUT: "true"}, taints=[]),
        lease.network(100_000 + size),
        lease.network(200_000 + size, machineNetworkCidr="10.0.0.0/24"),
    ]
