"""One stack for a ClusterMonitor, and one for a Cluster of Kubermatic."""

import json
from base64 import b64decode, b64encode
from functools import partial

import trustme

from tests.harness import manifest, until
from tests.upgrade.versions import CRD
from tests.upgrade.workloads.workload import Workload, generations

MONITOR = "monitoring.watchbill.dev/v1alpha1/ClusterMonitor"
KUBERMATIC = "kubermatic.k8c.io"
WORKLOADS = ("apps/v1/StatefulSet", "apps/v1/Deployment")
KUBECONFIG = {
    "current-context": "c",
    "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
    "clusters": [{"name": "k", "cluster": {"server": "https://api.example.com:6443"}}],
    "users": [{"name": "u", "user": {"token": "t0ken"}}],
}


def kubermatic_crd(kind, scope="Namespaced"):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": KUBERMATIC,
        "scope": scope,
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
    }
    return manifest(CRD, f"{kind.lower()}s.{KUBERMATIC}", spec=spec)


def secret(name, data):
    return manifest("v1/Secret", name, data={k: b64encode(v).decode() for k, v in data.items()})


def meaning(data):
    """A Secret's files. A kubeconfig may hold its token, or name the file beside it."""
    files = {name: b64decode(value) for name, value in data.items()}
    if "kubeconfig" in files:
        config = files["kubeconfig"] = json.loads(files["kubeconfig"])
        user = config["users"][0]["user"]
        if path := user.pop("tokenFile", None):
            user["token"] = files[path.removeprefix("/etc/kubernetes/kubeconfig/")].decode()
    return files


def rules(number):
    return f"groups: [{{name: edit-{number}, rules: [{{alert: Down, expr: up == 0}}]}}]"


class Monitoring(Workload):
    service = "monitoring"
    values = {"kubermatic": {"seedName": "seed"}}

    async def prepare(self, stack):
        kinds = [("Cluster", "Cluster"), ("Seed",), ("KubermaticConfiguration",)]
        for definition in (kubermatic_crd(*kind) for kind in kinds):
            await self.kube.create(definition)
            await until(partial(self.kube.serves, definition))
        await self.kube.create(manifest(f"{KUBERMATIC}/v1/Seed", "seed"))
        await self.kube.create(manifest(f"{KUBERMATIC}/v1/KubermaticConfiguration", "kubermatic"))

    def flags(self, port):
        return [*super().flags(port), "--seed-name=seed", "--reloader-image=reloader:1"]

    async def begin(self, replica):
        await self.kube.create(secret("admin", {"value": json.dumps(KUBECONFIG).encode()}))
        spec = {"kubeconfig": {"secretName": "admin"}, "volumeClaim": {"size": "1Gi"}}
        await self.kube.create(manifest(MONITOR, "lab", spec=spec))
        self.homes = [self.kube, await self.add_cluster()]
        for home in self.homes:
            for kind in WORKLOADS:
                await until(partial(home.list, kind))
        self.edits = 0
        await self.advance(replica)
        await replica.idle()

    async def add_cluster(self):
        home, authority = await self.kube.new_namespace(), trustme.CA(key_type=trustme.KeyType.RSA)
        pems = {"ca.crt": authority.cert_pem.bytes(), "ca.key": authority.private_key_pem.bytes()}
        await home.create(secret("ca", pems))
        for name in ("apiserver-etcd-client-certificate", "kube-state-metrics-kubeconfig"):
            await home.create(secret(name, {"a": b"b"}))
        status = {
            "namespaceName": home.namespace,
            "address": {"internalURL": "api.example.com.", "adminToken": "s3cret"},
            "extendedHealth": {"userClusterControllerManager": "HealthStatusUp"},
            "conditions": {"SeedResourcesUpToDate": {"status": "True"}},
        }
        await home.create(manifest(f"{KUBERMATIC}/v1/Cluster", "user", spec={}))
        await home.patch(f"{KUBERMATIC}/v1/Cluster", "user", {"status": status}, "status")
        return home

    async def advance(self, replica):
        """New rules reach Prometheus' files, which replaces no Pod."""
        self.edits += 1
        changes = {"spec": {"monitoring": {"customRules": rules(self.edits)}}}
        await self.kube.patch(MONITOR, "lab", changes)

        async def written():
            files = (await self.kube.get("v1/ConfigMap", "lab-prometheus"))["data"]
            assert f"edit-{self.edits}" in str(files), files.keys()
            return True

        await until(written)

    async def facts(self, replica):
        facts = {}
        for home in self.homes:
            facts |= await generations(home, *WORKLOADS, "v1/Service", "v1/ConfigMap")
            secrets = await home.list("v1/Secret")
            facts |= {it["metadata"]["uid"]: meaning(it["data"]) for it in secrets}
        return facts
