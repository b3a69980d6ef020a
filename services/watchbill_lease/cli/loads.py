"""Reads the files that tell `simulate` which leases to ask for."""

import io
import json
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import BinaryIO, cast

import msgspec
from msgspec.structs import replace

from k8score import Error, load_yaml, parse_duration, unknown_fields
from watchbill_lease.decisions.loads import Asked, Stream, made_up, replayed
from watchbill_lease.decisions.stays import Stay


def read_logs(files: Sequence[BinaryIO], namespace: str | None) -> list[Asked]:
    """A lease with no release is held until the last thing that the logs tell."""
    lines = [it for file in files for it in _stays(file) if namespace in (None, it[1].namespace)]
    if not lines:
        raise Error("the logs have no grant or release; they must be the service's, as JSON")
    if len(namespaces := sorted({stay.namespace for _, stay in lines})) > 1:
        raise Error(f"the logs are of {', '.join(namespaces)}; choose one with -n")
    end = max(it.granted_at + timedelta(seconds=it.held_seconds) for _, it in lines)
    released = {stay.uid: stay for event, stay in lines if event == "released"}
    held = {
        stay.uid: replace(stay, held_seconds=int((end - stay.granted_at).total_seconds()))
        for _, stay in lines
        if stay.uid not in released
    }
    return replayed((released | held).values())


def _stays(file: BinaryIO) -> Iterator[tuple[str, Stay]]:
    """Whatever stands before a line's JSON is skipped, such as the prefixes of `kubectl logs`."""
    for number, line in enumerate(_lines(file), 1):
        if '"grantedAt"' in line and '"event"' in line:
            try:
                fields = msgspec.json.decode(line[line.find("{") :], type=dict[str, object])
                yield str(fields.get("event")), msgspec.convert(fields, Stay)
            except msgspec.DecodeError as error:
                raise Error(f"{file.name}:{number}: {error}") from error


def _lines(file: BinaryIO) -> io.TextIOWrapper:
    buffered = cast(io.BufferedReader, file)
    return io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), errors="replace")


def read_load(file: BinaryIO, start: datetime, seed: int) -> list[Asked]:
    documents = load_yaml(file.read(), file.name)
    entries = [it for found in documents for it in (found if isinstance(found, list) else [found])]
    try:
        if problem := next(unknown_fields(entries, list[Stream]), "" if entries else "it is empty"):
            raise ValueError(problem)
        streams = msgspec.convert(entries, list[Stream])
        for stream in streams:
            if stream.spec.duration:
                parse_duration(stream.spec.duration)
        return made_up(streams, start, seed)
    except ValueError as error:
        raise Error(f"{file.name}: {error}") from error
