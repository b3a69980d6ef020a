"""Kubermatic's Clusters. Each test has a seed namespace and a worker name of its own."""

from datetime import timedelta
from functools import partial

import pytest
from cryptography import x509

from k8score import now
from tests import harness
from tests.harness import manifest, until
from tests.monitoring.objects import (
    CLUSTER,
    CONFIGURATION,
    DEPLOYMENT,
    KKP,
    KKP_CRDS,
    RULES,
    STATEFUL_SET,
    VPA,
    add_cluster,
    authority,
    decoded,
    encoded,
    open_crd,
)
from watchbill_monitoring.decisions import certificates

CLIENT = "prometheus-apiserver-certificate"
KSM = "kube-state-metrics"


@pytest.fixture(scope="module")
def plane(own_plane):
    """Other tests must find no Kubermatic."""
    return own_plane


@pytest.fixture(scope="module")
def release(plane, session_loop):
    for crd in KKP_CRDS:
        session_loop.run_until_complete(harness.install_crd(plane, crd))
    values = {"kubermatic": {"seedName": "seed"}}
    return session_loop.run_until_complete(harness.install(plane, "monitoring", values))


@pytest.fixture
async def start(release, serve, kube):
    await kube.create(manifest(f"{KKP}/Seed", "seed"))
    await kube.create(manifest(CONFIGURATION, "kubermatic"))
    flags = ("--seed-name=seed", f"--namespace={kube.namespace}", f"--worker-name={kube.namespace}")
    return partial(serve, release, *flags)


@pytest.fixture
def add(kube, start):
    return partial(add_cluster, kube, kube.namespace)


async def conditions(home):
    return (await home.get(CLUSTER, home.namespace))["status"]["conditions"]


async def reconciled(home, status="True", saying=""):
    async def shown():
        condition = (await conditions(home))["MonitoringControllerReconciledSuccessfully"]
        assert (condition["status"], saying in condition.get("message", "")) == (status, True), (
            condition
        )
        return condition

    return await until(shown)


async def generations(home):
    workloads = [await home.get(STATEFUL_SET, "prometheus"), await home.get(DEPLOYMENT, KSM)]
    return [workload["metadata"]["generation"] for workload in workloads]


async def rolled(home, *expected):
    async def reached():
        return await generations(home) == list(expected)

    await until(reached)


async def files(home):
    return (await home.get("v1/ConfigMap", "prometheus"))["data"]


def customize(kube, **fields):
    return kube.patch(
        CONFIGURATION, "kubermatic", {"spec": {"userCluster": {"monitoring": fields}}}
    )


async def test_a_stack_appears_when_the_cluster_is_eligible_and_then_rests(start, add, kube):
    home, unhealthy = await add(), await add(healthy=False)
    service = await start()
    assert (await reconciled(home))["kubermaticVersion"] == "v2.30.1"
    web = await home.get("v1/Service", "prometheus")
    assert web["metadata"]["labels"] == {"app": "prometheus", "cluster": "user"}
    assert list(await files(home)) == ["prometheus.yaml", "rules.yaml"]
    issued = decoded(await home.get("v1/Secret", CLIENT))
    certificate = x509.load_pem_x509_certificate(issued["prometheus-client.crt"])
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority()["ca.crt"]))
    assert certificate.subject.rfc4514_string() == "CN=prometheus"
    await service.stop()

    restarted = await start()
    await restarted.idle()
    assert await restarted.writes() == 0
    assert await unhealthy.list("v1/Service") == []
    health = {"extendedHealth": {"userClusterControllerManager": "HealthStatusUp"}}
    await kube.patch(CLUSTER, unhealthy.namespace, {"status": health}, "status")
    await reconciled(unhealthy)


async def test_drift_is_repaired_only_for_clusters_that_are_ours(start, add, kube, plane):
    service = await start()
    ours, paused, deleting, others = homes = [await add() for _ in range(4)]
    before = [await reconciled(home) for home in homes]
    await kube.patch(CLUSTER, paused.namespace, {"spec": {"pause": True}})
    await kube.patch(CLUSTER, deleting.namespace, {"metadata": {"finalizers": ["a.b/c"]}})
    await kube.delete(CLUSTER, deleting.namespace)
    await kube.patch(CLUSTER, others.namespace, {"metadata": {"labels": {"worker-name": "other"}}})

    async def noticed():
        return await service.metric("watchbill_monitoring_stack") == 1

    await until(noticed)
    for home in reversed(homes):
        await home.delete("v1/Service", "prometheus")
    foreign = {"annotations": {"example.com/note": "kept"}}
    await ours.patch(STATEFUL_SET, "prometheus", {"metadata": foreign})
    await harness.kubectl(
        plane, "-n", ours.namespace, "set", "image", "sts/prometheus", "prometheus=other"
    )
    await rolled(ours, 3, 1)
    await until(lambda: ours.get("v1/Service", "prometheus"))
    await service.idle()

    repaired = await ours.get(STATEFUL_SET, "prometheus")
    assert repaired["spec"]["template"]["spec"]["containers"][0]["image"].endswith(":v2.51.1")
    assert repaired["metadata"]["annotations"]["example.com/note"] == "kept"
    assert [len(await home.list("v1/Service")) for home in homes] == [1, 0, 0, 0]
    assert [await reconciled(home) for home in homes] == before


async def test_the_limit_holds_back_only_a_roll_of_a_cluster_that_is_up_to_date(start, add, kube):
    await start("--max-parallel-reconcile=2")
    first, second, third = homes = [await add(up_to_date=n == 2) for n in range(3)]
    for home in homes:
        await reconciled(home)
    await customize(kube, customRules=RULES)
    await rolled(first, 2, 1)
    await rolled(second, 2, 1)
    await until(lambda: kube.within("default").events(third.namespace, "Throttled"))
    await third.delete("v1/Service", "prometheus")
    await until(lambda: third.get("v1/Service", "prometheus"))
    assert await generations(third) == [1, 1]
    await reconciled(third)

    await kube.patch(CLUSTER, first.namespace, {"spec": {"pause": True}})
    await rolled(third, 2, 1)


async def test_custom_content_rolls_once_and_a_fault_in_it_changes_nothing(start, add, kube):
    service = await start()
    home = await add()
    await reconciled(home)
    await customize(kube, customRules=RULES.replace("mine", "{{ .Cluster.Name | upper }}"))
    await rolled(home, 2, 1)
    good = await files(home)
    assert good["rules-custom.yaml"] == RULES.replace("mine", home.namespace.upper())

    for fields, cause in [
        ({"customRules": RULES.replace("up == 0", "rate(up)")}, "rule Mine: expr"),
        ({"customRules": "{{ .Cluster.Status.Address.AdminToken }}"}, "AdminToken"),
        ({"customRules": '{{ env "HOME" }}'}, "env"),
        ({"customRules": RULES, "customScrapingConfigs": "- job_name: etcd"}, "name of its own"),
    ]:
        await customize(kube, **fields)
        assert (await reconciled(home, "False", cause))["reason"] == "InvalidCustomContent"
    await service.idle()
    assert (await files(home), await generations(home)) == (good, [2, 1])
    await until(lambda: kube.within("default").events(home.namespace, "ReconcilingError"))

    await customize(kube, customRules=None, customScrapingConfigs=None)
    assert "lastTransitionTime" in await reconciled(home)
    assert "rules-custom.yaml" not in await files(home)


async def test_a_bad_certificate_is_reissued_and_a_good_one_renews_on_time(start, add):
    await start()
    home = await add(ca=False)
    await reconciled(home, "False", "/ca does not exist")
    await home.create(manifest("v1/Secret", "ca", data=encoded(authority())))
    await reconciled(home)

    due_soon = now() - timedelta(days=335) + timedelta(seconds=6)
    faults = [
        lambda: encoded({"prometheus-client.crt": b"garbage"}),
        lambda: {"prometheus-client.key": None},
        lambda: encoded(certificates.issue(authority("other"), now())),
        lambda: encoded(certificates.issue(authority(), now() - timedelta(days=336))),
        lambda: encoded(certificates.issue(authority(), due_soon)),
    ]
    for fault in faults:
        before = await generations(home)
        await home.patch("v1/Secret", CLIENT, {"data": fault()})

        async def reissued(before=before):
            issued = certificates.inspect(decoded(await home.get("v1/Secret", CLIENT)))
            assert issued.authority == authority()["ca.crt"]
            assert issued.renew_at > now() + timedelta(days=300)
            template = (await home.get(STATEFUL_SET, "prometheus"))["spec"]["template"]
            return template["metadata"]["labels"][f"{CLIENT}-secret-revision"] == issued.revision

        await until(reissued)
        assert await generations(home) > before


async def test_only_data_and_last_restart_roll_pods(start, add, kube):
    service = await start()
    home = await add()
    await reconciled(home)
    for name in (CLIENT, "apiserver-etcd-client-certificate", "kube-state-metrics-kubeconfig"):
        await home.patch("v1/Secret", name, {"metadata": {"annotations": {"a": "b"}}})
    await home.patch("v1/Secret", "kube-state-metrics-kubeconfig", {"data": encoded({"a": b"c"})})
    await rolled(home, 1, 2)
    restart = {"annotations": {"kubermatic.k8c.io/last-restart": "now"}}
    await kube.patch(CLUSTER, home.namespace, {"metadata": restart})
    await rolled(home, 2, 3)
    await service.idle()


async def test_overrides_leave_no_trace(start, add, kube):
    await start()
    home = await add()
    await reconciled(home)

    async def specs():
        return [
            (await home.get(*it))["spec"]
            for it in ((STATEFUL_SET, "prometheus"), (DEPLOYMENT, KSM))
        ]

    original = await specs()
    override = {
        "replicas": 2,
        "tolerations": [{"operator": "Exists"}],
        "resources": {"requests": {"memory": "2048Mi"}},
    }
    components = {"prometheus": override, "kubeStateMetrics": override}
    await kube.patch(CLUSTER, home.namespace, {"spec": {"componentsOverride": components}})
    await rolled(home, 2, 2)
    for spec in await specs():
        pod = spec["template"]["spec"]
        assert (spec["replicas"], pod["containers"][0]["resources"]["limits"]["memory"]) == (
            2,
            "2Gi",
        )
        assert pod.keys() >= {"affinity", "tolerations"}

    await kube.patch(CLUSTER, home.namespace, {"spec": {"componentsOverride": None}})
    await rolled(home, 3, 3)
    assert await specs() == original


async def test_what_kubermatic_wrote_is_adopted_and_autoscalers_follow_their_crd(start, add, plane):
    home = await add()
    labels = {"app": KSM}
    pod = {
        "initContainers": [{"name": "copy-http-prober", "image": "p"}],
        "containers": [{"name": KSM, "image": "old"}],
    }
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    old = await home.create(
        manifest(DEPLOYMENT, KSM, spec=spec), fieldManager="seed-controller-manager"
    )
    await home.patch(DEPLOYMENT, KSM, {"metadata": {"annotations": {"example.com/note": "kept"}}})
    await harness.install_crd(plane, open_crd(VPA))
    await start("--feature-gates=VerticalPodAutoscaler=true")
    await reconciled(home)

    adopted = await home.get(DEPLOYMENT, KSM)
    assert adopted["metadata"]["uid"] == old["metadata"]["uid"]
    assert adopted["metadata"]["annotations"]["example.com/note"] == "kept"
    assert "initContainers" not in adopted["spec"]["template"]["spec"]
    autoscaler = await home.get(VPA, KSM)
    assert autoscaler["metadata"]["ownerReferences"][0]["uid"] == old["metadata"]["uid"]
    assert autoscaler["spec"]["updatePolicy"] == {"updateMode": "Recreate"}
