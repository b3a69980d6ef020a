"""Writes the status of each Widget, with the runtime's retries, metrics and probes."""

import sys

import k8score
from k8score import Model, Object, Resource


class Size(Model):
    size: int


class Widget(Object):
    resource = Resource("bench.watchbill.dev/v1", "Widget", "widgets")
    spec: Size
    status: Size | None = None


def setup(manager):
    async def reconcile(widget):
        await manager.client.patch_status(widget, widget.spec)

    manager.controller("widget", manager.cache(Widget), reconcile)


if __name__ == "__main__":
    ports = dict.fromkeys(["metrics_bind_address", "health_probe_bind_address"], "127.0.0.1:0")
    settings = k8score.Settings("widgets", namespace=sys.argv[1], **ports)
    k8score.run(settings, setup)
