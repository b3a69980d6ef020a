"""A run's history: all that its invariants were shown, so that they can be checked again."""

import gzip
import json
from collections import deque
from datetime import UTC, datetime
from functools import wraps

_LEAD_UP = 40


class History:
    """One JSON line for each call of a `recorded` method, after a line that names the workload."""

    def __init__(self, path, workload):
        self._path = path
        self._file = gzip.open(path, "wt", compresslevel=1)  # noqa: SIM115 (`close` does it)
        self._file.write(json.dumps({"workload": workload}) + "\n")
        self._recent = deque(maxlen=_LEAD_UP)

    def add(self, call, arguments):
        entry = {"at": f"{datetime.now(UTC):%T.%f}"[:-3], "call": call, "arguments": arguments}
        self._file.write(json.dumps(entry) + "\n")
        self._recent.append(entry)

    def close(self):
        self._file.close()

    def lead_up(self):
        return f"{_described(self._recent)}\nWith --dir, all of it is kept in {self._path}"


def recorded(method):
    """For a workload's method through which its invariants learn something. It takes JSON."""

    @wraps(method)
    def call(workload, *arguments):
        if workload.history:
            workload.history.add(method.__name__, arguments)
        return method(workload, *arguments)

    return call


def check_again(path, workloads):
    """Plays a history to a new workload, which needs no cluster. Returns the number of entries."""
    count, recent = 0, deque(maxlen=_LEAD_UP)
    with gzip.open(path, "rt") as lines:
        workload = workloads[json.loads(next(lines))["workload"]](None, None)
        for entry in map(json.loads, lines):
            count += 1
            recent.append(entry)
            try:
                getattr(workload, entry["call"])(*entry["arguments"])
            except Exception as error:
                error.add_note(_described(recent))
                raise
    return count


def _described(entries):
    lines = (
        f"  {it['at']} {it['call']} {' '.join(map(_briefly, it['arguments']))}" for it in entries
    )
    return "\n".join(["What led to it:", *lines])


def _briefly(value):
    if isinstance(value, list):
        return f"({len(value)})"
    if isinstance(value, dict):
        metadata, phase = value["metadata"], value.get("status", {}).get("phase", "")
        return f"{value.get('kind', '')} {metadata['name']}@{metadata['resourceVersion']} {phase}"
    return str(value)
