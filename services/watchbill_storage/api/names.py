"""Names, labels and schedules. Wherever pie's were valid these are the same."""

import hashlib
import re
import zlib
from typing import NamedTuple

from k8score import ObjectMeta
from watchbill_storage.api.pie_probe import CLASS_LABEL, NODE_LABEL, PREFIX, PROBE_LABEL

_LONGEST_LABEL = 63


class Subject(NamedTuple):
    """What one probe tests. A flag probe has no `probe`, and a provision probe no `node`."""

    probe: str
    node: str
    storage_class: str

    @classmethod
    def of(cls, metadata: ObjectMeta) -> "Subject":
        annotations, labels = metadata.annotations, metadata.labels
        return cls(*(annotations.get(PREFIX + key) or labels.get(key, "") for key in _LABELS))

    @property
    def kind(self) -> str:
        return "flag" if not self.probe else "mount" if self.node else "provision"

    def cron_job_name(self) -> str:
        probe, node, storage_class = self
        if not probe:
            return _name("pie-probe", node[:15], storage_class[:18], _hash(node, storage_class))
        if not node:
            return _name("provision", probe[:10], storage_class[:12], _hash(*self))
        return _name("mount", probe[:10], node[:15], storage_class[:12], _hash(*self))

    def claim_name(self) -> str:
        probe, node, storage_class = self
        return _name("pie-pvc", probe[:10], node[:11], storage_class[:14], _hash(*self))

    def schedule(self, period: int) -> str:
        offset = zlib.crc32((self.probe + self.storage_class + self.node).encode()) % period
        return f"{offset}-59/{period} * * * *"

    def labels(self) -> dict[str, str]:
        return {key: _label(value) for key, value in zip(_LABELS, self, strict=True) if value}

    def annotations(self, *, always: bool = False) -> dict[str, str]:
        """The values in full: those that do not fit in a label, or all."""
        return {
            PREFIX + key: value
            for key, value in zip(_LABELS, self, strict=True)
            if value and (always or len(value) > _LONGEST_LABEL)
        }


_LABELS = (PROBE_LABEL, NODE_LABEL, CLASS_LABEL)


def _hash(*values: str) -> str:
    return hashlib.sha1("\0".join(values).encode(), usedforsecurity=False).hexdigest()[:6]


def _name(*parts: str) -> str:
    # A cut may end in a dot, and no name may have a dash after one.
    return re.sub(r"\.(?=-)", "", "-".join(parts))


def _label(value: str) -> str:
    return value if len(value) <= _LONGEST_LABEL else f"{value[:56]}-{_hash(value)}"
