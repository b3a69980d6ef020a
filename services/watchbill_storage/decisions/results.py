"""A probe's standing, kept in an annotation of its claim, or else of its CronJob."""

from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import replace

from k8score import UNDECODABLE, Model, Object
from watchbill_storage.api.pie_probe import PREFIX
from watchbill_storage.api.report import LONGEST_MESSAGE, NO_DATA, Report

RESULT = PREFIX + "result"
STAGES = ("schedule", "provision", "mount", "start", "io", "integrity")

_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Outcome(NamedTuple):
    """How one run ended. It passed if there is no `stage`."""

    run: str
    stage: str = ""
    message: str = ""
    found: str = ""
    written: str = ""
    ended: datetime | None = None
    """Set for a run that may have ended a while ago."""

    @classmethod
    def of(cls, report: Report) -> "Outcome":
        passed = cls(report.run, found=report.data_found, written=report.data_written)
        if report.performance_probe_succeed:
            return passed
        return passed._replace(stage=report.stage, message=report.error or "fio reported an error")


class Result(Model):
    time: _Time
    run: str = ""
    failures: int = 0
    """In a row."""
    stage: str = ""
    message: str = ""
    failing_since: _Time | None = None
    last_success: _Time | None = None
    data: str = ""
    """The mark of the newest data that the volume is known to have taken."""


_decode = msgspec.json.Decoder(Result).decode


def result_of(holder: Object | None) -> Result | None:
    if not holder or not (text := holder.metadata.annotations.get(RESULT)):
        return None
    try:
        return _decode(text)
    except UNDECODABLE:
        return None


def advance(old: Result | None, outcome: Outcome, at: datetime) -> Result:
    """The standing after a run. A run that is heard of twice counts once, and as its worst."""
    old = old or Result(time=min(at, outcome.ended or at))
    if outcome.run and outcome.run == old.run:
        if old.failures or not outcome.stage:
            return old
    elif outcome.ended and outcome.ended < old.time:
        return old  # a later run has been heard of, so this one's data would look rolled back
    elif loss := data_loss(old.data, outcome.found):
        outcome = outcome._replace(stage="integrity", message=loss)
    new = Result(time=at, run=outcome.run, last_success=at, data=outcome.written or old.data)
    if not outcome.stage:
        return new
    return replace(
        new,
        failures=old.failures + 1,
        stage=outcome.stage,
        message=" ".join(outcome.message.split())[:LONGEST_MESSAGE],
        failing_since=old.failing_since or at,
        last_success=old.last_success,
    )


def data_loss(expected: str, found: str) -> str:
    """Compares marks, which are `series:number`. A later number means only a lost report."""
    if not (expected and found):
        return ""
    if found == NO_DATA:
        return "the data that the last probe wrote is gone"
    (series, number), (found_series, found_number) = (
        mark.partition(":")[::2] for mark in (expected, found)
    )
    if series != found_series:
        return "the volume holds other data than the last probe wrote"
    if number.isdecimal() and len(number) < 20 and int(found_number) < int(number):
        return f"the volume went back from write {number} to write {found_number}"
    return ""
