"""What a destination must be told now. It follows from the incidents and what it has confirmed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from checkstore.incidents import Incident
from checkstore.outbox import Told
from k8score import Selector
from probing import units
from watchbill_status.api import NotifierSpec


class Traits(NamedTuple):
    """The rules of one kind of destination."""

    keeps_state: bool = False
    """It holds an alert open until it hears of the end. So it must, whatever the Notifier says."""
    is_pager: bool = False
    """It hears of acknowledgements."""
    one_by_one: bool = False
    """It takes one incident at a time."""
    keep_alive: float = 0
    """It takes silence for a recovery, so all that is open is repeated after so many seconds."""


class Terms(NamedTuple):
    selector: Selector
    severities: tuple[str, ...]
    kinds: tuple[str, ...]
    group_wait: float
    remind_every: float
    send_resolved: bool
    after: float = 0
    """For a step of an escalation."""
    traits: Traits = Traits()

    @classmethod
    def of(cls, spec: NotifierSpec, after: str = "") -> Self:
        """Raises ValueError."""
        spec.selector.check()
        wait, remind = (units.seconds(it or "0s") for it in (spec.group_wait, spec.remind_every))
        if wait < 0 or remind < 0 or 0 < remind < 1:
            raise ValueError("groupWait cannot be negative, and remindEvery is at least 1s")
        if any(units.seconds(step.after) <= 0 for step in spec.escalation):
            raise ValueError("each step of an escalation needs a positive `after`")
        chosen = spec.selector, spec.severities, spec.kinds
        return cls(*chosen, wait, remind, spec.send_resolved, units.seconds(after or "0s"))

    def selects(self, incident: Incident) -> bool:
        if incident.kind == "posted" or (self.after and incident.kind == "warning"):
            return False
        wanted = not self.severities or incident.severity in self.severities
        wanted &= not self.kinds or incident.kind in self.kinds
        return wanted and self.selector.matches(incident.labels)


@dataclass(frozen=True)
class News:
    opened: Sequence[Incident] = ()
    closed: Sequence[Incident] = ()
    reminded: Sequence[Incident] = ()
    changed: Sequence[Incident] = ()
    """Each now fails in another way."""
    acknowledged: Sequence[Incident] = ()
    downtimes: Mapping[str, float | None] = field(default_factory=dict)
    """The seconds of each closed incident, by its id."""

    @property
    def incidents(self) -> list[Incident]:
        """A pager opens a successor before it closes the one that was superseded."""
        return [*self.opened, *self.changed, *self.closed, *self.acknowledged, *self.reminded]

    def only(self, keeps: Callable[[Incident], bool]) -> Self:
        parts = ("opened", "closed", "reminded", "changed", "acknowledged")
        return replace(self, **{name: list(filter(keeps, getattr(self, name))) for name in parts})  # type: ignore[arg-type]

    def one_by_one(self) -> Iterator["News"]:
        for name in ("opened", "changed", "closed", "acknowledged", "reminded"):
            for incident in getattr(self, name):
                yield replace(News(downtimes=self.downtimes), **{name: [incident]})  # type: ignore[arg-type]


class Situation(NamedTuple):
    """All that bears on one destination, beside the incidents themselves."""

    terms: Terms
    told: Mapping[str, Told]
    since: float
    """When the destination was first seen."""
    acknowledged: Mapping[str, float]
    excused_until: Callable[[Incident, float], float]
    """The end of the last maintenance of its check that has begun by the given time, or 0."""

    def tellable_from(self, incident: Incident, at: float) -> float:
        return max(incident.opened, incident.released, self.excused_until(incident, at))

    def is_settled(self, incident: Incident) -> bool:
        """Whether nothing is owed of it, however much time passes."""
        terms, last = self.terms, self.told.get(incident.id)
        # 1. Nothing follows a closing.
        if last.closed if last else not terms.selects(incident):
            return True
        if not incident.closed:
            return False
        # 2. Whoever heard of the start hears of the end, unless that is no news to a person.
        is_minor = incident.ending == "superseded" or incident.kind == "warning"
        if last:
            return not (terms.traits.keeps_state or (terms.send_resolved and not is_minor))
        # 3. One that closed before it could be told is still told, if it would have been.
        if incident.held or incident.closed <= self.since:
            return True
        if terms.after:
            escalated = self.tellable_from(incident, incident.closed) + terms.after
            if escalated > min(incident.closed, self.acknowledged.get(incident.id, escalated)):
                return True
        return is_minor and not terms.traits.keeps_state


class Unsettled:
    """The incidents that one destination may yet hear of. Only those need be given to `due`."""

    def __init__(self) -> None:
        self._ids: dict[str, None] = {}
        self._judged_by: tuple[Terms, float] | None = None

    def reconsider(self, ids: Iterable[str]) -> None:
        """For each incident that has changed, or of which the destination has confirmed more."""
        self._ids |= dict.fromkeys(ids)

    def among(self, known: Mapping[str, Incident], situation: Situation) -> list[Incident]:
        judged_by = situation.terms, situation.since
        ids = self._ids if self._judged_by == judged_by else known
        found = [it for it in filter(None, map(known.get, ids)) if not situation.is_settled(it)]
        self._ids, self._judged_by = dict.fromkeys(it.id for it in found), judged_by
        return found


def due(incidents: Iterable[Incident], situation: Situation, now: float) -> News | None:
    """The one message that is owed now."""
    terms, traits = situation.terms, situation.terms.traits
    opened, closed, reminded, changed, acknowledged = (list[Incident]() for _ in range(5))
    known_since, is_urgent, remind = list[float](), False, False
    for incident in (it for it in incidents if not situation.is_settled(it)):
        last, heeded = situation.told.get(incident.id), situation.acknowledged.get(incident.id, 0)
        # 1. During a maintenance nobody is told. What is left at its end is told then.
        is_excused = situation.excused_until(incident, now) > now
        if incident.closed:
            if not is_excused or (last and traits.keeps_state):
                closed.append(incident)
                known_since.append(incident.closed if last else incident.opened)
        # 2. An open incident is told once. An escalation waits, and an acknowledgement ends it.
        elif not last:
            escalated = situation.tellable_from(incident, now) + terms.after
            waits = terms.after and (now < escalated or heeded)
            if not (is_excused or incident.held or waits):
                opened.append(incident)
                known_since.append(max(incident.opened, incident.released))
        # 3. After that, only what has happened since is news.
        elif incident.changed > last.at and not is_excused:
            changed.append(incident)
            known_since.append(incident.changed)
        elif heeded > last.at and traits.is_pager:
            acknowledged.append(incident)
            is_urgent = True
        elif traits.keep_alive or not (is_excused or heeded or incident.kind == "warning"):
            reminded.append(incident)
            remind |= 0 < (traits.keep_alive or terms.remind_every) <= abs(now - last.at)
    # 4. The oldest news waits `groupWait` for more, and then all of it goes out together.
    is_waiting = all(abs(now - at) < terms.group_wait for at in known_since)  # a clock may go back
    if is_waiting and not remind:
        return News(acknowledged=acknowledged) if is_urgent else None
    return News(opened, closed, reminded * remind, changed, acknowledged)


def unexcused(news: News, told: Mapping[str, Told], downtimes: Mapping[str, float | None]) -> News:
    """Leaves out each incident that nobody has heard of, and that maintenance covers wholly."""
    kept = news.only(lambda it: it.id in told or downtimes.get(it.id, 0) is not None)
    return replace(kept, downtimes=downtimes)
