"""The service's HTTP API."""

import hmac
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import msgspec
from aiohttp import web

from watchbill_canary import runner, units
from watchbill_canary.checks.webhook import Webhook
from watchbill_canary.context import Runtime
from watchbill_canary.lookups import Throttled
from watchbill_canary.plan import Step
from watchbill_canary.results import Invalid
from watchbill_canary.scheduler import Job, Scheduler

MAX_BODY_BYTES = 1 << 20
LOCAL_PATHS = ("/health", "/about")
"""A standby answers these itself, and forwards the rest."""
_PRIVATE_HEADERS = {"webhook-token", "authorization", "cookie", "x-watchbill-forwarded"}


def application(scheduler: Scheduler, runtime: Runtime) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        return web.Response(text="OK")

    async def about(_: web.Request) -> web.Response:
        now = units.rfc3339(datetime.now(UTC))
        return web.json_response({"Timestamp": now, "Version": version("watchbill")})

    async def webhook(request: web.Request) -> web.Response:
        job, step = _addressee(request, scheduler)
        await _authenticate(request, job, step, runtime)
        if job.canary.paused:
            raise _error(web.HTTPConflict, "the Canary is suspended")
        try:
            result = await scheduler.receive(job, step, await _payload(request))
        except Throttled:
            raise _error(web.HTTPServiceUnavailable, "the API server is overloaded") from None
        if result.invalid:
            raise _error(
                web.HTTPUnprocessableEntity, "the check is Invalid; see its Canary's status"
            )
        return web.json_response({"message": "ok"})

    async def database(_: web.Request) -> web.Response:
        raise _error(web.HTTPNotFound, "/db is Mission Control's database, which Watchbill lacks")

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.add_routes([web.get("/health", health), web.get("/about", about)])
    app.add_routes([web.post("/webhook/{name}", webhook)])
    app.add_routes([web.post("/webhook/{namespace}/{name}", webhook)])
    app.add_routes([web.route("*", "/db/{rest:.*}", database)])
    return app


def _addressee(request: web.Request, scheduler: Scheduler) -> tuple[Job, Step]:
    name, namespace = request.match_info["name"], request.match_info.get("namespace")
    found = [
        (job, step)
        for job in scheduler.jobs.values()
        if (hook := getattr(job.canary.spec, "webhook", None)) and hook.name == name
        if namespace in (None, job.canary.metadata.namespace)
        for step in job.steps
        if step.kind.single and step.check.id in job.state.order
    ]
    if not found:
        raise _error(web.HTTPNotFound, "no Canary has a webhook of this name")
    if len(found) > 1:
        advice = "rename one" if namespace else "call /webhook/NAMESPACE/NAME"
        raise _error(web.HTTPBadRequest, f"several Canaries have a webhook of this name; {advice}")
    return found[0]


async def _authenticate(request: web.Request, job: Job, step: Step, runtime: Runtime) -> None:
    assert isinstance(step.spec, Webhook)
    if step.spec.token is None:
        return
    try:
        wanted = (
            await runner.context_for(runtime, job.canary, step).value(step.spec.token)
        ).strip()
    except (Invalid, Throttled):
        raise _error(web.HTTPServiceUnavailable, "the webhook's token cannot be read") from None
    given = request.query.get("token") or request.headers.get("Webhook-Token", "")
    same = hmac.compare_digest(*(text.encode(errors="replace") for text in (given, wanted)))
    if not (wanted and same):  # an empty Secret must not open the webhook
        raise _error(web.HTTPUnauthorized, "the token is wrong")


async def _payload(request: web.Request) -> dict[str, Any]:
    names = {name.title() for name in request.headers if name.lower() not in _PRIVATE_HEADERS}
    payload: dict[str, Any] = {"headers": {n: " ".join(request.headers.getall(n)) for n in names}}
    try:
        text = (await request.read()).decode(request.charset or "utf-8", "replace")
        if request.content_type.endswith(("/json", "+json")):
            return payload | {"json": msgspec.json.decode(text.removeprefix("\ufeff"))}
    except (msgspec.DecodeError, LookupError, RecursionError) as error:
        raise _error(web.HTTPBadRequest, f"the body cannot be read: {error}") from None
    return payload | {"content": text}


def _error(kind: type[web.HTTPError], message: str) -> web.HTTPError:
    text = msgspec.json.encode({"error": message}).decode()
    return kind(text=text, content_type="application/json")
