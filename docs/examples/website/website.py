"""Serves the page of each Website, and keeps a list of all the pages in one ConfigMap."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from prometheus_client import Metric

import k8score
from k8score import Condition, Key, Model, Object, ObjectMeta, builtin

FINALIZER = "example.watchbill.dev/listing"
IMAGE = "docker.io/nginxinc/nginx-unprivileged:1.27"


class WebsiteSpec(Model):
    html: str
    """The page to serve."""
    replicas: Annotated[int, k8score.schema(minimum=1, default=1)] = 1


class WebsiteStatus(Model):
    conditions: k8score.Conditions = ()


class Website(Object):
    """One static page."""

    resource = k8score.Resource(
        "example.watchbill.dev/v1",
        "Website",
        "websites",
        columns=[k8score.Column("Ready", '.status.conditions[?(@.type=="Ready")].status')],
    )
    spec: WebsiteSpec
    status: WebsiteStatus = WebsiteStatus()


def page_of(site: Website) -> builtin.ConfigMap:
    if "<script" in site.spec.html.lower():
        raise k8score.Terminal("InvalidSpec", "spec.html: scripts are not allowed")
    metadata = ObjectMeta(name=site.metadata.name)
    return builtin.ConfigMap(metadata=metadata, data={"index.html": site.spec.html})


def server_of(site: Website) -> builtin.Deployment:
    name = site.metadata.name
    mount = {"name": "page", "mountPath": "/usr/share/nginx/html"}
    pod = builtin.PodSpec(
        containers=(builtin.Container(name="nginx", image=IMAGE, volume_mounts=(mount,)),),
        volumes=({"name": "page", "configMap": {"name": name}},),
    )
    spec = builtin.DeploymentSpec(
        replicas=site.spec.replicas,
        selector=k8score.Selector(match_labels={"website": name}),
        template=builtin.PodTemplate(metadata=ObjectMeta(labels={"website": name}), spec=pod),
    )
    return builtin.Deployment(metadata=ObjectMeta(name=name), spec=spec)


def status_of(site: Website, server: builtin.Deployment) -> WebsiteStatus:
    ready, wanted = server.status.ready_replicas, site.spec.replicas
    reason = "Serving" if ready >= wanted else "Starting"
    condition = Condition.of("Ready", ready >= wanted, reason, f"{ready} of {wanted} are ready")
    conditions = k8score.set_conditions(
        site.status.conditions, condition, at=k8score.now(), generation=site.metadata.generation
    )
    return WebsiteStatus(conditions=conditions)


def setup(manager: k8score.Manager) -> None:
    client, sites = manager.client, manager.cache(Website)
    children = [manager.cache(builtin.ConfigMap), manager.cache(builtin.Deployment)]

    async def list_as(site: Website, entry: str | None) -> None:
        """The list is shared, so no owner reference can clean it up. None removes the entry."""
        key, name = Key(site.metadata.namespace, "website-list"), site.metadata.name
        with suppress(k8score.NotFound):  # a namespace without the ConfigMap keeps no list
            listing = await client.get(builtin.ConfigMap, key)
            if listing.data.get(name) != entry:
                await client.patch(listing, {"data": {name: entry}})

    async def reconcile(site: Website) -> None:
        if site.deleting:
            await list_as(site, None)
            await k8score.remove_finalizer(client, site, FINALIZER)
            return
        site = await k8score.add_finalizer(client, site, FINALIZER)
        await k8score.keep_child(manager, site, builtin.ConfigMap, page_of(site))
        server = await k8score.keep_child(manager, site, builtin.Deployment, server_of(site))
        await list_as(site, f"{len(site.spec.html)} characters")
        await client.patch_status(site, status_of(site, server))

    def collect() -> Iterable[Metric]:
        gauges = k8score.Gauges({"website_ready": "1 if all of the Website's Pods are ready"})
        for site in sites:
            ready = k8score.find_condition(site.status.conditions, "Ready")
            gauges.set(
                "website_ready", bool(ready and ready.status == "True"), **site.key._asdict()
            )
        return gauges

    manager.controller("website", sites, reconcile, owns=children, condition="Ready")
    manager.export(collect)


@k8score.serve_command("website")
def serve(settings: k8score.Settings) -> None:
    k8score.run(settings, setup, [Website])


if __name__ == "__main__":
    serve()
