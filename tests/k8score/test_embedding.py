"""A manager inside another program: its event loop, its servers, and the whole typed API."""

import asyncio
import gc
import importlib
import logging
import signal
import subprocess
import sys

import pytest
from kubernetes_asyncio import watch
from kubernetes_asyncio.client import ApiException, AppsV1Api, CoreV1Api

import k8score
from k8score import ApiError, Error, Key, NotFound, Settings
from k8score.builtin import ConfigMap, Deployment
from k8score.client import connect
from k8score.credentials import find_credentials
from tests.harness import manifest, until
from tests.harness.releases import ROOT

LEASE = "coordination.k8s.io/v1/Lease"


@pytest.fixture
async def serving(kubeconfig, kube):
    """Awaits a manager with an election, and gives its task, its stop and the manager."""
    stop, managers = asyncio.Event(), []
    settings = Settings("guest", kubeconfig, kube.namespace, "0", "0", True, kube.namespace)
    task = asyncio.create_task(k8score.serve(settings, managers.append, stop=stop))
    await until(lambda: managers and managers[0].leading)
    yield task, stop, managers[0]
    task.cancel()
    await asyncio.wait([task])


@pytest.fixture
def process():
    def look():
        handlers = signal.getsignal(signal.SIGTERM)  # asyncio itself takes SIGINT
        ours = [it for it in logging.root.handlers if "pytest" not in type(it).__module__]
        return handlers, ours, logging.root.level, gc.get_freeze_count()

    before = look()
    return lambda: [was == now for was, now in zip(before, look(), strict=True)]


@pytest.mark.parametrize("ending", ["stop", "cancel"])
async def test_an_awaited_manager_leaves_the_process_alone_and_hands_over(
    process, serving, kube, ending
):
    task, stop, _ = serving
    assert process() == [True] * 4
    stop.set() if ending == "stop" else task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() if ending == "cancel" else task.result() is None
    assert not (await kube.get(LEASE, "guest"))["spec"].get("holderIdentity")


async def test_the_typed_api_works_until_the_lead_is_lost(serving, kube, proxy):
    task, _, manager = serving
    core = CoreV1Api(await manager.client.api_client())
    large = {"metadata": {"name": "large"}, "data": {"text": "x" * 900_000}}
    await core.create_namespaced_config_map(kube.namespace, large)
    async with watch.Watch() as watching:
        # With no version, the API server may give up waiting for its cache to be current.
        only = {"field_selector": "metadata.name=large", "resource_version": "0"}
        event = await anext(
            watching.stream(core.list_namespaced_config_map, kube.namespace, **only)
        )
    assert event["object"].data == large["data"]
    with pytest.raises(ApiException, match="404"):
        await AppsV1Api(core.api_client).read_namespaced_deployment("none", kube.namespace)

    await kube.patch(LEASE, "guest", {"spec": {"holderIdentity": "another"}})
    with pytest.raises(Error, match="lost the Lease"):
        await task
    proxy.requests.clear()
    with pytest.raises(Error, match="lost the Lease"):
        await core.delete_namespaced_config_map("large", kube.namespace)
    assert [it for it in proxy.requests if it.method == "DELETE"] == []


async def test_the_typed_api_takes_a_new_token_after_a_refusal(plane, kube, tmp_path):
    path = plane.write_kubeconfig(tmp_path / "config", token="expired")
    async with connect(find_credentials(str(path))) as client:
        core = CoreV1Api(await client.api_client())
        with pytest.raises(ApiException, match="401"):
            await core.read_namespace(kube.namespace)
        plane.write_kubeconfig(path, token=plane.token)
        assert (await core.read_namespace(kube.namespace)).metadata.name == kube.namespace


async def test_a_log_that_cannot_be_read_is_one_of_our_errors(client, kube):
    with pytest.raises(NotFound):
        await client.pod_log(Key(kube.namespace, "none"))
    await until(lambda: kube.get("v1/ServiceAccount", "default"))
    await kube.create(manifest("v1/Pod", "p", spec={"containers": [{"name": "c", "image": "i"}]}))
    with pytest.raises(ApiError, match="container other is not valid"):
        await client.pod_log(Key(kube.namespace, "p"), container="other", tail_lines=1)


def test_the_typed_api_is_loaded_on_demand():
    program = "import sys, k8score; assert 'kubernetes_asyncio' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


async def test_the_probes_and_the_metrics(sandbox, aiohttp_client):
    trouble = []

    def setup(manager):
        manager.cache(ConfigMap)
        manager.readiness(lambda: "".join(trouble))

    async with sandbox.running(setup) as manager:
        applications = sandbox.applications(manager)
        probes, metrics = [await aiohttp_client(applications[it]) for it in ("probes", "metrics")]
        assert [await (await probes.get(it)).text() for it in ("/healthz", "/readyz")] == ["ok"] * 2
        trouble.append("the database is down")
        reply = await probes.get("/readyz")
        assert (reply.status, await reply.text()) == (503, "the database is down")
        assert (await probes.get("/healthz")).status == 200
        assert (await probes.get("/metrics")).status == 404
        reply = await metrics.get("/metrics")
        assert (reply.content_type, reply.headers["Content-Encoding"]) == ("text/plain", "gzip")
        assert "rest_client_requests_total" in await reply.text()


async def test_the_guides_example(sandbox, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    example, stop = importlib.import_module("embedded"), asyncio.Event()
    client, namespace = sandbox.client, sandbox.namespace
    await sandbox.install(example.Greeting)
    settings = Settings("greeter", str(sandbox.kubeconfig), namespace, "0", "0", False)
    greeting = asyncio.create_task(example.greet(settings, stop))
    metadata = sandbox.key("web")._asdict()
    await client.create(example.Greeting, {"metadata": metadata, "spec": {"name": "Ada"}})
    card = await sandbox.until(lambda: client.get(ConfigMap, sandbox.key("web")))
    assert card.data == {"text": "Hello, Ada"}
    stop.set()
    await greeting

    labels, pod = {"app": "web"}, {"containers": [{"name": "c", "image": "i"}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    await client.create(Deployment, {"metadata": metadata, "spec": spec})
    async with sandbox.running(lambda _: None) as manager:
        await example.scale(manager, namespace)
    assert (await client.get(Deployment, sandbox.key("web"))).spec.replicas == 3
