"""A service's life: start, sync, lead, drain."""

import asyncio
import logging
import os
import signal
import zlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

import msgspec
import uvloop
from aiohttp import web

from k8score import builtin, logs, memory, metrics, replies
from k8score.client import Client, connect
from k8score.crds import pruned_fields
from k8score.credentials import find_credentials, pod_namespace
from k8score.election import Election
from k8score.errors import Error, first_cause
from k8score.manager import Manager, Settings
from k8score.objects import Key, Object
from k8score.servers import Server

log = logging.getLogger(__name__)

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_GZIP = 16 + zlib.MAX_WBITS
_SYNC_SECONDS = 120
_DRAIN_SECONDS = 25  # inside a Pod's default grace period of 30

Setup = Callable[[Manager], Awaitable[None] | None]


def run(
    settings: Settings,
    setup: Setup,
    kinds: Sequence[type[Object]] = (),
    *,
    cluster: bool = True,
    trim_heap: bool = False,
) -> None:
    """Gives the whole process to `serve`, until SIGTERM or SIGINT.

    It takes over the logging and those signals, runs uvloop, keeps garbage collections short, and
    exports OTLP if the environment asks for that. If the service cannot go on, it logs why and
    exits with 1. With `trim_heap`, glibc hands free pages back every 15 s, which keeps a busy
    process from growing.
    """

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await serve(settings, with_the_process, kinds, cluster=cluster, stop=stop)

    def with_the_process(manager: Manager) -> Awaitable[None] | None:
        manager._support.append(memory.collect_garbage)
        if trim_heap:
            manager._support.append(memory.trim_heap)
        if any(name.startswith("OTEL_") for name in os.environ):
            from k8score import otlp

            exporting = partial(otlp.run, settings.name, manager.identity, manager._collect)
            manager._support.append(exporting)
        return setup(manager)

    logs.configure(settings.log_level, settings.log_format)
    try:
        uvloop.run(main())
    except Exception as failure:
        error = first_cause(failure)
        log.error("exiting: %s", error, exc_info=None if isinstance(error, Error) else error)
        raise SystemExit(1) from None


async def serve(
    settings: Settings,
    setup: Setup,
    kinds: Sequence[type[Object]] = (),
    *,
    cluster: bool = True,
    stop: asyncio.Event | None = None,
) -> None:
    """Runs a service in the caller's event loop, and changes nothing of the process.

    Setting `stop` lets the reconciles under way finish, and cancelling it does not. Either way the
    lead is handed over. If it cannot go on, as after losing the lead, it raises the cause.

    `kinds` are its own custom resources; it warns of their fields that the cluster would drop.
    Without a `cluster` there is no election, and credentials are needed only if a call is made.
    """
    credentials = find_credentials(settings.kubeconfig)
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(
            connect(credentials, name=settings.name, lazy=not cluster)
        )
        manager = Manager(settings, client)
        metrics.AT_WORK.set_function(lambda: manager.leading)
        if pending := setup(manager):
            await pending
        manager._listening = True
        for server in _servers(manager):
            if address := await stack.enter_async_context(server.listening()):
                manager.addresses[server.name] = address
        if settings.leader_elect and cluster:
            key = Key(
                settings.leader_election_namespace or pod_namespace() or "default",
                settings.leader_election_id or settings.name,
            )
            own_client = await stack.enter_async_context(connect(credentials, name=settings.name))
            addresses = {it.name: manager.addresses.get(it.name, "") for it in manager._servers}
            timing = settings.election_timing
            election = Election(own_client, key, manager.identity, timing, addresses)
            manager._election = election
            client._transport.before_write = election.term.check
            stack.push_async_callback(election.release)
        try:
            await _run_until(stop or asyncio.Event(), manager, kinds if cluster else ())
        except ExceptionGroup as failures:
            raise first_cause(failures) from None


async def _run_until(stop: asyncio.Event, manager: Manager, kinds: Sequence[type[Object]]) -> None:
    manager._started = True
    async with asyncio.TaskGroup() as group:
        jobs = metrics.measure_loop, manager.events._run, *manager._support
        support = [group.create_task(job()) for job in jobs]
        support.append(group.create_task(_warn_of_pruning(manager.client, kinds)))
        drained = asyncio.Event()
        work = group.create_task(_work(manager, drained))
        await stop.wait()
        log.info("stopping")
        if manager.leading:
            for controller in manager._controllers:
                controller._drain()
            with suppress(TimeoutError):
                await asyncio.wait_for(drained.wait(), _DRAIN_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(manager.events._buffer.join(), 0.25)
        work.cancel()
        await asyncio.wait([work])
        for task in support:
            task.cancel()


async def _work(manager: Manager, drained: asyncio.Event) -> None:
    election = manager._election
    informers = manager._informers.values()
    # Trying before the first list spares a replica that wins at once from listing twice.
    won = not election or await election.try_acquire()
    async with asyncio.TaskGroup() as group:
        if election and won:
            group.create_task(election.hold())
        for informer in informers:
            group.create_task(informer.run())
        await _synced(manager)
        for task in manager._replica_tasks:
            group.create_task(task())
        if election and not won:
            log.info("standing by")
            await election.acquire()
            manager._preparing = True
            group.create_task(election.hold())
            # Our watches may not have delivered the last leader's final writes yet.
            for informer in informers:
                informer.refresh()
            await _synced(manager)
        manager._preparing = True
        for prepare in manager._preparations:
            await prepare()
        manager._preparing = False
        log.info("leading")
        manager.leading = True
        try:
            for task in manager._leader_tasks:
                group.create_task(task())
            async with asyncio.TaskGroup() as controllers:
                for controller in manager._controllers:
                    controllers.create_task(controller._run())
            drained.set()
            await asyncio.Event().wait()
        finally:
            manager.leading = False


async def _synced(manager: Manager) -> None:
    informers = manager._informers.values()
    try:
        async with asyncio.timeout(_SYNC_SECONDS):
            for informer in informers:
                await informer.synced.wait()
            # An optional kind may have been refused only while all kinds were.
            for informer in informers:
                if not informer.cache.available:
                    informer.refresh()
            for informer in informers:
                await informer.synced.wait()
    except TimeoutError:
        raise Error(f"not ready after {_SYNC_SECONDS} s: {_trouble(manager)}") from None


def _trouble(manager: Manager) -> str:
    """Why this replica could not do its work; empty if it can."""
    for informer in manager._informers.values():
        if informer.failure or not informer.listed:
            return informer.failure or f"still listing {informer.cache.kind.resource.name}"
    if manager._election and manager._election.term.failure:
        return manager._election.term.failure
    preparing = "elected, but not serving yet" if manager._preparing else ""
    return next(filter(None, (check() for check in manager._readiness_checks)), preparing)


def _servers(manager: Manager) -> list[Server]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        trouble = _trouble(manager)
        return web.Response(text=trouble or "ok", status=503 if trouble else 200)

    async def scrape(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": _EXPOSITION})
        packer = zlib.compressobj(1, wbits=_GZIP) if replies.takes_gzip(request) else None
        if packer:
            response.headers["Content-Encoding"] = "gzip"
        with suppress(ConnectionError):
            await response.prepare(request)
            for export in manager._exported():
                for chunk in filter(None, export.chunks()):
                    await response.write(packer.compress(chunk) if packer else chunk)
                    await asyncio.sleep(0)  # a large scrape must delay no work
            await response.write(packer.flush() if packer else b"")
        return response

    settings = manager.settings
    probes = Server("probes", web.Application(), settings.health_probe_bind_address)
    probes.app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    servers = [probes, *manager._servers]
    address = settings.metrics_bind_address
    if not (scraped := next((s for s in manager._servers if s.address == address), None)):
        app = web.Application(middlewares=manager._metrics_guards)
        servers.append(scraped := Server("metrics", app, address, manager._metrics_tls))
    elif manager._metrics_tls and address != "0":
        shared = f"the server {scraped.name} has the address of the metrics, {address}"
        raise Error(f"{shared}, so they cannot be secured: give them another")
    scraped.app.router.add_get("/metrics", scrape)
    return servers


async def _warn_of_pruning(client: Client, kinds: Sequence[type[Object]]) -> None:
    for kind in kinds:
        name = kind.resource.name
        try:
            installed = await client.request(
                "GET", builtin.CUSTOM_RESOURCE_DEFINITION.path(name=name)
            )
        except Error as error:
            log.info("cannot compare the installed CRD %s with ours: %s", name, error)
            continue
        if fields := pruned_fields(kind, msgspec.json.decode(installed)):
            log.warning("the installed CRD %s drops these fields: %s", name, ", ".join(fields))
