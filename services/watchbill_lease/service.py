"""Puts the lease service together."""

from k8score import Manager, Watch, fence
from watchbill_lease.api import FAILED, FULFILLED, Lease, Network, Pool
from watchbill_lease.controllers import metrics
from watchbill_lease.controllers.expiry import Expiry
from watchbill_lease.controllers.lease import Leases
from watchbill_lease.controllers.namespace import add_pruning
from watchbill_lease.controllers.pool import Stock
from watchbill_lease.controllers.state import Books, Options, stock_changed


def setup(manager: Manager, options: Options) -> None:
    books = Books(manager, options)
    expiry = Expiry(manager)
    leases = Leases(manager, books, expiry)
    stock = Stock(manager, books)

    async def take_over() -> None:
        decided = (FULFILLED, FAILED)
        await fence(
            manager, [it for it in books.leases if not (it.deleting or it.phase in decided)]
        )
        books.open()

    manager.before_leading(take_over)
    books.wake[Lease] = manager.controller(
        "lease", books.leases, leases.reconcile, gone=leases.forget, workers=32
    ).enqueue
    books.wake[Pool] = manager.controller(
        "pool",
        books.pools,
        stock.reconcile_pool,
        watches=books.gates.watches,
        changed=stock_changed,
    ).enqueue
    books.wake[Network] = manager.controller(
        "network", books.networks, stock.reconcile_network
    ).enqueue
    with_ttl = Watch(books.leases, lambda lease: [lease.key] if lease.spec.ttl else [])
    manager.keyed_controller("expiry", expiry.reconcile, watches=[with_ttl], workers=4)
    manager.task(expiry.listen)
    add_pruning(manager)
    manager.export(lambda: metrics.collect(books))
