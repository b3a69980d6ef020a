"""The next step of a round that is under way, from what was just seen of the machine."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from watchbill_nodes.api.node import Node
from watchbill_nodes.api.node_template import SERIAL_LABEL, Remediation, Way
from watchbill_nodes.api.records import Round, Step
from watchbill_nodes.decisions import rounds
from watchbill_nodes.decisions.rounds import entering, later, noting

_LONGEST_OFF = timedelta(minutes=3)
_LAST_TRY = timedelta(minutes=5)  # to switch a machine back on, after its way's time is up
_BLANK_UUIDS = {"0" * 32, "f" * 32, "03000200040005000006000700080009"}  # firmware's placeholders


class Call(Enum):
    POWER_OFF = auto()
    POWER_ON = auto()
    CREATE_REMEDIATION = auto()
    DELETE_REMEDIATION = auto()


class Seen(NamedTuple):
    now: datetime
    hold_up: str = ""
    drained: bool = False
    blocked: str = ""
    """Why a Pod cannot be evicted."""
    power: str = ""
    """Redfish's PowerState, read from the controller that is proven to be this Node's."""
    volumes_freed: bool = False
    remediation: str = ""
    """absent, running or failed."""
    error: str = ""
    """Why the controller or the remediation could not be read or called."""
    hopeless: bool = False
    """Whether trying again cannot mend that error."""


class Decision(NamedTuple):
    node: Node
    """As it is to be written. It is the very same object if there is nothing to write."""
    call: Call | None = None


def decide(node: Node, round: Round, policy: Remediation | None, seen: Seen) -> Decision:
    """`policy` is None if the template is gone. What was begun is then brought to a safe end."""
    repair, now = policy.repair if policy else None, seen.now
    well, late = rounds.is_well(node, policy), bool(round.deadline and now >= round.deadline)

    def enter(step: Step, why: str) -> Decision:
        return Decision(entering(node, round, step, why, now))

    def wait(note: str, call: Call | None = None) -> Decision:
        return Decision(noting(node, round, seen.error or note), call)

    def try_way(index: int, why: str) -> Decision:
        if not repair or index >= len(repair.ways):
            end = "no way of repair is left" if repair else "its template asks for no repair"
            return enter(Step.QUARANTINED, f"{why}, and {end}")
        if seen.hold_up:
            return Decision(noting(node, round, seen.hold_up))
        way = repair.ways[index]
        step = Step.REMEDIATING if way.template else Step.POWERING_OFF
        fields = {"way": index, "deadline": later(now, way.timeout), "remediation": ""}
        return Decision(entering(node, round, step, why, now, **fields))

    def probation(why: str, *, tried: bool) -> Decision:
        return Decision(entering(node, round, Step.PROBATION, why, now, way=round.way + tried))

    if (ahead := round.since - now) > timedelta(minutes=1):
        deadline = round.deadline and round.deadline - ahead
        return Decision(
            entering(node, round, round.step, "the clock went back", now, deadline=deadline)
        )
    match round.step:
        case Step.DRAINING:
            if repair and not seen.drained and now < later(round.since, repair.drain_timeout):
                return wait(seen.hold_up or seen.blocked or "its Pods are being evicted")
            if repair and not seen.drained and node.is_ready:
                # Its Pods do run, so cutting the power would break their disruption budgets.
                why = f"it was not drained in time: {seen.blocked or 'its Pods do not end'}"
                return wait(seen.hold_up) if seen.hold_up else enter(Step.QUARANTINED, why)
            if well:
                return probation("it has recovered by itself", tried=False)
            return try_way(0, "it is drained" if seen.drained else "the time to drain it is up")
        case Step.POWERING_OFF:
            if seen.power == "Off":
                return enter(Step.POWERED_OFF, "its management controller confirms that it is off")
            if well and seen.power == "On":
                return probation("it has recovered by itself", tried=False)
            if late or seen.hopeless or not repair:
                return try_way(round.way + 1, seen.error or "it was not switched off")
            may_cut = seen.power == "On" and not seen.hold_up
            return wait(
                seen.hold_up or "it is being switched off", Call.POWER_OFF if may_cut else None
            )
        case Step.POWERED_OFF:
            # Only a fresh "Off" keeps the taint, since somebody may have pressed the button.
            overdue = late or now >= round.since + _LONGEST_OFF
            if seen.power == "Off" and not (seen.volumes_freed or overdue):
                return wait("its volumes are being freed")
            return enter(Step.POWERING_ON, "it is no longer out of service")
        case Step.POWERING_ON:
            if seen.power == "On":
                return enter(Step.RECOVERING, "it is on again")
            if late and now >= round.since + _LAST_TRY:
                return enter(Step.QUARANTINED, f"it may still be off: {seen.error or 'no start'}")
            return wait("it is being switched on", Call.POWER_ON if seen.power == "Off" else None)
        case Step.RECOVERING:
            if well:
                return probation("it is healthy after the power cycle", tried=True)
            if late:
                return try_way(round.way + 1, "the power cycle did not mend it")
            return wait("it has to become healthy")
        case Step.REMEDIATING:
            failed = seen.remediation == "failed" or seen.hopeless
            if not (well or late or failed or not repair):
                begin = seen.remediation == "absent" and not seen.hold_up
                return wait("a remediator is at work", Call.CREATE_REMEDIATION if begin else None)
            if seen.remediation != "absent":
                # A remediator cleans up when its object is deleted, so that must be over first.
                ended = entering(node, round, round.step, "it is called off", now, deadline=now)
                return Decision(node if late else ended, Call.DELETE_REMEDIATION)
            if well:
                return probation("it is healthy after the remediation", tried=True)
            return try_way(round.way + 1, seen.error or "the remediation did not mend it")
        case Step.PROBATION:
            if not well:
                return try_way(round.way, "it fell ill on probation")
            if not repair:
                return enter(Step.QUARANTINED, "its template asks for no repair any more")
            if now > later(_well_since(node, round, policy), repair.probation):
                return Decision(rounds.finished(node))
    return Decision(node)


def _well_since(node: Node, round: Round, policy: Remediation | None) -> datetime:
    """A relapse that no leader saw still shows in the time of a condition."""
    types = {"Ready", *(it.type for it in (policy.conditions if policy else ()))}
    times = [it.last_transition_time for it in node.status.conditions if it.type in types]
    return max([round.since, *filter(None, times)])


def way_of(round: Round, policy: Remediation | None) -> Way | None:
    ways = policy.repair.ways if policy and policy.repair else ()
    return ways[round.way] if round.way < len(ways) else None


def rival_claim(node: Node, others: Iterable[Node]) -> str:
    """A kubelet reports its own UUID, so one that two Nodes report proves nothing."""
    serial, uuids = (
        node.metadata.labels.get(SERIAL_LABEL),
        _uuids(node.status.node_info.system_uuid),
    )
    for other in others:
        if serial:
            same = other.metadata.labels.get(SERIAL_LABEL) == serial
        else:
            same = not uuids.isdisjoint(_uuids(other.status.node_info.system_uuid))
        if same and other.name != node.name:
            return f"the Node {other.name} has the same system UUID or serial number"
    return ""


def is_this_machine(node: Node, uuid: str, serial: str) -> bool:
    """Whether a Redfish system is this Node's. Where it has a serial label, that decides."""
    if SERIAL_LABEL in node.metadata.labels:
        return bool(serial.strip()) and node.metadata.labels[SERIAL_LABEL] == serial.strip()
    return not _uuids(uuid).isdisjoint(_uuids(node.status.node_info.system_uuid))


def _uuids(text: str) -> set[str]:
    """Both spellings, since firmware before SMBIOS 2.6 reversed the first three fields."""
    digits = text.strip().replace("-", "").lower()
    if len(digits) != 32 or digits.strip("0123456789abcdef") or digits in _BLANK_UUIDS:
        return set()
    raw = bytes.fromhex(digits)
    swapped = raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:]
    return set() if swapped.hex() in _BLANK_UUIDS else {digits, swapped.hex()}
