"""Driving a cluster as its users do: with kubectl and Helm."""

import asyncio
import contextlib
import json
import os
import secrets
from asyncio.subprocess import PIPE
from functools import partial

import yaml
from prometheus_client.parser import text_string_to_metric_families

from dev.engines import ROOT
from dev.images import LocalCluster
from localkube.processes import running
from localkube.programs import HELM, KUBECTL, fetch
from tests import harness

PATIENCE = 240
until = partial(harness.until, timeout=PATIENCE, longest_pause=0.5)


class CommandFailed(AssertionError):
    """To `until`, this means "not yet"."""


class Cluster:
    """`node` is the `localkube.node.Node`, or None on a cluster that the user brought."""

    def __init__(self, kubeconfig, scratch, node=None):
        self.kubeconfig = kubeconfig
        self.node = node
        self.env = os.environ | {
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(scratch / "kubectl"),
            **{f"HELM_{kind}_HOME": str(scratch / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
        }
        self._images = LocalCluster(kubeconfig)
        self._loaded = {}

    async def kubectl(self, *arguments, stdin=""):
        return await self._run(await fetch(*KUBECTL) / "kubectl", arguments, stdin)

    async def helm(self, *arguments, stdin=""):
        return await self._run(await fetch(*HELM) / "helm", arguments, stdin)

    async def apply(self, *objects, namespace="default"):
        """Apply objects, each a dict or YAML text. One that names a namespace must name this."""
        documents = [o if isinstance(o, str) else yaml.safe_dump(o) for o in objects]
        await self.kubectl("apply", "-n", namespace, "-f", "-", stdin="\n---\n".join(documents))

    async def get(self, kind, name=None, *, namespace="default", selector=""):
        """The named object, or else a list of all that match."""
        which = name or f"--selector={selector}"
        found = json.loads(await self.kubectl("get", kind, which, "-n", namespace, "-o", "json"))
        return found if name else found["items"]

    async def http(self, pod, port, path):
        """The body of a GET to a Pod's port, which may be given by name."""
        ports = [p for c in pod["spec"]["containers"] for p in c.get("ports", [])]
        number = next((p["containerPort"] for p in ports if p.get("name") == port), port)
        where = "namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
        return await self.kubectl("get", "--raw", f"/api/v1/{where}:{number}/proxy{path}")

    def beside_the_node(self, *argv, log):
        """Runs a program of this machine in the node's network, for the length of a block."""
        return running(["nsenter", f"--target={self.node.pid}", "--net", *argv], log=log, grace=3)

    async def image(self, service):
        """Build and load a service's image, once. It has Python and a shell, for test Pods."""
        return await self._once(self._images.add_service, service)

    async def example(self, folder):
        return await self._once(self._images.add_example, folder)

    async def stand_in(self, name, program=None):
        """Provide the image that dev/stand-ins/NAME.Dockerfile stands in for; return its name."""
        return await self._once(self._images.add_stand_in, name, program)

    @contextlib.asynccontextmanager
    async def namespace(self, prefix="test", *, security="restricted"):
        """A new namespace under that Pod security level. A failure prints what happened in it."""
        name = f"e2e-{prefix}-{secrets.token_hex(2)}"
        labels = {"pod-security.kubernetes.io/enforce": security}
        metadata = {"name": name, "labels": labels}
        await self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        try:
            await until(lambda: self.get("serviceaccount", "default", namespace=name))
            yield name
        except BaseException:
            await self._print_state(name)
            raise
        finally:
            await self.kubectl("delete", "namespace", name, "--wait=false")

    @contextlib.asynccontextmanager
    async def release(self, service, values=None):
        """Install a service's chart in a new namespace. `values` is nested, as in values.yaml.

        Afterwards the release, its CRDs and their objects are gone.
        """
        await self.image(service)
        async with contextlib.AsyncExitStack() as cleanup, self.namespace(service) as namespace:
            release = Release(self, service, namespace, values or {})
            cleanup.push_async_callback(release.remove)
            await release.install()
            yield release

    async def _once(self, add, *arguments):
        if (add, arguments) not in self._loaded:
            self._loaded[add, arguments] = await asyncio.to_thread(add, *arguments)
        return self._loaded[add, arguments]

    async def _print_state(self, namespace):
        with contextlib.suppress(CommandFailed):
            print(await self.kubectl("get", "pods,events", "-n", namespace))
        for pod in await self.get("pods", namespace=namespace):
            logs = ["logs", "-n", namespace, pod["metadata"]["name"], "--all-containers"]
            with contextlib.suppress(CommandFailed):
                print(await self.kubectl(*logs, "--prefix", "--tail=40"))

    async def _run(self, program, arguments, stdin):
        process = await asyncio.create_subprocess_exec(
            program, *map(str, arguments), env=self.env, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        try:
            stdout, stderr = await process.communicate(stdin.encode())
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode:
            raise CommandFailed(
                f"{program.name} {' '.join(map(str, arguments))}: {stderr.decode()}"
            )
        return stdout.decode()


class Release:
    """One installed chart. `apply` and `get` work in its namespace."""

    def __init__(self, cluster, service, namespace, values):
        self.cluster = cluster
        self.service = service
        self.namespace = namespace
        self.values = values

    async def apply(self, *objects):
        await self.cluster.apply(*objects, namespace=self.namespace)

    async def get(self, kind, name=None, *, selector=""):
        return await self.cluster.get(kind, name, namespace=self.namespace, selector=selector)

    async def kubectl(self, *arguments):
        return await self.cluster.kubectl("-n", self.namespace, *arguments)

    async def install(self):
        await self._deploy("install")

    async def upgrade(self, values):
        """Run `helm upgrade` with these top-level values changed, and wait for it."""
        self.values |= values
        await self._deploy("upgrade")

    async def uninstall(self):
        await self.cluster.helm(
            "uninstall", self.service, "-n", self.namespace, "--ignore-not-found"
        )

    async def pods(self):
        """The service's own Pods, less those that are ending."""
        [deployment] = [d for d in await self.get("deployments") if self._owns(d)]
        labels = deployment["spec"]["selector"]["matchLabels"]
        pods = await self.get("pods", selector=",".join(f"{k}={v}" for k, v in labels.items()))
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    async def leader(self):
        """Wait until exactly one Pod says that it leads, and return it."""

        async def one_leader():
            leaders = [
                pod
                for pod in await self.pods()
                if any(s.value for s in await self.samples("leader_election_master_status", pod))
            ]
            return len(leaders) == 1 and leaders[0]

        return await until(one_leader)

    async def samples(self, name, pod=None):
        """The samples of one metric, each with `.labels` and `.value`; by default the leader's."""
        text = await self.cluster.http(pod or await self.leader(), "metrics", "/metrics")
        families = text_string_to_metric_families(text)
        return [sample for family in families for sample in family.samples if sample.name == name]

    async def memory(self):
        """The leader's working set in bytes, which is what `kubectl top` shows."""
        pod = await self.leader()
        path = f"/api/v1/nodes/{pod['spec']['nodeName']}/proxy/stats/summary"

        async def working_set():
            pods = json.loads(await self.kubectl("get", "--raw", path))["pods"]
            stats = {item["podRef"]["uid"]: item for item in pods}[pod["metadata"]["uid"]]
            return stats["containers"][0]["memory"]["workingSetBytes"]

        return await until(working_set)

    async def crds(self):
        return [crd["metadata"]["name"] for crd in await self.get("crds") if self._owns(crd)]

    async def objects(self):
        """Every object of the chart's own kinds, in any namespace, as (CRD name, metadata)."""
        found = []
        for crd in await self.crds():
            listed = json.loads(await self.cluster.kubectl("get", crd, "-A", "-o", "json"))
            found += [(crd, item["metadata"]) for item in listed["items"]]
        return found

    async def remove(self):
        await self.uninstall()
        if not (crds := await self.crds()):
            return
        await self.cluster.kubectl("delete", "crds", *crds, "--wait=false")

        async def crds_are_gone():
            # The service that would have taken its finalizers off is no longer there.
            for crd, metadata in await self.objects():
                await self.cluster.kubectl(
                    *("patch", crd, metadata["name"], "-n", metadata.get("namespace", "default")),
                    *("--type=merge", "-p", '{"metadata": {"finalizers": null}}'),
                )
            return not await self.crds()

        await until(crds_are_gone)

    def _owns(self, item):
        annotations = item["metadata"].get("annotations", {})
        return annotations.get("meta.helm.sh/release-namespace") == self.namespace

    async def _deploy(self, verb):
        await self.cluster.helm(
            *(verb, self.service, ROOT / "charts" / self.service, "-n", self.namespace),
            *("--values=-", "--wait", f"--timeout={PATIENCE}s"),
            stdin=json.dumps(self.values),
        )
