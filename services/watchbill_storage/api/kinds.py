"""The built-in kinds, with only the fields that we read."""

from datetime import datetime

from k8score import Model, Object, ObjectMeta, Resource, builtin


class StorageClass(Object):
    resource = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", False)
    reclaim_policy: str = "Delete"


class CronJob(Object):
    resource = builtin.CRON_JOB


class Job(Object):
    resource = builtin.JOB


class Claim(Object):
    resource = builtin.PERSISTENT_VOLUME_CLAIM


class Phase(Model):
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    exit_code: int = 0


class ContainerState(Model):
    waiting: Phase | None = None
    running: Phase | None = None
    terminated: Phase | None = None


class _ContainerStatus(Model):
    name: str
    state: ContainerState = ContainerState()


class _PodStatus(Model):
    phase: str = ""
    message: str = ""
    container_statuses: tuple[_ContainerStatus, ...] = ()


class Pod(Object):
    resource = builtin.POD
    status: _PodStatus = _PodStatus()

    @property
    def state(self) -> ContainerState:
        states = (it.state for it in self.status.container_statuses if it.name == "probe")
        return next(states, ContainerState())

    @property
    def started_at(self) -> datetime | None:
        phase = self.state.running or self.state.terminated
        # A container that could not be started is reported as having started in 1970.
        return (
            phase.started_at
            if phase and phase.started_at and phase.started_at.year > 1970
            else None
        )

    @property
    def job(self) -> Job | None:
        for owner in self.metadata.owner_references:
            if owner.kind == "Job":
                namespace = self.metadata.namespace
                return Job(metadata=ObjectMeta(name=owner.name, namespace=namespace, uid=owner.uid))
        return None


class Event(Object):
    resource = builtin.EVENT
    type: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
