"""The HTTP application, and its webhooks."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from k8score import UNDECODABLE, forward
from watchbill_canary import units
from watchbill_canary.api import Canary
from watchbill_canary.checks.webhook import Webhook
from watchbill_canary.controllers.shards import Shards
from watchbill_canary.decisions.plan import Step
from watchbill_canary.history import queries
from watchbill_canary.history.database import Database
from watchbill_canary.history.schema import Unavailable
from watchbill_canary.probe import Invalid, Runtime
from watchbill_canary.probe.lookups import Throttled
from watchbill_canary.running import runner
from watchbill_canary.scheduling.entry import Entry
from watchbill_canary.scheduling.scheduler import Scheduler
from watchbill_canary.server import replies
from watchbill_canary.text import decoded

MAX_BODY_BYTES = 1 << 20
LOCAL_PATHS = ("/health", "/about")
"""A standby answers these itself, and forwards the rest."""
_PRIVATE_HEADERS = {"webhook-token", "authorization", "cookie", "x-watchbill-forwarded"}


def application(
    scheduler: Scheduler,
    runtime: Runtime,
    shards: Shards | None,
    hooked: Callable[[str], Iterable[Canary]],
    database: Database,
) -> web.Application:
    """`hooked` gives the Canaries of all replicas that have a webhook of that name."""

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="OK")

    async def about(_: web.Request) -> web.Response:
        now = units.rfc3339(datetime.now(UTC))
        return web.json_response({"Timestamp": now, "Version": version("watchbill")})

    async def webhook(request: web.Request) -> web.StreamResponse:
        call = _call(
            request,
            lambda name: [*hooked(name), *(it.canary for it in scheduler.hooked.get(name, ()))],
        )
        if shards and (called := [c for c in hooked(call.name) if _is_called(call, c)]):
            if len(called) > 1:
                raise _ambiguous(call)
            if (uid := called[0].metadata.uid) not in scheduler.entries:
                return await forward(request, shards.address_of(uid))
        elif shards and (root := await _generator_elsewhere(call, scheduler, database)):
            return await forward(request, None if shards.mine(root) else shards.address_of(root))
        entry, step = _addressee(call, scheduler)
        if (request.method == "GET" or call.signal) and not entry.state.heartbeat:
            raise replies.error(
                web.HTTPBadRequest,
                "GET, /start and /fail need a webhook with a period or a schedule",
            )
        await _authenticate(request, entry, step, runtime)
        if entry.canary.paused:
            raise replies.error(web.HTTPConflict, "the Canary is suspended")
        if call.signal == "start":
            entry.job_started = time.monotonic()
            return web.json_response({"message": "ok"})
        payload = await _payload(request) | ({"failed": True} if call.signal else {})
        if entry.job_started is not None:
            payload["elapsedMillis"] = (time.monotonic() - entry.job_started) * 1000
            entry.job_started = None
        try:
            result = await scheduler.receive(entry, step, payload)
        except Throttled:
            raise replies.unavailable("the API server is overloaded") from None
        if result.invalid:
            raise replies.error(
                web.HTTPUnprocessableEntity, "the check is Invalid; see its Canary's status"
            )
        return web.json_response({"message": "ok"})

    async def mission_control(_: web.Request) -> web.Response:
        raise replies.error(
            web.HTTPNotFound, "/db is Mission Control's database, which Watchbill lacks"
        )

    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[replies.without_history])
    app.add_routes([web.get("/health", health), web.get("/about", about)])
    for path in ("{name}", "{namespace}/{name}", "{namespace}/{name}/{signal:start|fail}"):
        app.add_routes(
            [web.route(method, f"/webhook/{path}", webhook) for method in ("GET", "POST")]
        )
    app.add_routes([web.route("*", "/db/{rest:.*}", mission_control)])
    return app


class _Call(NamedTuple):
    namespace: str | None
    name: str
    signal: str | None


def _call(request: web.Request, hooked: Callable[[str], Iterable[Canary]]) -> _Call:
    """`/webhook/A/start` signals the webhook A, unless a namespace A has one named start."""
    info = request.match_info
    call = _Call(info.get("namespace"), info["name"], info.get("signal"))
    if (
        call.namespace
        and call.name in ("start", "fail")
        and not call.signal
        and not any(_is_called(call, it) for it in hooked(call.name))
    ):
        return _Call(None, call.namespace, call.name)
    return call


def _is_called(call: _Call, canary: Canary) -> bool:
    return call.namespace in (None, canary.metadata.namespace) and not canary.deleting


def _ambiguous(call: _Call) -> web.HTTPError:
    advice = "rename one" if call.namespace else "call /webhook/NAMESPACE/NAME"
    message = f"several Canaries have a webhook of this name; {advice}"
    return replies.error(web.HTTPBadRequest, message)


async def _generator_elsewhere(call: _Call, scheduler: Scheduler, database: Database) -> str:
    """The object whose generated Canary has this webhook, unless that Canary runs here.

    A generated Canary is in no cache, so only the history knows of those of other replicas.
    """
    here = {
        it.canary.metadata.uid
        for it in scheduler.hooked.get(call.name, ())
        if _is_called(call, it.canary)
    }
    try:
        stored = await queries.generated_webhooks(database, call.name)
    except Unavailable:
        if not here:
            raise
        return ""
    called = (pair for pair in stored if call.namespace in (None, pair[1].canary_namespace))
    others = [root for root, it in called if it.canary_id not in here]
    if len(others) + len(here) > 1:
        raise _ambiguous(call)
    return others[0] if others else ""


def _addressee(call: _Call, scheduler: Scheduler) -> tuple[Entry, Step]:
    found = [
        (entry, step)
        for entry in scheduler.hooked.get(call.name, ())
        if _is_called(call, entry.canary)
        for step in entry.steps
        if step.kind.single and step.check.id in entry.state.listed
    ]
    if not found:
        raise replies.error(web.HTTPNotFound, "no Canary has a webhook of this name")
    if len(found) > 1:
        raise _ambiguous(call)
    return found[0]


async def _authenticate(request: web.Request, entry: Entry, step: Step, runtime: Runtime) -> None:
    assert isinstance(step.spec, Webhook)
    if step.spec.token is None:
        return
    context = runner.context_for(runtime, entry.canary, step.check)
    try:
        wanted = (await context.value(step.spec.token)).strip()
    except (Invalid, Throttled):
        raise replies.unavailable("the webhook's token cannot be read") from None
    given = request.query.get("token") or request.headers.get("Webhook-Token", "")
    if not replies.is_token(given, wanted):
        raise replies.error(web.HTTPUnauthorized, "the token is wrong")


async def _payload(request: web.Request) -> dict[str, Any]:
    names = {name.title() for name in request.headers if name.lower() not in _PRIVATE_HEADERS}
    payload: dict[str, Any] = {"headers": {n: " ".join(request.headers.getall(n)) for n in names}}
    text = decoded(await request.read(), request.charset)
    try:
        if request.content_type.endswith(("/json", "+json")):
            return payload | {"json": msgspec.json.decode(text)}
    except UNDECODABLE as error:
        raise replies.error(web.HTTPBadRequest, f"the body cannot be read: {error}") from None
    return payload | {"content": text}
