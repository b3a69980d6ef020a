"""The VCenter controller: reads each vCenter once a minute, and records what it finds."""

import asyncio
import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

import k8score
from k8score import ApiError, Condition, Error, Key, Manager, Watch, now, set_conditions
from k8score.builtin import Secret
from watchbill_lease.api import Pool
from watchbill_lease.api.vcenter import REACHABLE, Rejection, VCenter, VCenterStatus
from watchbill_lease.controllers.state import ClusterState
from watchbill_lease.decisions.hardware import Hardware, drift_of, reduced_capacity

if TYPE_CHECKING:
    from watchbill_lease.controllers.vsphere import Login, Session

T = TypeVar("T")

_PERIOD_SECONDS, _READ_SECONDS, _LOGOUT_SECONDS = 60, 50, 2
_AFTER_A_REJECTION = timedelta(hours=1)
_MOST_DRIFT = 2000


class _Reader:
    """A session with a thread of its own, so that a dead vCenter holds up no other."""

    def __init__(self, session: "Session") -> None:
        self.session = session
        self._thread = ThreadPoolExecutor(1, "vcenter")

    async def call(self, function: Callable[[], T], seconds: float) -> T:
        running = asyncio.get_running_loop().run_in_executor(self._thread, function)
        return await asyncio.wait_for(running, seconds)

    async def close(self) -> None:
        closing = asyncio.wrap_future(self._thread.submit(self.session.close))
        self._thread.shutdown(wait=False)
        await asyncio.wait([closing], timeout=_LOGOUT_SECONDS)


class VCenterController:
    def __init__(self, manager: Manager, cluster: ClusterState) -> None:
        self._client, self._events = manager.client, manager.events
        self._cluster = cluster
        self._readers: dict[Key, _Reader] = {}
        self._rejections: dict[Key, Rejection] = {}
        """Also kept here, since a status that cannot be written is retried quickly."""
        manager.controller(
            "vcenter",
            cluster.vcenters,
            self._reconcile,
            watches=[Watch(cluster.pools, self._of_pool, k8score.generation_changed)],
            changed=k8score.generation_changed,
            gone=self._forget,
        )
        manager.task(self._log_out_at_the_end)

    def _of_pool(self, pool: Pool) -> list[Key]:
        here = self._cluster.vcenters_in[pool.metadata.namespace]
        return [it.key for it in here if it.spec.server == pool.spec.server]

    async def _reconcile(self, vcenter: VCenter) -> float | None:
        if vcenter.spec.secret_name:
            status, reachable = await self._look(vcenter)
            status = replace(status, last_attempt_time=now())
        else:
            await self._log_out(vcenter.key)
            status = VCenterStatus()
            reachable = Condition.of(REACHABLE, None, "NoSecret", "spec.secretName is not set")
        old, generation = vcenter.status.conditions, vcenter.metadata.generation
        conditions = set_conditions(old, reachable, at=now(), generation=generation)
        await self._client.patch_status(vcenter, replace(status, conditions=conditions))
        self._events.announce(vcenter, old, conditions)
        return _PERIOD_SECONDS if vcenter.spec.secret_name else None

    async def _look(self, vcenter: VCenter) -> tuple[VCenterStatus, Condition]:
        """After a failure the last findings stay, since nothing says that they are over."""
        namespace, spec, status = vcenter.metadata.namespace, vcenter.spec, vcenter.status

        def failure(reason: str, cause: object) -> tuple[VCenterStatus, Condition]:
            return status, Condition.of(REACHABLE, False, reason, str(cause))

        # Importing it takes long, and a service with no VCenter never needs it.
        await asyncio.to_thread(importlib.import_module, f"{__package__}.vsphere")
        from watchbill_lease.controllers.vsphere import Login, LoginRefused

        try:
            secret = await self._client.get(Secret, Key(namespace, spec.secret_name))
            username, password = (secret.data[key].decode() for key in ("username", "password"))
            authority = secret.data.get("ca.crt", b"").decode()
        except ApiError as error:
            return failure("SecretUnreadable", error)
        except (KeyError, UnicodeError):
            return failure("SecretUnreadable", "it needs the keys username and password, as text")
        version = f"{secret.metadata.resource_version}/{vcenter.metadata.generation}"
        rejection = self._rejections.get(vcenter.key) or status.rejection
        refusal = "the username or password was refused"
        if (
            rejection
            and rejection.secret_version == version
            and now() - rejection.time < _AFTER_A_REJECTION
        ):
            return failure("LoginRefused", refusal)
        # A Secret that is made from a file often ends in a newline.
        credentials = username.rstrip("\r\n"), password.rstrip("\r\n")
        login = Login(spec.server, *credentials, authority, spec.insecure_skip_verify)
        try:
            hardware = await self._read(vcenter.key, login)
        except LoginRefused:
            self._rejections[vcenter.key] = Rejection(secret_version=version, time=now())
            status = replace(status, rejection=self._rejections[vcenter.key])
            return failure("LoginRefused", refusal)
        except (Error, TimeoutError) as error:
            return failure("Unreachable", str(error) or f"no answer in {_READ_SECONDS} s")
        inventory = self._cluster.of(namespace).inventory
        drift = sorted(drift_of(hardware, inventory), key=lambda it: it.reason != "PortGroupGone")
        found = replace(
            VCenterStatus(version=hardware.version, last_read_time=now()),
            drift=tuple(replace(it) for it in drift[:_MOST_DRIFT]),
            capacity=reduced_capacity(hardware, inventory) if spec.follow_capacity else {},
        )
        return found, Condition.of(REACHABLE, True, "Read")

    async def _read(self, key: Key, login: "Login") -> Hardware:
        from watchbill_lease.controllers.vsphere import Session

        if key in self._readers and self._readers[key].session.login != login:
            await self._log_out(key)
        if not (reader := self._readers.get(key)):
            reader = self._readers[key] = _Reader(Session(login))
        return await reader.call(reader.session.read, _READ_SECONDS)

    async def _forget(self, key: Key) -> None:
        self._rejections.pop(key, None)
        await self._log_out(key)

    async def _log_out(self, key: Key) -> None:
        if reader := self._readers.pop(key, None):
            await reader.close()

    async def _log_out_at_the_end(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.gather(*map(self._log_out, list(self._readers)))
