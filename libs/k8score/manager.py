"""What a service declares before it starts: caches, controllers, tasks, servers and metrics."""

import socket
import ssl
import uuid
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler as RequestHandler
from aiohttp.typedefs import Middleware
from prometheus_client import REGISTRY, Metric

from k8score.cache import Cache
from k8score.client import Client
from k8score.conditions import Condition, set_conditions
from k8score.controller import Controller, Handler, Watch, owner_keys
from k8score.election import Election, ElectionTiming
from k8score.errors import Terminal
from k8score.events import Events
from k8score.informer import Informer
from k8score.metrics import Export
from k8score.objects import Key, Object, T, now
from k8score.servers import Server, forward

Task = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Settings:
    """The flags that every `serve` takes."""

    name: str
    kubeconfig: str | None = None
    namespace: str = ""
    metrics_bind_address: str = ":8080"
    health_probe_bind_address: str = ":8081"
    leader_elect: bool = True
    leader_election_namespace: str | None = None
    leader_election_id: str | None = None
    election_timing: ElectionTiming = field(default_factory=ElectionTiming)
    log_level: str = "info"
    log_format: str | None = None


class Manager:
    """Handed to a service's setup function. Nothing runs until that has returned."""

    def __init__(self, settings: Settings, client: Client) -> None:
        self.settings = settings
        self.client = client
        self.events = Events(client, settings.name)
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        """Unique to this process, which leads at most once: so it also names the term."""
        self.leading = False
        """True while this replica's controllers run."""
        self.addresses: dict[str, str] = {}
        """Where other replicas reach each of our servers, once these listen."""
        self._election: Election | None = None
        self._informers: dict[tuple[type, str, str, str], Informer[Any]] = {}
        self._controllers: list[Controller] = []
        self._preparations: list[Callable[[], Awaitable[None]]] = []
        self._leader_tasks: list[Task] = []
        self._replica_tasks: list[Task] = []
        self._servers: list[Server] = []
        self._exports = [Export(REGISTRY.collect, None, every_replica=True)]
        self._metrics_tls: ssl.SSLContext | None = None
        self._metrics_guards: list[Middleware] = []

    def cache(
        self,
        kind: type[T],
        *,
        namespace: str | None = None,
        labels: str = "",
        fields: str = "",
        optional: bool = False,
    ) -> Cache[T]:
        """The shared cache for a kind and selector, within `--namespace` unless one is given.

        An optional kind may be uninstalled or forbidden; its cache is then empty.
        """
        scope = self.settings.namespace if namespace is None else namespace
        identity = (kind, scope if kind.resource.namespaced else "", labels, fields)
        if identity not in self._informers:
            self._informers[identity] = Informer(self.client, Cache(*identity), optional=optional)
            self._informers[identity].cache.subscribe(self.events._forget_deleted)
        informer = self._informers[identity]
        informer.optional &= optional
        return informer.cache

    def controller(
        self,
        name: str,
        cache: Cache[T],
        reconcile: Callable[[T], Awaitable[float | None]],
        *,
        owns: Sequence[Cache[Any]] = (),
        watches: Sequence[Watch[Any]] = (),
        changed: Callable[[T, T], bool] | None = None,
        gone: Callable[[Key], Awaitable[None]] | None = None,
        condition: str | None = None,
        workers: int = 16,
        timeout: float = 60,
    ) -> Controller:
        """Calls `reconcile(obj)` whenever an object, or what it owns or watches, has changed.

        It returns None, or the seconds after which to run again. An exception means a retry with
        backoff, except for Terminal, which gives an Event and turns `condition` false.
        `gone(key)` runs instead for an object that no longer exists, unless a namesake has come
        by then: so keep what you remember of an object with its uid.
        """

        async def handle(key: Key) -> float | None:
            if unreadable := cache.unreadable.get(key):
                self.events._unreadable(cache.kind.resource, unreadable)
                return None
            if (obj := cache.get(key)) is None:
                if gone:
                    await gone(key)
                return None
            try:
                return await reconcile(obj)
            except Terminal as error:
                await self._report(cache.get(key) or obj, error, condition)
                raise

        own = Watch(cache, lambda obj: [obj.key], changed)
        children = [Watch(child, owner_keys(cache.kind)) for child in owns]
        controller = self.keyed_controller(
            name, handle, watches=[own, *children, *watches], workers=workers, timeout=timeout
        )
        cache.subscribe_unreadable(controller.enqueue)
        return controller

    def keyed_controller(
        self,
        name: str,
        handle: Handler,
        *,
        watches: Sequence[Watch[Any]] = (),
        workers: int = 16,
        timeout: float = 60,
    ) -> Controller:
        """A controller for keys that name no single object, such as one plan for many."""
        controller = Controller(name, handle, workers, timeout)
        for watch in watches:
            controller.watch(watch)
        self._controllers.append(controller)
        return controller

    def before_leading(self, prepare: Callable[[], Awaitable[None]]) -> None:
        """Runs once on a new leader, on fresh caches and before any controller."""
        self._preparations.append(prepare)

    def task(self, run: Task, *, every_replica: bool = False) -> None:
        """Runs beside the controllers until cancelled. If it fails, the process ends."""
        (self._replica_tasks if every_replica else self._leader_tasks).append(run)

    def serve(
        self,
        name: str,
        app: web.Application,
        address: str,
        *,
        every_replica: bool = False,
        local: Collection[str] = (),
    ) -> None:
        """Serves `app`, together with /metrics if the address is the same.

        Unless `every_replica` answers, a standby forwards all but the `local` paths to the leader.
        """

        @web.middleware
        async def to_leader(request: web.Request, handler: RequestHandler) -> web.StreamResponse:
            if self.leading or request.path in (*local, "/metrics"):
                return await handler(request)
            election = self._election
            return await forward(request, election.leader_address(name) if election else None)

        if not every_replica:
            app.middlewares.insert(0, to_leader)
        self._servers.append(Server(name, app, address))

    def export(
        self,
        collect: Callable[[], Iterable[Metric]],
        *,
        text: Callable[[], Iterable[str]] | None = None,
        every_replica: bool = False,
    ) -> None:
        """Adds metric families at each scrape, on the leader only, so that sums are right.

        With very many series, `text` can give /metrics the same already rendered, in chunks.
        """
        self._exports.append(Export(collect, text, every_replica))

    def secure_metrics(self, tls: ssl.SSLContext, guard: Middleware) -> None:
        """Serves /metrics over HTTPS, to the requests that `guard` lets through."""
        self._metrics_tls, self._metrics_guards = tls, [guard]

    def _exported(self) -> list[Export]:
        return [export for export in self._exports if self.leading or export.every_replica]

    def _collect(self) -> Iterator[Metric]:
        for export in self._exported():
            yield from export.collect()

    async def _report(self, obj: Object, error: Terminal, type: str | None) -> None:
        if type:
            old = getattr(getattr(obj, "status", None), "conditions", ())
            failed = Condition(
                type=type,
                status="False",
                reason=error.reason,
                message=str(error),
                observed_generation=obj.metadata.generation,
            )
            new = set_conditions(old, failed, at=now())
            if new == set_conditions(old, at=now()):
                return
            await self.client.patch(obj, {"status": {"conditions": new}}, "status")
        self.events.warning(obj, error.reason, str(error))
