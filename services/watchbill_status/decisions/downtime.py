"""How much of an incident counts. The answer comes from its check's timeline."""

from checkstore.availability import Interval, Timeline
from checkstore.incidents import Incident


def range_of(incident: Incident, now: float) -> Interval:
    end = incident.end if incident.closed and incident.end < now else now
    return (incident.start if incident.start < end else end), end


def of(incident: Incident, timeline: Timeline, now: float) -> float | None:
    """The seconds for which the check was down in it. None if maintenance covers them all.

    An invalid or unknown check is neither up nor down, so all of its time counts. So does that of
    an incident which is older than the timeline, or whose timeline cannot be read.
    """
    start, end = range_of(incident, now)
    counted = uncovered = timeline.times(start, end)
    if counted.maintenance:
        uncovered = Timeline(timeline.periods, (), timeline.totals).times(start, end)
    if incident.kind == "failing" and uncovered.down:
        seconds = counted.down
    else:
        seconds = end - start - counted.maintenance
    return None if counted.maintenance and seconds < 0.001 else seconds
