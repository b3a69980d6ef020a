"""Which checks a Canary has, under which ids, and in what order they run."""

import math
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from k8score.schedules import parse_schedule
from probing.checks import CHECK_TYPES, CheckType
from probing.expressions.pool import words
from probing.probe.canary import LOCAL
from probing.probe.fields import Alerting, Cause, Check
from probing.probe.redaction import MASK, shown, without_credentials
from probing.probe.results import DEFAULT_RULE, Identity, Rule, stable_id
from probing.running.spec import Runnable

_DROPPED_LABELS = ("pod-template-hash", "kustomize.toolkit.fluxcd.io")
_LONGEST_ENDPOINT = 200
_LOCATION = b"$(location)"
UNSCHEDULED = "the Canary has no schedule, so it runs only on request; give it one, or @never"


class Step(NamedTuple):
    key: str
    kind: CheckType
    spec: Check
    check: Identity
    valid: bool = False
    """The spec is known to pass its own `validate`, so no run needs to ask again."""
    wanted: frozenset[str] | None = None
    """The words of its expressions. None if one of them may read a variable without naming it."""

    def with_spec(self, spec: Check) -> "Step":
        return Step(self.key, self.kind, spec, self.check)


def steps(canary: Runnable, location: str = LOCAL) -> list[Step]:
    """By type and then as listed, but after its dependencies. Raises ValueError for a bad graph."""
    found = listed(canary, location)
    return _ordered(found) if any(step.spec.depends_on for step in found) else found


def listed(canary: Runnable, location: str = LOCAL) -> list[Step]:
    found, ids, names = [], Counter[str](), Counter[str]()
    for key, kind in CHECK_TYPES.items():
        if not (entries := getattr(canary.spec, key)):
            continue
        for entry in [entries] if kind.single else entries:
            spec = entry if isinstance(entry, Check) else _common_fields(entry)
            identity = _identity(canary, kind.result_type or key, spec)
            repeats = ids[identity.id]
            ids[identity.id] += 1
            if repeats:  # a namesake must not share its results
                identity = replace(identity, id=stable_id(identity.id, str(repeats)))
            elif MASK in identity.name and not (spec.name or spec.description):
                names[identity.name] += 1
                if (number := names[identity.name]) > 1:  # only their queries differ
                    identity = replace(identity, name=f"{identity.name} ({number})")
            if canary.spec.locations:
                spec = _at(location, spec)
            found.append(Step(key, kind, spec, identity, _is_valid(spec), _wanted(spec)))
    return found


def _at(location: str, spec: Check) -> Check:
    """Fills in literal fields too. The names stay, since every location must share them."""
    if _LOCATION not in (encoded := msgspec.json.encode(spec)):
        return spec
    filled = msgspec.json.decode(encoded.replace(_LOCATION, location.encode()), type=type(spec))
    return replace(filled, name=spec.name, depends_on=spec.depends_on)


def _is_valid(spec: Check) -> bool:
    try:
        spec.validate()
    except Exception:  # its run asks again, and reports the cause
        return False
    return True


def _wanted(spec: Check) -> frozenset[str] | None:
    found = [expression for script in spec.scripts() if (expression := script.expression)]
    if spec.metrics or any(it.language != "cel" for it in found):
        return None
    return words(" ".join(it.source for it in found))


def needed_for(ordered: list[Step], check_id: str) -> list[Step]:
    """One check, after all that it depends on, and then whatever cleans up after those."""
    names = _with_dependencies(
        ordered, {it.check.name for it in ordered if it.check.id == check_id}
    )
    if not any(step.spec.depends_on for step in ordered):  # names may then repeat
        return [step for step in ordered if step.check.id == check_id]
    tidying = [it for it in ordered if it.spec.always_run and names & set(it.spec.depends_on)]
    names = _with_dependencies(ordered, names | {it.check.name for it in tidying})
    return [step for step in ordered if step.check.name in names]


def _with_dependencies(ordered: list[Step], names: set[str]) -> set[str]:
    for step in reversed(ordered):
        if step.check.name in names:
            names.update(step.spec.depends_on)
    return names


def without(ordered: list[Step], check_ids: set[str]) -> list[Step]:
    """Leaves these checks out, with all that depend on them."""
    kept, names = [], set[str]()
    for step in ordered:
        if step.check.id in check_ids or not names.isdisjoint(step.spec.depends_on):
            names.add(step.check.name)
        else:
            kept.append(step)
    return kept


def lacks_schedule(canary: Runnable) -> bool:
    """Whether it has checks that would never run, although it does not say `@never`."""
    spec = canary.spec
    if spec.schedule or spec.interval:
        return False
    return any(getattr(spec, key) for key, kind in CHECK_TYPES.items() if not kind.single)


def problem(canary: Runnable) -> str:
    """Why the Canary cannot be scheduled at all; empty if it can."""
    if canary.spec.agent_selector:
        return "agentSelector needs Mission Control, which Watchbill does not have"
    try:
        when = parse_schedule(canary.spec.schedule, canary.spec.interval)
    except ValueError as error:
        return str(error)
    if locations := canary.spec.locations:
        if not when:
            return "locations need a schedule"
        if len(set(locations.names)) < len(locations.names):
            return "locations.names has a name twice"
        if locations.enough > len(locations.names):
            return "locations.failures is more than there are names, so nothing could ever fail"
    return ""


def whole_canary(canary: Runnable, type: str = "canary") -> Identity:
    """The identity of a result that stands for all of a Canary's checks."""
    meta, labels = canary.metadata, _labels(canary, None)
    id = stable_id(meta.uid, type)
    return Identity(
        id,
        type,
        meta.name,
        meta.namespace,
        meta.name,
        labels=labels,
        rule=rule_of(canary.spec.alerting, period=canary.spec.period),
        suppressed_by=_causes(canary.spec.alerting),
    )


def rule_of(*layers: Alerting | None, period: float = 0) -> Rule:
    """Later layers win, field by field. A heartbeat's period counts as infinite."""
    given: dict[str, int] = {}
    for layer in filter(None, layers):
        given |= {name: value for name in Rule._fields if (value := getattr(layer, name))}
    # A nightly check must not need three nights to be told.
    rule = Rule(1, 1, 1) if period >= 3600 else Rule(2, 3, 2) if period >= 600 else DEFAULT_RULE
    if "failures" in given:  # the wider default is there to catch flapping, with its own count
        rule = rule._replace(out_of=min(rule.out_of, 3))
    rule = rule._replace(**given)
    return rule._replace(out_of=max(rule.out_of, rule.failures))


def problem_of_cause(cause: Cause) -> str:
    """A cause with a problem silences nothing."""
    try:
        if cause.selector:
            cause.selector.check()
    except ValueError as error:
        return f"suppressedBy: {error}"
    return "" if cause.canary or cause.selector else "suppressedBy needs a canary or a selector"


def _causes(*layers: Alerting | None) -> tuple[Cause, ...]:
    """The last layer that has the field wins, even with an empty list."""
    given = [it.suppressed_by for it in layers if it and it.suppressed_by is not None]
    return given[-1] if given else ()


def _labels(canary: Runnable, own: dict[str, str] | None) -> dict[str, str]:
    spec, inherited = canary.spec, canary.metadata.labels
    flags = {value: "true" for value in (spec.severity, spec.owner) if value}
    merged = {**inherited, **flags, **(own or {})}
    labels = {key: value for key, value in merged.items() if not key.startswith(_DROPPED_LABELS)}
    return inherited if labels == inherited else labels  # most checks can share one dict


def _identity(canary: Runnable, type: str, spec: Check) -> Identity:
    target, written = shown(spec.target)[:_LONGEST_ENDPOINT], without_credentials(spec.target)
    given = spec.name or spec.description
    name = given or target or type
    period = math.inf if getattr(spec, "is_heartbeat", False) else canary.spec.period
    return Identity(
        id=stable_id(canary.metadata.uid, type, given or written[:_LONGEST_ENDPOINT] or type),
        type=type,
        name=name,
        namespace=spec.namespace or canary.metadata.namespace,
        endpoint=spec.description or target or name,
        target=target,
        description=spec.description,
        icon=spec.icon,
        labels=_labels(canary, spec.labels),
        delete_strategy=spec.transform_delete_strategy,
        rule=rule_of(canary.spec.alerting, spec.alerting, period=period),
        suppressed_by=_causes(canary.spec.alerting, spec.alerting),
    )


def _common_fields(entry: dict[str, Any]) -> Check:
    """A type that we do not run is an open object, of which only the name is of use."""
    texts = {key: str(entry[key]) for key in ("name", "description", "namespace") if key in entry}
    return msgspec.convert(texts, Check)


def _ordered(given: list[Step]) -> list[Step]:
    names = Counter(step.check.name for step in given)
    for step in given:
        if names[step.check.name] > 1:
            raise ValueError(f"dependsOn needs unique names, and {step.check.name} is repeated")
        for name in step.spec.depends_on:
            if name not in names:
                raise ValueError(f"{step.check.name} depends on {name}, which does not exist")
    needs = {step.check.name: step.spec.depends_on for step in given}
    place = {name: index for index, name in enumerate(needs)}
    # Imagine passes through the list that run whatever is ready. This is each check's pass.
    passes: dict[str, int] = {}
    try:
        for name in TopologicalSorter(needs).static_order():
            after = (passes[need] + (place[need] > place[name]) for need in needs[name])
            passes[name] = max(after, default=0)
    except CycleError as error:
        raise ValueError(f"dependsOn has a cycle: {' -> '.join(error.args[1][::-1])}") from None
    return sorted(given, key=lambda step: passes[step.check.name])
