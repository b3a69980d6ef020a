"""The API as tests see it: plain dicts, through a client that shares no code with k8score."""

import json
from contextlib import asynccontextmanager

import aiohttp
from kubernetes_asyncio import client, config


class KubeError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


OUTAGES = (KubeError, aiohttp.ClientError, OSError)
"""What a call may raise while the control plane is disturbed."""


async def _raise_if_refused(reply):
    if reply.status >= 400:
        text = await reply.text()
        raise KubeError(reply.status, json.loads(text)["message"] if text[:1] == "{" else text)


def manifest(kind, name, labels=None, **fields):
    version, _, kind = kind.rpartition("/")
    metadata = {"name": name, **({"labels": labels} if labels else {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


class Kube:
    """Kinds are written with their API version, as in "v1/Pod" and "apps/v1/Deployment"."""

    _resources = {}

    def __init__(self, api, namespace="default"):
        self.api = api
        self.namespace = namespace

    def within(self, namespace):
        """The same client for another namespace; "" lists across all."""
        return Kube(self.api, namespace)

    async def new_namespace(self, prefix="test"):
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": f"{prefix}-"}}
        return self.within((await self.create(body))["metadata"]["name"])

    async def request(
        self, method, path, body=None, content_type="application/json", headers=None, **query
    ):
        reply = await self.api.call_api(
            path,
            method,
            query_params=[(name, value) for name, value in query.items() if value],
            header_params={
                "Content-Type": content_type,
                "Accept": "application/json",
                **(headers or {}),
            },
            body=body,
            auth_settings=["BearerToken"],
            _preload_content=False,
        )
        async with reply:
            await _raise_if_refused(reply)
            return json.loads(await reply.text())

    async def path(self, kind, *rest, namespace=None):
        version = kind.rpartition("/")[0]
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if kind not in self._resources:
            for resource in (await self.request("GET", root))["resources"]:
                if "/" not in resource["name"]:
                    self._resources[f"{version}/{resource['kind']}"] = resource
        resource, namespace = self._resources[kind], namespace or self.namespace
        scope = f"namespaces/{namespace}" if resource["namespaced"] and namespace else ""
        return "/".join(filter(None, [root, scope, resource["name"], *rest]))

    async def create(self, obj, **query):
        kind, namespace = f"{obj['apiVersion']}/{obj['kind']}", obj["metadata"].get("namespace")
        return await self.request("POST", await self.path(kind, namespace=namespace), obj, **query)

    async def get(self, kind, name):
        return await self.request("GET", await self.path(kind, name))

    async def absent(self, kind, name):
        return not await self.list(kind, fields=f"metadata.name={name}")

    async def list(self, kind, labels="", fields=""):
        path = await self.path(kind)
        return (await self.request("GET", path, labelSelector=labels, fieldSelector=fields))[
            "items"
        ]

    async def patch(self, kind, name, changes, subresource=""):
        path = await self.path(kind, name, subresource)
        return await self.request("PATCH", path, changes, "application/merge-patch+json")

    async def delete(self, kind, name="", **options):
        """With no name, deletes them all."""
        return await self.request("DELETE", await self.path(kind, name), options or None)

    async def serves(self, definition):
        """Whether the kind of this CRD can be listed yet. Raises like any call if not."""
        spec = definition["spec"]
        kind = f"{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['kind']}"
        return await self.list(kind) is not None

    async def events(self, name, reason=""):
        """The Events about the object of this name. Those of cluster-scoped ones are in default."""
        fields = f"involvedObject.name={name}" + (f",reason={reason}" if reason else "")
        return await self.list("v1/Event", fields=fields)

    async def watch(self, kind, version=""):
        """Yields (type, object) for every change; with no version, for what exists first."""
        if not version:
            listed = await self.request("GET", await self.path(kind))
            version = listed["metadata"]["resourceVersion"]
            for obj in listed["items"]:
                yield "ADDED", obj
        reply = await self.api.call_api(
            await self.path(kind),
            "GET",
            query_params=[("watch", "true"), ("resourceVersion", version)],
            auth_settings=["BearerToken"],
            _preload_content=False,
            _request_timeout=3600,
        )
        async with reply:
            await _raise_if_refused(reply)
            async for line in reply.content:
                event = json.loads(line)
                yield event["type"], event["object"]


@asynccontextmanager
async def admin(plane):
    configuration = client.Configuration()
    await config.load_kube_config(str(plane.kubeconfig), client_configuration=configuration)
    async with client.ApiClient(configuration) as api:
        yield Kube(api)
