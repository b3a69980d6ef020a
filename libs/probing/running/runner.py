"""Runs a Canary once: its checks in turn, each with its retries, and the checks inside them."""

import logging
import time
import traceback
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
from msgspec import structs

import missing_extras
from k8score import ApiError, Error
from k8score.errors import first_cause
from k8score.tracing import mark_failed, working_on
from probing import stopwatch
from probing.clients.web import tls
from probing.expressions.pool import words
from probing.fairness import TENANT
from probing.probe import Context, Runtime
from probing.probe.canary import CanaryBase
from probing.probe.context import Journey
from probing.probe.fields import Check, decode_open
from probing.probe.lookups import Throttled
from probing.probe.redaction import Redactor, hide_query
from probing.probe.results import Failure, Identity, Invalid, MissingOutput, Result, folded
from probing.probe.retries import Budget
from probing.running import assertions, journeys, plan, samples, warnings
from probing.running.plan import Step
from probing.running.spec import CanarySpec, Runnable

log = logging.getLogger(__name__)

_NO_CHECK = Identity("", "", "", "")
MAX_DEPTH = 3
"""How deeply checks may be nested inside checks."""


async def run(
    runtime: Runtime, canary: Runnable, steps: list[Step], *, keep_data: bool = False
) -> AsyncIterator[Result]:
    """Gives each result, redacted, as its check ends. Webhooks are not among them."""
    results = _run(context_for(runtime, canary), steps, keep_data=keep_data)
    if canary.spec.result_mode == "junit":
        yield folded(plan.whole_canary(canary, "junit"), [result async for result in results])
    else:
        async for result in results:
            yield result


async def receive(
    runtime: Runtime, canary: Runnable, step: Step, request: dict[str, Any] | None
) -> Result:
    """The result of one call of a webhook. With no request, whether it is fit to be called."""
    if request is None:
        bare = structs.replace(step.spec, transform=None, display=None, test=None, metrics=())
        step = step.with_spec(bare)
    context = context_for(runtime, canary, step.check)
    context.request = request
    TENANT.set(context.namespace)
    return context.redactor.result(await _check(step, context))


async def clean_up(runtime: Runtime, canary: Runnable, step: Step) -> None:
    """Removes what the check keeps between runs. Raises Error if a later try may do better."""
    if not step.kind.cleanup:
        return
    context = context_for(runtime, canary, step.check)
    try:
        step.spec.validate()
        await step.kind.cleanup(step.spec, context)
    except (Invalid, ValueError):
        return  # it cannot reach its objects, now or later
    except Exception as error:
        if isinstance(error, ApiError) and error.status == 403:
            return
        cause = context.redactor.text(str(error) or repr(error))
        raise Error(f"cannot clean up after {step.check.name}: {cause}") from None


def context_for(runtime: Runtime, canary: CanaryBase, check: Identity = _NO_CHECK) -> Context:
    return Context(runtime, canary, check, Redactor(), _run_inner)


class Run:
    """One pass through a Canary's checks. Call `step` for each, after those that it depends on."""

    def __init__(self, start: Context, steps: list[Step], *, keep_data: bool = False) -> None:
        """`start` has what the checks share: the Canary, the secrets and the journey."""
        TENANT.set(start.namespace)
        self.steps = [step for step in steps if not step.kind.single]
        self._start, self._keep_data = start, keep_data
        self._object = str(start.canary.key)
        self._chained = bool(start.journey) or any(step.spec.depends_on for step in steps)
        if self._chained or start.canary.spec.share_cookies:
            start.journey = Journey(dict(start.outputs))
        chain = self.steps if self._chained else ()
        self._takers = {it.check.id for it in chain if journeys.takes_outputs(it.spec)}
        self._ended: dict[str, Result | None] = {}
        self._held: list[Result] = []

    async def step(self, step: Step) -> bool:
        """Gives whether the check has passed. Its result comes from `ready`."""
        start, check = self._start, step.check
        context = start.of(check, None if self._keep_data or self._chained else step.wanted)
        takes_outputs = check.id in self._takers
        with working_on(f"check {step.key}", object=self._object, check=check.name):
            result = await _in_turn(step, context, self._ended, takes_outputs=takes_outputs)
        self._takers.discard(check.id)
        self._ended[check.name] = result
        if not result:
            return False
        if result.passed and self._chained:
            summary = {"pass": True, "message": result.message, "duration": result.milliseconds}
            start.outputs[check.name] = result.data | summary
        if not self._keep_data:
            result.data = {}
        hide_query(result, step.spec.target)
        self._held.append(result)
        return result.passed

    def ready(self) -> Iterator[Result]:
        """The results that can be given out now, redacted."""
        # A token is known to be one only when it is passed on, so the result that holds it waits.
        while self._held and not (self._takers and self._held[0].passed):
            yield self._start.redactor.result(self._held.pop(0))


async def _run(start: Context, steps: list[Step], *, keep_data: bool) -> AsyncIterator[Result]:
    run = Run(start, steps, keep_data=keep_data)
    for step in run.steps:
        await run.step(step)
        for result in run.ready():
            yield result


async def _in_turn(
    step: Step, context: Context, ended: dict[str, Result | None], *, takes_outputs: bool
) -> Result | None:
    """Runs a check unless its dependencies forbid it. None if there is nothing to record."""
    spec, skipped = step.spec, None
    if unmet := spec.depends_on and _unmet(spec, ended):
        if any(ended[name] for name in unmet):
            skipped = Result.skip(step.check, f"skipped, as {', '.join(unmet)} did not pass")
        if not spec.always_run:
            return skipped
    try:
        result = await _check(step, context, takes_outputs=takes_outputs)
    except MissingOutput as error:
        if unmet:  # so there is nothing to clean up
            return skipped
        result = Result(step.check, time.time(), passed=False, duration=0, error=str(error))
    except Throttled as reason:
        if context.depth:
            raise
        log.warning("no result: %s", reason)
        return None
    if not result.passed:
        mark_failed(Invalid() if result.invalid else Failure())
    return result


def _unmet(spec: Check, ended: dict[str, Result | None]) -> list[str]:
    return [n for n in spec.depends_on if n in ended and not ((it := ended[n]) and it.passed)]


async def _check(step: Step, context: Context, *, takes_outputs: bool = False) -> Result:
    """Decides the result of one check."""
    # 1. A check that is disabled or has a problem in its spec is Invalid, and probes nothing.
    try:
        if takes_outputs:
            step = step.with_spec(await journeys.filled(step.spec, context))
        budget = _validated(step, context)
    except (ValueError, Invalid) as error:
        return Result.refused(step.check, str(error))
    except MissingOutput:
        raise
    except Failure as error:
        return Result(step.check, time.time(), passed=False, duration=0, error=str(error))
    # 2. Make an attempt, and repeat it while the check fails and has retries left.
    result = await (
        budget.spend(partial(_attempt, step, context)) if budget else _attempt(step, context)
    )
    # 3. Evaluate the check's own metrics. A malformed one fails the check.
    if step.spec.metrics and not result.invalid:
        await assertions.measure(step.spec, result, context)
    if step.spec.metrics or step.spec.transform:
        for each in result.with_generated():
            samples.drop_malformed(each)
    return result


async def _attempt(step: Step, context: Context) -> Result:
    spec, result, started = step.spec, Result(step.check, time.time()), stopwatch.now()
    # 1. Probe the target. The probe applies the built-in rule of its type.
    error = None
    tls.SESSIONS.set(sessions := list[Any]())
    try:
        await step.kind.probe(spec, context, result)
    except Exception as failure:
        _explain(error := first_cause(failure), result, context.redactor)
    if result.duration is None:
        result.duration = (stopwatch.now() - started) * 1000
    if result.detail is None:
        result.detail = result.data.get("results")
    if result.invalid:
        return result
    # 2. Turn the verdict round if failure is expected, unless the fault is not the target's.
    if spec.expect_failure and not result.internal and journeys.is_conclusive(error):
        journeys.reverse(result)
    # 3. Apply the check's own transform, display and test.
    if spec.test or spec.display or spec.transform:
        await assertions.judge(step, result, context, answered=error is None)
    if spec.expect_failure and result.passed:
        result.error = ""
    # 4. Look for warnings. A failure needs none.
    if not result.passed or spec.expect_failure:
        result.warning = ""
    elif sessions or spec.warn:
        await warnings.add(spec.warn or warnings.DEFAULTS, sessions, result)
        if spec.warn and spec.warn.expr:
            await assertions.warn(spec.warn.expr, result, context)
    return result


def _validated(step: Step, context: Context) -> Budget | None:
    """Gives the check's retries, if it has any. Raises ValueError if it must not run."""
    disabled = context.policy.disabled_types
    if disabled and {step.key.lower(), step.check.type.lower()} & disabled:
        raise ValueError(f"{step.key} checks are disabled by --disable-checks or a property")
    if not step.valid:
        step.spec.validate()
    if step.spec.warn:
        warnings.longest_latency(step.spec.warn)
    retries = (context.canary.spec.retries, step.spec.retries)
    return Budget.of(*retries) if any(retries) and step.kind.retried else None


async def _run_inner(
    outer: Context, body: dict[str, Any], variables: dict[str, Any]
) -> list[Result]:
    if outer.depth >= MAX_DEPTH:
        raise Invalid(f"checks are nested more than {MAX_DEPTH} deep")
    spec = decode_open(body, CanarySpec, "checks")
    env = {**(outer.canary.spec.env or {}), **(spec.env or {})}
    canary = Runnable(metadata=outer.canary.metadata, spec=structs.replace(spec, env=env))
    try:
        steps = plan.steps(canary)
    except ValueError as error:
        raise Invalid(f"checks: {error}") from None
    steps = [await _rendered(step, outer, variables) for step in steps]
    inner = replace(outer, canary=canary, depth=outer.depth + 1, inherited=variables)
    results = _run(inner, steps, keep_data=False)
    return [each async for it in results for each in it.with_generated() if not each.skipped]


async def _rendered(step: Step, outer: Context, variables: dict[str, Any]) -> Step:
    """Renders the fields of an inner check that name the outer one's variables.

    Those that the check renders or evaluates itself are left to it, so that nothing is rendered
    twice, which would run what the first pass printed.
    """
    own = {*step.spec.templates(), *(s.template for s in step.spec.scripts())}

    async def render(value: Any) -> Any:
        match value:
            case str() if value not in own and words(value) & variables.keys():
                return await outer.render(value, variables)
            case dict():
                return {k: v if k == "checks" else await render(v) for k, v in value.items()}
            case list() | tuple():
                return [await render(item) for item in value]
        return value

    body = await render(msgspec.to_builtins(step.spec))
    return step.with_spec(msgspec.convert(body, type(step.spec)))


def _explain(error: BaseException, result: Result, redactor: Redactor) -> None:
    if isinstance(error, Throttled | MissingOutput):
        raise error
    if isinstance(error, Invalid):
        result.invalidate(str(error))
    elif isinstance(error, ModuleNotFoundError):
        result.invalidate(missing_extras.advice(error, "canary-network"))
    elif isinstance(error, Failure | Error):
        result.fail(str(error))
    else:
        result.internal = True
        result.fail(f"internal error: {error!r}")
        log.error(
            "the check crashed: %s", redactor.text("".join(traceback.format_exception(error)))
        )
