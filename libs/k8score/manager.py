"""What a service declares before it starts: caches, controllers, tasks, servers and metrics."""

import socket
import ssl
import time
import uuid
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler as RequestHandler
from aiohttp.typedefs import Middleware
from prometheus_client import REGISTRY, Metric

from k8score.cache import Cache
from k8score.client import Client
from k8score.conditions import Condition, set_conditions
from k8score.controller import Controller, Handler, Watch, owner_keys
from k8score.election import Election
from k8score.errors import AlreadyOwned, ApiError, Conflict, Error, Terminal
from k8score.events import Events
from k8score.informer import Informer
from k8score.metrics import Export
from k8score.objects import Key, Object, T, now
from k8score.servers import Server, forward
from k8score.set_aside import SetAside
from k8score.terms import ElectionTiming, LeadershipLost

_UNREADABLE, _WRITE_FAILS = "Unreadable", "WriteFails"

Task = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Settings:
    """The flags that every `serve` takes. `name` is also the field manager and user agent."""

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
    """Handed to a service's setup function, which declares all that is to run.

    Nothing runs until that function has returned.
    """

    def __init__(self, settings: Settings, client: Client) -> None:
        self.settings = settings
        self.client = client
        self.events = Events(client, settings.name)
        self.set_aside = SetAside(self.events)
        """Reports the objects that are not being served."""
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        """Unique to this process, which leads at most once: so it also names the term."""
        self.leading = False
        """True while this replica's controllers run."""
        self.addresses: dict[str, str] = {}
        """Where other replicas reach each of our servers, once these listen."""
        self._started = self._preparing = False
        self._election: Election | None = None
        self._informers: dict[tuple[type, str, str, str], Informer[Any]] = {}
        self._controllers: list[Controller] = []
        self._preparations: list[Callable[[], Awaitable[None]]] = []
        self._leader_tasks: list[Task] = [self._report_unreadable, self.set_aside._remind]
        self._replica_tasks: list[Task] = []
        self._support: list[Task] = []
        self._readiness_checks: list[Callable[[], str | None]] = []
        self._servers: list[Server] = []
        self._exports = [Export(REGISTRY.collect, None, every_replica=True)]
        self.export(self.set_aside._collect)
        self._listening = False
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
        watch_timeout: int | None = None,
        trim: Callable[[T], T] | None = None,
    ) -> Cache[T]:
        """The shared cache for a kind and selector, within `--namespace` unless one is given.

        An optional kind may be uninstalled, and its cache is then empty. It may also be forbidden,
        and its cache then keeps what it had. A dead connection is noticed after about
        `watch_timeout` seconds, by default 15.
        With `trim`, the cache keeps `trim(obj)` in place of each object, to save memory. That holds
        for all who share the cache.
        Asking for a new cache after the setup function has returned raises RuntimeError.
        """
        scope = self.settings.namespace if namespace is None else namespace
        identity = (kind, scope if kind.resource.namespaced else "", labels, fields)
        if identity not in self._informers:
            if self._started:
                late = f"the cache of {kind.resource.name} was asked for after the start"
                raise RuntimeError(f"{late}, so it would stay empty: ask for it in setup")
            self._informers[identity] = Informer(self.client, Cache(*identity), optional=optional)
            cache = self._informers[identity].cache
            cache.subscribe(self.set_aside._forget_deleted)
            cache.subscribe(self.events._forget_deleted)
            cache.subscribe_unreadable(partial(self._note_unreadable, cache))
        informer = self._informers[identity]
        informer.optional &= optional
        informer.watch_seconds = watch_timeout or informer.watch_seconds
        informer.cache._trim = trim or informer.cache._trim
        return informer.cache

    def controller(
        self,
        name: str,
        cache: Cache[T],
        reconcile: Callable[[T], Awaitable[float | None]],
        *,
        owns: Sequence[Cache[Any]] = (),
        owned_changed: Callable[[Any, Any], bool] | None = None,
        watches: Sequence[Watch[Any]] = (),
        changed: Callable[[T, T], bool] | None = None,
        gone: Callable[[Key], Awaitable[None]] | None = None,
        condition: str | None = None,
        failed: Callable[[T, Error], Awaitable[None]] | None = None,
        unreadable: Callable[[Object], Awaitable[float | None]] | None = None,
        workers: int = 16,
        timeout: float = 60,
    ) -> Controller:
        """Calls `reconcile(obj)` whenever an object, or what it owns or watches, has changed.

        It returns None, or the seconds after which to run again. An exception means a retry with
        backoff, except for Terminal. Terminal and AlreadyOwned give an Event and turn `condition`
        false. `failed(obj, error)` replaces that report, and hears of every Error but a Conflict.
        `changed(old, new)` may say that an update of the object itself is of no interest, and
        `owned_changed` says the same for what it owns.

        `gone(key)` runs instead for an object that no longer exists, unless a namesake has come
        by then: so keep what you remember of an object with its uid.
        `unreadable(obj)` runs instead for one that does not fit its type, and gets only its
        metadata. Use it to remove your finalizer, or such an object can never be deleted.

        With more than one worker, a reconcile that waits over a second for one API call no longer
        counts towards `workers`.
        """
        failing_since: dict[Key, float] = {}

        async def handle(key: Key) -> float | None:
            obj: Object | None = cache.get(key)
            started, since = time.monotonic(), failing_since.pop(key, None)
            try:
                if bad := cache.unreadable.get(key):
                    self.events._unreadable(cache.kind.resource, bad)
                    obj = bad.as_object(cache.kind)
                    delay = await unreadable(obj) if unreadable else None
                elif found := cache.get(key):
                    delay = await attempt(found)
                else:
                    delay = None
                    if gone:
                        await gone(key)
            except Error as error:
                failing_since[key] = since = since or started
                if obj and _is_about_the_object(error) and time.monotonic() - since > 1:
                    self.set_aside.add(obj, _WRITE_FAILS, str(error))
                raise
            if since:
                self.set_aside.discard(cache.kind, key, _WRITE_FAILS)
            return delay

        async def attempt(obj: T) -> float | None:
            try:
                return await reconcile(obj)
            except Error as error:
                if failed and not isinstance(error, Conflict):
                    await failed(obj, error)
                elif isinstance(error, Terminal | AlreadyOwned):
                    await self._report(cache.get(obj.key) or obj, error, condition)
                raise

        own = Watch(cache, lambda obj: [obj.key], changed)
        children = [Watch(child, owner_keys(cache.kind), owned_changed) for child in owns]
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
        """Runs on the leader, or on every replica, until cancelled. A failure ends the process."""
        (self._replica_tasks if every_replica else self._leader_tasks).append(run)

    def readiness(self, check: Callable[[], str | None]) -> None:
        """Fails /readyz with the text that `check` returns, if any. It must not block."""
        self._readiness_checks.append(check)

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
                try:
                    return await handler(request)
                except LeadershipLost as error:  # the caller's next try reaches the successor
                    raise web.HTTPServiceUnavailable(text=f"{error}\n") from error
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
        """Serves /metrics over HTTPS, to the requests that `guard` lets through.

        It raises RuntimeError after the start. The service does not start if one of its own
        servers has the address of the metrics.
        """
        if self._listening or self._started:
            raise RuntimeError("the metrics are being served already: secure them in setup")
        self._metrics_tls, self._metrics_guards = tls, [guard]

    def _note_unreadable(self, cache: Cache[Any], key: Key) -> None:
        if not (bad := cache.unreadable.get(key)):
            self.set_aside.discard(cache.kind, key, _UNREADABLE)
        elif self.leading:
            self.set_aside.add(bad.as_object(cache.kind), _UNREADABLE, bad.error)

    async def _report_unreadable(self) -> None:
        for informer in self._informers.values():
            for key in informer.cache.unreadable:
                self._note_unreadable(informer.cache, key)

    def _cached(self, kind: type[T], key: Key) -> T | None:
        caches = (it.cache for it in self._informers.values() if it.cache.kind is kind)
        return next(filter(None, (cache.get(key) for cache in caches)), None)

    def _exported(self) -> list[Export]:
        return [export for export in self._exports if self.leading or export.every_replica]

    def _collect(self) -> Iterator[Metric]:
        for export in self._exported():
            yield from export.collect()

    async def _report(self, obj: Object, error: Terminal | AlreadyOwned, type: str | None) -> None:
        if type:
            old = getattr(getattr(obj, "status", None), "conditions", ())
            failed = Condition.of(type, False, error.reason, str(error))
            new = set_conditions(old, failed, at=now(), generation=obj.metadata.generation)
            if new == set_conditions(old, at=now()):
                return
            await self.client.patch(obj, {"status": {"conditions": new}}, "status")
        self.events.warning(obj, error.reason, str(error))


def _is_about_the_object(error: Error) -> bool:
    """An outage, throttling or a conflict says nothing about the object that met it."""
    timed_out = isinstance(error.__cause__, TimeoutError)
    return isinstance(error, ApiError) and (error.status in (400, 403, 413, 422, 500) or timed_out)
