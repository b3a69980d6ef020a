"""The service's settings. It notes them on each Pool, so that the commands decide as it does."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from k8score import UNDECODABLE, Model
from watchbill_lease.api import SETTINGS, Pool


class Options(Model):
    """The flags of `serve`. Times are in seconds."""

    multi_tenant_fallback: bool = False
    unschedulable_grace: float = 30
    network_cooldown: float = 0
    job_window: float = 10
    restore_grace: float = 30

    def cooldown_from(self, at: datetime) -> datetime:
        return at + timedelta(seconds=self.network_cooldown)

    def annotation(self) -> str | None:
        """Nothing, if all are the defaults."""
        changed = {
            field.encode_name: getattr(self, field.name)
            for field in msgspec.structs.fields(self)
            if getattr(self, field.name) != field.default
        }
        return msgspec.json.encode(changed).decode() if changed else None

    @classmethod
    def noted_on(cls, pools: Iterable[Pool]) -> "Options":
        for pool in pools:
            with suppress(KeyError, *UNDECODABLE):
                return msgspec.json.decode(pool.metadata.annotations[SETTINGS], type=cls)
        return cls()
