"""The service's side of evaluation: hands expressions to worker processes."""

import asyncio
import contextlib
import os
import pickle
import re
import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

from cachetools import LRUCache

from probing.expressions.engines import MALFORMED, OVERRUN, RESULT
from probing.expressions.inline import Inline
from probing.fairness import FairSlots

Language = Literal[
    "cel", "template", "field", "marked", "all_marked", "javascript", "jsonpath", "regex"
]

CPU_SECONDS = 2.0
MEMORY_BYTES = 512 << 20
_WALL_SECONDS = 60  # a backstop: the limit on CPU time is the one that holds on a busy machine
_PATIENCE = 0.1  # how long every worker must have been busy before another starts
_BACKLOG_SECONDS = 2  # in the queue; then quick expressions get more workers too
_MAX_WORKERS = 6
_REMEMBERED = 65536
_IDLE_SECONDS = 60
_QUICK_SECONDS = 0.25
_Pace = Literal["quick", "slow", "overrun"]
_TOO_SLOW = OVERRUN, f"took more than {_WALL_SECONDS} s"
_Reply = tuple[str, str, float]
"""A kind, the result or the error, and the seconds that the evaluation took."""
_WORD = re.compile(r"\w+")


class Expression(NamedTuple):
    """A `field` is a Go template in which variables may be written without their dot.

    A `marked` one is a field that prints what it takes from `outputs` with `values.marked`.
    An `all_marked` one prints everything so.
    """

    language: Language
    source: str


class ExpressionError(Exception):
    """An expression does not compile, failed, or went past a limit."""


class CompileError(ExpressionError):
    """The expression itself is at fault, whatever the data."""


class Evaluator:
    """Starts no process until it is used, and needs none for CEL whose cost is bounded.

    Expressions that were quick the last time never queue behind slow ones. Slow and new ones leave
    a worker free, and those of one namespace get only half of the workers. One that has gone past
    a limit runs in a lane of its own. Wherever there is a queue, namespaces take turns.
    """

    def __init__(self, cpu_seconds: float = CPU_SECONDS) -> None:
        self._inline = Inline()
        self._lane = _Lane(_MAX_WORKERS, cpu_seconds)
        self._slow_lane = _Lane(1, cpu_seconds)
        self._not_quick = FairSlots(_MAX_WORKERS - 1, _MAX_WORKERS // 2)
        self._paces: LRUCache[str, dict[int, _Pace]] = LRUCache(_REMEMBERED, getsizeof=len)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._lane.close()
        await self._slow_lane.close()

    async def evaluate(
        self, expression: Expression, variables: Mapping[str, Any], owner: str = ""
    ) -> str:
        """The result as text. `owner` tells apart the users of one expression."""
        if expression.language in ("cel", "javascript"):
            named = words(expression.source)
            variables = {name: variables[name] for name in named if name in variables}
            if expression.language == "cel" and (
                answer := await self._inline.answer(expression.source, variables)
            ):
                return _text(*answer)
        pace = self._paces.get(owner, {}).get(key := hash(expression), "slow")
        lane = self._slow_lane if pace == "overrun" else self._lane
        tenant = await self._not_quick.acquire() if pace == "slow" else None
        reply = None
        try:
            reply = await lane.ask("evaluate", expression, dict(variables))
        finally:
            # A worker stays busy when its caller is cancelled, so the slot goes with the reply.
            if tenant is not None and reply:
                reply.add_done_callback(lambda _: self._not_quick.release(tenant))
            elif tenant is not None:
                self._not_quick.release(tenant)
        kind, text, seconds = await (reply if tenant is None else asyncio.shield(reply))
        found: _Pace = (
            "overrun" if kind == OVERRUN else "quick" if seconds < _QUICK_SECONDS else "slow"
        )
        if found != pace:
            known = self._paces.get(owner, {})
            self._paces[owner] = (known if len(known) < _REMEMBERED else {}) | {key: found}
        return _text(kind, text)

    def forget(self, owner: str) -> None:
        """For an owner that is gone. Its expressions would count as new."""
        self._paces.pop(owner, None)

    async def compile(self, expression: Expression, names: Iterable[str]) -> None:
        """Raises ExpressionError unless it compiles where `names` are the variables."""
        kind, text, _ = await (await self._lane.ask("compile", expression, dict.fromkeys(names)))
        _text(kind, text)


def _text(kind: str, text: str) -> str:
    if kind != RESULT:
        raise (CompileError if kind == MALFORMED else ExpressionError)(text)
    return text


@lru_cache(maxsize=8192)
def words(source: str) -> frozenset[str]:
    return frozenset(_WORD.findall(source))


class _Worker(asyncio.SubprocessProtocol):
    """An exchange ends in its callbacks, so a caller that is cancelled leaves it usable."""

    def __init__(self, cpu_seconds: float, on_free: Callable[["_Worker"], None]) -> None:
        self.usable = True
        self.evaluating_since: float | None = None
        self.last_used = time.monotonic()
        self.ended = asyncio.Event()
        self._cpu_seconds, self._on_free = cpu_seconds, on_free
        self.languages: set[Language] = set()
        self._loading: Language | None = None
        self._received = bytearray()
        self._asked: tuple[asyncio.Future[_Reply], asyncio.TimerHandle] | None = None

    def ask(self, verb: str, expression: Expression, variables: object) -> asyncio.Future[_Reply]:
        try:
            request = _framed(verb, *expression, variables)
        except Exception as error:
            self._on_free(self)
            if isinstance(error, RecursionError):
                raise ExpressionError("the data is nested too deeply") from None
            raise
        if expression.language in self.languages:
            self.evaluating_since = time.monotonic()
        else:
            self._loading, request = expression.language, _framed("load", *expression, {}) + request
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[_Reply] = loop.create_future()
        self._asked = reply, loop.call_later(_WALL_SECONDS, self._answer, *_TOO_SLOW)
        if not self._requests.is_closing():  # else connection_lost is about to answer
            self._requests.write(request)
        return reply

    def kill(self) -> None:
        self.usable = False
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()

    def connection_made(self, transport: Any) -> None:
        self._process: asyncio.SubprocessTransport = transport
        self._requests: asyncio.WriteTransport = transport.get_pipe_transport(0)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        # Replies are plain text, so a worker that has been taken over cannot run code here.
        received = self._received
        received += data
        while len(received) >= (end := 5 + int.from_bytes(received[1:5])):
            kind, text = chr(received[0]), received[5:end].decode(errors="replace")
            del received[:end]
            if not self._loading:
                self._answer(kind, text)
                continue
            if kind == RESULT:  # else the request that follows fails with the same cause
                self.languages.add(self._loading)
            self._loading, self.evaluating_since = None, time.monotonic()

    def connection_lost(self, exc: Exception | None) -> None:
        self.usable = False
        if self._process.get_returncode() == -signal.SIGPROF:
            self._answer(OVERRUN, f"took more than {self._cpu_seconds:g} s of CPU time")
        else:
            limit = f"{MEMORY_BYTES >> 20} MiB"
            self._answer(OVERRUN, f"crashed, most likely at the memory limit of {limit}")
        self._process.close()
        self.ended.set()

    def _answer(self, kind: str, text: str) -> None:
        if not self._asked:
            return
        (reply, timer), self._asked = self._asked, None
        timer.cancel()
        self.usable &= kind != OVERRUN
        now, since = time.monotonic(), self.evaluating_since
        self.evaluating_since, self.last_used = None, now
        if not reply.done():
            reply.set_result((kind, text, now - (since or now)))
        self._on_free(self)


def _framed(*request: object) -> bytes:
    body = pickle.dumps(request)
    return len(body).to_bytes(4) + body


class _Lane:
    def __init__(self, size: int, cpu_seconds: float) -> None:
        self._size, self._cpu_seconds = size, cpu_seconds
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._dying: list[_Worker] = []
        self._queue = FairSlots(1)
        self._freed = asyncio.Event()

    async def ask(
        self, verb: str, expression: Expression, variables: object
    ) -> asyncio.Future[_Reply]:
        """Returns when a worker has the request."""
        return (await self._take(expression.language)).ask(verb, expression, variables)

    async def close(self) -> None:
        for worker in list(self._workers):
            self._retire(worker)
        self._idle.clear()
        for worker in self._dying:
            await worker.ended.wait()

    def _free(self, worker: _Worker) -> None:
        if worker.usable:
            self._idle.append(worker)
        else:
            self._retire(worker)
        self._freed.set()

    async def _take(self, language: Language) -> _Worker:
        queued, waited = time.monotonic(), False
        async with self._queue.slot():
            while True:
                now = time.monotonic()
                while len(self._idle) > 1 and now - self._idle[0].last_used > _IDLE_SECONDS:
                    self._retire(self._idle.pop(0))
                while self._idle:
                    # Loading an engine takes far longer than most evaluations.
                    worker = max(reversed(self._idle), key=lambda it: language in it.languages)
                    self._idle.remove(worker)
                    if worker.usable:
                        return worker
                    self._retire(worker)
                if self._needs_another(now - queued, waited=waited):
                    if (worker := await self._start()).usable:
                        return worker
                    self._retire(worker)
                    raise RuntimeError("the process that evaluates expressions did not start")
                self._freed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE):
                        await self._freed.wait()
                waited = True

    def _needs_another(self, queued_for: float, *, waited: bool) -> bool:
        """Unless we have `waited`, our own loop may have stalled, with a reply still unread."""
        now, since = time.monotonic(), [worker.evaluating_since for worker in self._workers]
        if len(since) >= self._size or None in since:  # that one is still loading
            return False
        backlog = queued_for > _BACKLOG_SECONDS and len(since) < self._size // 2
        return backlog or all(waited and now - (at or now) > _PATIENCE for at in since)

    async def _start(self) -> _Worker:
        _, worker = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Worker(self._cpu_seconds, self._free),
            *(sys.executable, "-P", "-m", "probing.expressions.worker"),
            *(str(self._cpu_seconds), str(MEMORY_BYTES)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            # jq can read the environment, so the worker gets none of ours that could be secret.
            env={
                k: v for k, v in os.environ.items() if k in ("PYTHONPATH", "TZ", "LD_LIBRARY_PATH")
            },
            start_new_session=True,  # Ctrl-C is for the service, which ends its workers itself
        )
        self._workers.add(worker)
        return worker

    def _retire(self, worker: _Worker) -> None:
        worker.kill()
        self._workers.discard(worker)
        self._dying = [each for each in (*self._dying, worker) if not each.ended.is_set()]
