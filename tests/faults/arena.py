"""Two supervised replicas of one service, each behind a proxy of its own."""

import asyncio
import json
import math
import re
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import count, permutations

from localkube.proxy import fault_proxy
from tests import harness
from tests.faults import clock, crds
from tests.faults.history import History
from tests.harness import until

ELECTION = (
    "--leader-elect",
    "--leader-elect-lease-duration=4s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=500ms",
)
_UNKNOWN_OWNER = "cannot find RESTMapping"
_MOVABLE_CLOCK = "import tests.faults.clock; tests.faults.clock.follow({path!r})\n"


class Violation(Exception):
    """An invariant does not hold."""


def require(holds, complaint):
    if not holds:
        raise Violation(complaint)


class Replica:
    def __init__(self, proxy):
        self.proxy = proxy
        self.service = None

    @property
    def running(self):
        return self.service is not None and self.service.process.returncode is None

    @property
    def leads(self):
        return self.running and '"msg":"leading"' in self.service.log

    def is_leader_beside(self, other):
        ready = other.running and "standing by" in other.service.log
        return self.leads and ready and not other.leads

    def note_roles(self):
        """Called when both replicas have their roles, before a fault."""

    async def owns_up(self, cause):
        """Whether it has logged why it cannot work, and fails its probe or has exited."""
        if not (self.service and (self.service.logged(cause) or not self.running)):
            return False
        with suppress(*harness.OUTAGES):
            return (await self.service.fetch(self.service.probe_port, "/readyz"))[0] == 503
        return not self.running

    def signal(self, number):
        if self.running:
            self.service.process.send_signal(number)


class Shard(Replica):
    """Either shard plays the leader. One leads if it has shared the work anew during the fault."""

    _noted = None, 0

    def _members(self):
        return re.findall(r"sharing the work among (\d+)", self.service.log) if self.running else []

    @property
    def leads(self):
        service, seen = self._noted
        return len(self._members()) > (seen if service is self.service else 0)

    def is_leader_beside(self, other):
        return self._members()[-1:] == other._members()[-1:] == ["2"]

    def note_roles(self):
        self._noted = self.service, len(self._members())


@dataclass
class SharedPlane:
    """What the arenas of one control plane know of it."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    back_at: float = 0
    """When it last came back; infinite while it is down."""


class Arena:
    def __init__(self, release, shared, workload, folder, rng, prelude):
        self._shared = shared
        self.plane_lock = shared.lock
        self.release = release
        self.workload = workload
        workload.arena = self
        self.folder = folder
        self.rng = rng
        self.replicas = []
        self.clock = folder / "clock"
        self._prelude = _MOVABLE_CLOCK.format(path=str(self.clock)) + prelude
        self._starts = count(1)
        self._churn_pause = 0.15
        self._leader = None

    @asynccontextmanager
    async def running(self, election=ELECTION):
        """Starts the replicas before the CRDs exist. `begin` installs those."""
        self.folder.mkdir()
        clock.set_offset(self.clock, 0)
        plane = self.release.plane
        self._definitions = await crds.uninstall(self.workload.kube, self.workload.group)
        async with (
            self._recording(),
            self.workload.surroundings(),
            fault_proxy(plane) as a,
            fault_proxy(plane) as b,
            asyncio.TaskGroup() as tasks,
        ):
            kind = Shard if self.workload.sharded else Replica
            self.replicas, self._tasks = [kind(a), kind(b)], tasks
            self._started = [tasks.create_task(self._supervise(r, election)) for r in self.replicas]
            for replica in self.replicas:
                await self.expect(partial(replica.owns_up, "is its CRD installed?"), "no CRD")
            yield
            for task in self._started:
                task.cancel()

    @asynccontextmanager
    async def _recording(self):
        history = History(self.folder / "history.jsonl.gz", self.workload.name)
        self.workload.history = history
        try:
            yield
        except Exception as error:
            error.add_note(history.lead_up())
            error.add_note(self._last_logged())
            raise
        finally:
            self.workload.history = None
            history.close()

    def _last_logged(self):
        logs = sorted(self.folder.glob("*/log"), key=lambda it: it.stat().st_mtime)[-3:]
        lines = [f"{it.parent.name}: {line}" for it in logs for line in _tail(it)]
        return "\n  ".join(["What the last processes logged last:", *lines])

    async def begin(self):
        plane = self.release.plane
        async with self.plane_lock:
            for definition in self._definitions:
                await harness.install_crd(plane, crds.with_a_lax_version(definition))
            await plane.restart("kube-controller-manager")  # for its garbage collector
            await self.workload.setup()
        self._started += map(self._tasks.create_task, self.workload.watchers())

    @asynccontextmanager
    async def plane_down(self):
        """No arena's time to converge runs meanwhile."""
        async with self.plane_lock:
            self._shared.back_at = math.inf
            yield self.release.plane
            self._shared.back_at = time.monotonic()

    async def expect(self, owns_up, trouble):
        try:
            await until(owns_up, 60)
        except AssertionError:
            raise Violation(f"with {trouble}, a replica stays ready or does not say why") from None

    @asynccontextmanager
    async def churning(self):
        stop = asyncio.Event()

        async def churn():
            while not stop.is_set():
                with suppress(*harness.OUTAGES):
                    await self.workload.churn()
                await asyncio.sleep(self._churn_pause)

        task = asyncio.create_task(churn())
        try:
            yield
        finally:
            stop.set()
            await task

    @contextmanager
    def slow_churn(self):
        usual, self._churn_pause = self._churn_pause, 0.7
        try:
            yield
        finally:
            self._churn_pause = usual

    async def roles(self):
        """The leader and the standby, once both are up."""

        def settled():
            pairs = permutations(self.rng.sample(self.replicas, 2))
            return next((pair for pair in pairs if pair[0].is_leader_beside(pair[1])), None)

        pair = await until(settled, 120)
        for replica in pair:
            replica.note_roles()
        self._leader = pair[0].service
        return pair

    def has_new_leader(self):
        """Since `roles`. If the control plane restarts meanwhile, it need not be the standby."""
        return any(it.leads and it.service is not self._leader for it in self.replicas)

    async def converged(self, within):
        """Returns the seconds that it took."""
        ended = time.monotonic()
        while True:
            try:
                await self.workload.check_converged()
                unsettled = None
            except (AssertionError, LookupError, *harness.OUTAGES) as error:
                unsettled = error
            seconds = max(time.monotonic() - max(ended, self._plane_whole_at()), 0)
            if seconds > within:
                raise Violation(f"not converged within {within} s: {unsettled!r}") from unsettled
            if not unsettled:
                return seconds
            await asyncio.sleep(0.2)

    def _plane_whole_at(self):
        """An API server that has started may refuse owners of a custom kind for another 30 s."""
        logs = (it.service.log.splitlines() for it in self.replicas if it.running)
        refusals = (
            json.loads(line)["ts"] for log in logs for line in log if _UNKNOWN_OWNER in line
        )
        back = time.time() - (time.monotonic() - self._shared.back_at)
        is_recent = any(datetime.fromisoformat(it).timestamp() >= back for it in refusals)
        return self._shared.back_at + 30 * is_recent

    async def silent(self):
        """Some writes are coalesced and follow a moment later, but then they must stop."""
        for _ in range(10):
            for replica in self.replicas:
                replica.proxy.requests.clear()
            await asyncio.sleep(1.5)
            writes = [r.path for it in self.replicas for r in it.proxy.requests if is_work(r)]
            if not writes:
                return
        raise Violation(f"still writing when settled: {writes[:5]}")

    async def _supervise(self, replica, election):
        while True:
            folder = self.folder / str(next(self._starts))
            flags = (*election, *self.workload.flags(folder))
            options = {"proxy": replica.proxy, "prelude": self._prelude, "wait": False}
            async with harness.serving(self.release, folder, *flags, **options) as replica.service:
                status = await replica.service.process.wait()
            log = replica.service.log
            if '"stacktrace"' in log or (status > 0 and not replica.service.logged("exiting: ")):
                raise Violation(f"a crash, or an exit with no reason given:\n{log[-3000:]}")


def _tail(log):
    return log.read_text().splitlines()[-12:]


def is_work(request):
    """A write other than an election's, an Event or a question."""
    other = ("coordination.k8s.io", "/events", "reviews")
    return request.is_write and not any(part in request.path for part in other)
