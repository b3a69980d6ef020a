"""A made-up history of 90 days at 99.9%, in which each check was down 26 times for five minutes."""

import random
import time

from checkstore import incidents, periods, results
from checkstore.availability import DAY, Period
from checkstore.columns import key_of, micro
from checkstore.database import Batch
from checkstore.incidents import Incident
from probing.probe import Result
from probing.running import plan

OUTAGES, OUTAGE_SECONDS = 26, 300
_RESULT_SECONDS = 30


async def fill(process, canaries, *, last_hour=False):
    """Takes a `Process` of the history's tests. Gives each check, after its Canary's state."""
    now, chance, every = time.time(), random.Random(1), []
    for canary in canaries:
        checks = [step.check for step in plan.steps(canary)]
        state, batches = process.states.follow(canary, checks, now), []
        for check in checks:
            process.states.record(state, Result(check, now, True), now)
            starts = _starts_of_outages(chance, now)
            known = state.checks[check.id]
            known.period = known.period._replace(start=starts[-1] + OUTAGE_SECONDS)
            batches += [*_periods(check, starts, now), _incidents(check, canary, starts)]
            batches += [_results(check, now)] if last_hour else []
            every.append((state, check))
        await process.database.write(*batches)
    await process.writer.flush(everything=True)
    return every


def _starts_of_outages(chance, now):
    hours = sorted(chance.sample(range(1, 90 * 24), OUTAGES))
    return [now - 90 * DAY + hour * 3600 + chance.randrange(3000) for hour in hours]


def _periods(check, starts, now):
    ended, up_since = [], now - 90 * DAY
    for start in starts:
        end = start + OUTAGE_SECONDS
        ended += [Period(up_since, start, True), Period(start, end, False, "503")]
        up_since = end
    return periods.batches((key_of(check.id), it) for it in ended)


def _incidents(check, canary, starts):
    def row(start):
        end = start + OUTAGE_SECONDS
        incident = Incident(
            id=f"{check.id}-{start:.0f}",
            check_id=check.id,
            name=check.name,
            type=check.type,
            canary_name=canary.metadata.name,
            canary_namespace=canary.metadata.namespace,
            labels=check.labels,
            severity="",
            kind="failing",
            cause="503",
            start=start,
            opened=start,
            end=end,
            closed=end,
            ending="recovered",
        )
        return *incidents.row(incident), micro(end)

    return Batch(incidents.SET, list(map(row, starts)))


def _results(check, now):
    rest = results.PASSED, 2000, "", "", None, *[None] * len(results.PHASES)
    ages = range(_RESULT_SECONDS, 3600, _RESULT_SECONDS)
    return Batch(results.ADD, [(key_of(check.id), micro(now - age), *rest) for age in ages])
