"""The routes that run or record something. Each needs the token."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from aiohttp import web

from k8score import UNDECODABLE, ObjectMeta, forward
from watchbill_canary.api import Canary
from watchbill_canary.controllers.shards import Shards
from watchbill_canary.controllers.sources import Source
from watchbill_canary.decisions.state import PUSHED, States
from watchbill_canary.history import queries
from watchbill_canary.history.restore import Restorer
from watchbill_canary.history.retention import Retention
from watchbill_canary.history.writer import Writer
from watchbill_canary.probe.results import Identity, Result, stable_id
from watchbill_canary.running import formats
from watchbill_canary.scheduling.scheduler import Scheduler
from watchbill_canary.server import replies
from watchbill_canary.text import decoded

MAX_PUSHED_CHECKS = 10_000
_EXPIRY_SECONDS = 600
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=253)]
_Text = Annotated[str, msgspec.Meta(max_length=1024)]


class _PushedCheck(msgspec.Struct):
    name: _Name
    type: _Name = "push"
    namespace: _Name = "default"
    canary_name: _Text = ""
    description: _Text = ""
    labels: Annotated[dict[_Name, _Text], msgspec.Meta(max_length=64)] = {}


class _PushedStatus(msgspec.Struct):
    status: bool
    invalid: bool = False
    message: str = ""
    error: str = ""
    duration: float = 0
    detail: Any = None


class _Push(msgspec.Struct):
    check: _PushedCheck
    status: _PushedStatus


@dataclass(frozen=True)
class Triggers:
    scheduler: Scheduler
    states: States
    writer: Writer
    restore: Restorer
    retention: Retention
    source: Source
    shards: Shards | None
    token_file: Path | None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/run/check/{id}", self.run_check),
            web.post("/run/topology/{id}", self.run_topology),
            web.post("/api/push", self.push),
        ]

    async def run_check(self, request: web.Request) -> web.StreamResponse:
        await self._authenticate(request)
        id = replies.check_id(request.match_info["id"], web.HTTPNotFound)
        if not (entry := self.scheduler.entry_of(id)):
            root = self.shards and await queries.root_of(self.writer.database, id)
            if self.shards and root and root != PUSHED:
                return await forward(request, self.shards.address_of(root))
            raise replies.error(web.HTTPNotFound, "no check that can be run has this id")
        if entry.canary.paused:
            raise replies.error(web.HTTPConflict, "the Canary is suspended")
        if not (result := await self.scheduler.run_check(entry, id)):
            raise replies.error(web.HTTPConflict, "the check gave no result; see its Canary")
        await self.writer.settle()
        [shown] = msgspec.json.decode(formats.as_json([(entry.canary, result)]))
        return replies.json(shown)

    async def run_topology(self, request: web.Request) -> web.StreamResponse:
        await self._authenticate(request)
        uid = request.match_info["id"]
        if not self.source.has_topology(uid):
            raise replies.error(web.HTTPNotFound, "no Topology has this uid")
        if self.shards and not self.shards.mine(uid):
            return await forward(request, self.shards.address_of(uid))
        if not (status := await self.source.build_now(uid)):
            raise replies.unavailable("the Topology has not started yet")
        if status.error_message:
            raise replies.error(web.HTTPUnprocessableEntity, status.error_message)
        return replies.json({"status": "ok", "count": str(status.components)})

    async def push(self, request: web.Request) -> web.StreamResponse:
        await self._authenticate(request)
        try:
            pushed = msgspec.json.decode(decoded(await request.read(), errors="strict"), type=_Push)
        except (*UNDECODABLE, UnicodeError) as error:
            raise replies.error(web.HTTPBadRequest, f"the body cannot be read: {error}") from None
        check, status = pushed.check, pushed.status
        name = check.canary_name or check.name
        # Its ids are derived, so a caller can never pass the check of a real Canary.
        uid = stable_id(PUSHED, check.namespace, name, check.type, check.name)
        if self.shards and not self.shards.mine(uid):
            return await forward(request, self.shards.address_of(uid))
        identity = Identity(
            stable_id(uid),
            check.type,
            check.name,
            check.namespace,
            check.description or check.name,
            check.description,
            labels=check.labels,
        )
        if not (state := self.states.canaries.get(uid)):
            pushed_already = len(self.states.canaries) - len(self.scheduler.entries)
            if pushed_already >= MAX_PUSHED_CHECKS and self.forget_pushed() >= MAX_PUSHED_CHECKS:
                raise replies.error(web.HTTPConflict, f"{MAX_PUSHED_CHECKS:,} checks are pushed")
            canary = Canary(metadata=ObjectMeta(name=name, namespace=check.namespace, uid=uid))
            await self.restore(state := self.states.follow(canary, [identity], PUSHED))
        result = Result(identity, time.time(), status.status and not status.invalid, status.invalid)
        result.message, result.error = status.message, status.error
        result.duration, result.detail = status.duration, status.detail
        if self.states.canaries.get(uid) is not state:
            raise replies.unavailable("the check has moved; try again")
        self.states.record(state, result, time.time(), pushed=True)
        return replies.json({"id": identity.id}, status=201)

    async def expire_pushed(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_SECONDS)
            self.forget_pushed()

    def forget_pushed(self) -> int:
        """Drops the pushed checks that have expired or moved, and counts the others."""
        expiry, kept = time.time() - self.retention.retired / 1e6, 0
        for uid, state in list(self.states.canaries.items()):
            if state.root != PUSHED:
                continue
            expired = any(check.checked < expiry for check in state.checks.values())
            if expired or (self.shards and not self.shards.mine(uid)):
                self.states.drop(uid, retire=False)
            else:
                kept += 1
        return kept

    async def _authenticate(self, request: web.Request) -> None:
        if not self.token_file:
            raise replies.error(web.HTTPForbidden, "the service has no --api-token-file")
        try:  # each time, so that the token can be rotated
            wanted = decoded(await asyncio.to_thread(self.token_file.read_bytes)).strip()
        except OSError:
            raise replies.unavailable("the token cannot be read") from None
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and replies.is_token(given.strip(), wanted)):
            challenge = {"WWW-Authenticate": "Bearer"}
            raise replies.error(web.HTTPUnauthorized, "the bearer token is wrong", **challenge)
        await self.scheduler.started.wait()
