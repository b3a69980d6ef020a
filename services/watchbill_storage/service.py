"""Puts the storage service together."""

from k8score import Manager, Watch, generation_changed
from watchbill_storage.controllers.finalizers import add_holds
from watchbill_storage.controllers.metrics import Metrics
from watchbill_storage.controllers.pie_probe import NodeConditions, Statuses
from watchbill_storage.controllers.pod import Pods
from watchbill_storage.controllers.probe import Children
from watchbill_storage.controllers.receiver import Receiver
from watchbill_storage.controllers.recording import Recorder
from watchbill_storage.controllers.state import Books
from watchbill_storage.decisions.suites import Options


def setup(manager: Manager, options: Options) -> None:
    books = Books(manager, options)
    metrics = Metrics(books)
    recorder = Recorder(manager, books, metrics)
    children = Children(manager, books, metrics)
    pods = Pods(manager, books, metrics, recorder)
    statuses = Statuses(manager, books)

    # Fewer workers than the client has connections, so that a rollout delays no result.
    books.on_usable = manager.keyed_controller(
        "probe", children.reconcile, watches=children.watches(), workers=12
    ).enqueue
    books.on_tally = manager.controller(
        "pieprobe",
        books.probes,
        statuses.reconcile,
        watches=[Watch(books.classes, lambda it: [plan.key for plan in books.plans_for(it)])],
    ).enqueue
    waiting = Watch(
        books.probes,
        lambda probe: [p.key for p in books.pods if p.key.namespace == probe.key.namespace],
        generation_changed,
    )
    manager.controller("pod", books.pods, pods.reconcile, watches=[waiting], gone=pods.forget)
    add_holds(manager, books)
    if options.node_conditions:
        conditions = NodeConditions(manager, books)
        manager.controller(
            "node-condition",
            books.nodes,
            conditions.reconcile,
            watches=conditions.watches(),
            changed=conditions.changed,
            workers=4,
        )
    manager.serve("receiver", Receiver(manager, books, recorder).app, options.receiver_bind_address)
    manager.export(metrics.collect)
