"""The service's side of evaluation: hands expressions to worker processes."""

import asyncio
import contextlib
import os
import pickle
import re
import signal
import sys
import time
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

Language = Literal["cel", "template", "field", "javascript", "jsonpath", "regex"]

CPU_SECONDS = 2.0
MEMORY_BYTES = 512 << 20
_WALL_SECONDS = 60  # a backstop: the limit on CPU time is the one that holds on a busy machine
_PATIENCE = 0.1  # how long every worker must have been busy before another starts
_MAX_WORKERS = 6
_REMEMBERED = 65536
_IDLE_SECONDS = 60
_WORD = re.compile(r"\w+")


class Expression(NamedTuple):
    """A `field` is a Go template in which variables may be written without their dot."""

    language: Language
    source: str


class ExpressionError(Exception):
    """An expression does not compile, failed, or went past a limit."""


class _Overrun(ExpressionError):
    pass


class Evaluator:
    """Starts no process until it is used.

    However many runaways there are, expressions that are known to finish never queue behind them:
    new ones get only half of the workers, and those that have overrun get a lane of their own.
    """

    def __init__(self, cpu_seconds: float = CPU_SECONDS) -> None:
        self._lane = _Lane(_MAX_WORKERS, cpu_seconds)
        self._slow_lane = _Lane(1, cpu_seconds)
        self._newcomers = asyncio.Semaphore(_MAX_WORKERS // 2)
        self._finishes = OrderedDict[int, bool]()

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
            variables = {name: value for name, value in variables.items() if name in named}
        key = hash((owner, expression))
        finishes = self._finishes.get(key)
        lane = self._slow_lane if finishes is False else self._lane
        try:
            async with self._newcomers if finishes is None else contextlib.nullcontext():
                text = await lane.ask("evaluate", expression, dict(variables))
        except ExpressionError as error:
            self._note(key, finishes=not isinstance(error, _Overrun))
            raise
        self._note(key, finishes=True)
        return text

    def _note(self, key: int, *, finishes: bool) -> None:
        self._finishes[key] = finishes
        self._finishes.move_to_end(key)
        if len(self._finishes) > _REMEMBERED:
            self._finishes.popitem(last=False)

    async def compile(self, expression: Expression, names: Iterable[str]) -> None:
        """Raises ExpressionError unless it compiles where `names` are the variables."""
        await self._lane.ask("compile", expression, dict.fromkeys(names))


@lru_cache(maxsize=8192)
def words(source: str) -> frozenset[str]:
    return frozenset(_WORD.findall(source))


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.languages: set[Language] = set()
        self.evaluating_since: float | None = None
        self.last_used = time.monotonic()

    async def exchange(self, *request: object) -> str:
        assert self.process.stdin and self.process.stdout
        body = pickle.dumps(request)
        self.process.stdin.write(len(body).to_bytes(4) + body)
        # Replies are plain text, so a worker that has been taken over cannot run code here.
        head = await self.process.stdout.readexactly(5)
        text = (await self.process.stdout.readexactly(int.from_bytes(head[1:]))).decode()
        if head[:1] != b"=":
            raise (_Overrun if head[:1] == b"#" else ExpressionError)(text)
        return text

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()


class _Lane:
    def __init__(self, size: int, cpu_seconds: float) -> None:
        self._size, self._cpu_seconds = size, cpu_seconds
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._queue = asyncio.Lock()  # first come, first served
        self._freed = asyncio.Event()
        self._asking: set[asyncio.Task[str]] = set()

    async def ask(self, verb: str, expression: Expression, variables: dict[str, Any]) -> str:
        worker = await self._take()
        # A caller that is cancelled leaves the exchange to finish, which keeps the worker usable.
        task = asyncio.create_task(self._ask(worker, verb, expression, variables))
        self._asking.add(task)
        task.add_done_callback(self._forget)
        return await asyncio.shield(task)

    async def close(self) -> None:
        workers = list(self._workers)
        for worker in workers:
            worker.kill()
        await asyncio.gather(*self._asking, return_exceptions=True)
        for worker in workers:
            await worker.process.communicate()
        self._workers.clear()
        self._idle.clear()

    def _forget(self, task: asyncio.Task[str]) -> None:
        self._asking.discard(task)
        if not task.cancelled():
            task.exception()

    async def _ask(
        self, worker: _Worker, verb: str, expression: Expression, variables: dict[str, Any]
    ) -> str:
        usable = True
        try:
            async with asyncio.timeout(_WALL_SECONDS):
                if expression.language not in worker.languages:
                    await worker.exchange("load", *expression, {})
                    worker.languages.add(expression.language)
                worker.evaluating_since = time.monotonic()
                return await worker.exchange(verb, *expression, variables)
        except RecursionError:
            raise ExpressionError("the data is nested too deeply") from None
        except _Overrun:
            usable = False
            raise
        except TimeoutError:
            usable = False
            raise _Overrun(f"took more than {_WALL_SECONDS} s") from None
        except (asyncio.IncompleteReadError, ConnectionError):
            usable = False
            if await worker.process.wait() == -signal.SIGPROF:
                raise _Overrun(f"took more than {self._cpu_seconds:g} s of CPU time") from None
            limit = f"{MEMORY_BYTES >> 20} MiB"
            raise _Overrun(f"crashed, most likely at the memory limit of {limit}") from None
        finally:
            worker.evaluating_since, worker.last_used = None, time.monotonic()
            if usable:
                self._idle.append(worker)
            else:
                self._retire(worker)
            self._freed.set()

    async def _take(self) -> _Worker:
        async with self._queue:
            while True:
                now = time.monotonic()
                while len(self._idle) > 1 and now - self._idle[0].last_used > _IDLE_SECONDS:
                    self._retire(self._idle.pop(0))
                while self._idle:
                    if (worker := self._idle.pop()).process.returncode is None:
                        return worker
                    self._retire(worker)
                if len(self._workers) < self._size and all(
                    now - (worker.evaluating_since or now) > _PATIENCE for worker in self._workers
                ):
                    return await self._start()
                self._freed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE):
                        await self._freed.wait()

    async def _start(self) -> _Worker:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "watchbill_canary.expressions.worker"),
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
        self._workers.add(worker := _Worker(process))
        return worker

    def _retire(self, worker: _Worker) -> None:
        worker.kill()
        self._workers.discard(worker)
