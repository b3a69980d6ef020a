"""Runs a Canary once: its checks in turn, each with its retries, and the checks inside them."""

import logging
import time
import traceback
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import structs

from k8score import ApiError, Error, first_cause, mark_failed, working_on
from watchbill_canary.api import Canary, CanarySpec
from watchbill_canary.decisions import plan, series
from watchbill_canary.decisions.plan import Step
from watchbill_canary.expressions.pool import words
from watchbill_canary.fairness import TENANT
from watchbill_canary.probe import Context, Runtime
from watchbill_canary.probe.fields import decode_open
from watchbill_canary.probe.lookups import Throttled
from watchbill_canary.probe.redaction import Redactor
from watchbill_canary.probe.results import Failure, Identity, Invalid, Result, folded
from watchbill_canary.probe.retries import Budget
from watchbill_canary.running import assertions

log = logging.getLogger(__name__)

_NO_CHECK = Identity("", "", "", "")
MAX_DEPTH = 3
"""How deeply checks may be nested inside checks."""


async def run(
    runtime: Runtime, canary: Canary, steps: list[Step], *, keep_data: bool = False
) -> AsyncIterator[Result]:
    """Gives each result, redacted, as its check ends. Webhooks are not among them."""
    results = _run(context_for(runtime, canary, _NO_CHECK), steps, keep_data=keep_data)
    if canary.spec.result_mode == "junit":
        yield folded(plan.whole_canary(canary, "junit"), [result async for result in results])
    else:
        async for result in results:
            yield result


async def receive(
    runtime: Runtime, canary: Canary, step: Step, request: dict[str, Any] | None
) -> Result:
    """The result of one call of a webhook. With no request, whether it is fit to be called."""
    if request is None:
        bare = structs.replace(step.spec, transform=None, display=None, test=None, metrics=())
        step = step._replace(spec=bare)
    context = context_for(runtime, canary, step.check)
    context.request = request
    return context.redactor.result(await _check(step, context))


async def clean_up(runtime: Runtime, canary: Canary, step: Step) -> None:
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


def context_for(runtime: Runtime, canary: Canary, check: Identity) -> Context:
    return Context(runtime, canary, check, Redactor(), _run_inner)


async def _run(start: Context, steps: list[Step], *, keep_data: bool) -> AsyncIterator[Result]:
    """`start` has what the checks of this run share: the Canary, the secrets and the outputs."""
    chained = any(step.spec.depends_on for step in steps)
    for step in steps:
        if step.kind.single:
            continue
        wants_data = keep_data or chained or bool(step.spec.scripts() or step.spec.metrics)
        context = replace(start, check=step.check, wants_data=wants_data)
        with working_on(f"check {step.key}", object=str(start.canary.key), check=step.check.name):
            try:
                result = await _check(step, context)
            except Throttled as reason:
                if start.depth:
                    raise
                log.warning("no result: %s", reason)
                continue
            if not result.passed:
                mark_failed(Invalid() if result.invalid else Failure())
        if result.passed and chained:
            summary = {"pass": True, "message": result.message, "duration": result.milliseconds}
            start.outputs[step.check.name] = result.data | summary
        if not keep_data:
            result.data = {}
        yield start.redactor.result(result)


async def _check(step: Step, context: Context) -> Result:
    """Decides the result of one check."""
    spec = step.spec
    TENANT.set(context.namespace)

    async def attempt() -> Result:
        # 2. Probe the target. The probe applies the built-in rule of its type.
        result, answered = await _probe(step, context)
        # 3. Apply the check's own transform, display and test.
        if spec.scripts() and not result.invalid:
            await assertions.judge(step, result, context, answered)
        return result

    # 1. A check that is disabled or has a problem in its spec is Invalid, and probes nothing.
    try:
        budget = _validated(step, context)
    except ValueError as error:
        return Result.refused(step.check, str(error))
    # 4. Repeat steps 2 and 3 while the check fails and has retries left.
    result = await budget.spend(attempt)
    # 5. Evaluate the check's own metrics. A malformed one fails the check.
    if spec.metrics and not result.invalid:
        await assertions.measure(spec, result, context)
    if spec.metrics or spec.transform:
        for each in result.with_generated():
            series.drop_malformed(each)
    return result


def _validated(step: Step, context: Context) -> Budget:
    """Gives the check's retries. Raises ValueError if it must not run."""
    if {step.key.lower(), step.check.type.lower()} & context.policy.disabled_types:
        raise ValueError(f"{step.key} checks are disabled by --disable-checks or a property")
    step.spec.validate()
    retries = (context.canary.spec.retries, step.spec.retries)
    return Budget.of(*retries) if any(retries) and step.kind.retried else Budget()


async def _probe(step: Step, context: Context) -> tuple[Result, bool]:
    """Gives the result, and whether the target answered."""
    result, started = Result(step.check, time.time()), time.perf_counter()
    answered = False
    try:
        await step.kind.probe(step.spec, context, result)
        answered = True
    except Exception as failure:
        _explain(first_cause(failure), result, context.redactor)
    if result.duration is None:
        result.duration = (time.perf_counter() - started) * 1000
    if result.detail is None:
        result.detail = result.data.get("results")
    return result, answered


async def _run_inner(
    outer: Context, body: dict[str, Any], variables: dict[str, Any]
) -> list[Result]:
    if outer.depth >= MAX_DEPTH:
        raise Invalid(f"checks are nested more than {MAX_DEPTH} deep")
    spec = decode_open(body, CanarySpec, "checks")
    env = {**(outer.canary.spec.env or {}), **(spec.env or {})}
    canary = Canary(metadata=outer.canary.metadata, spec=structs.replace(spec, env=env))
    try:
        steps = plan.steps(canary)
    except ValueError as error:
        raise Invalid(f"checks: {error}") from None
    steps = [await _rendered(step, outer, variables) for step in steps]
    inner = replace(outer, canary=canary, outputs={}, depth=outer.depth + 1, inherited=variables)
    results = _run(inner, steps, keep_data=False)
    return [each async for result in results for each in result.with_generated()]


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
    return step._replace(spec=msgspec.convert(body, type(step.spec)))


def _explain(error: BaseException, result: Result, redactor: Redactor) -> None:
    if isinstance(error, Throttled):
        raise error
    if isinstance(error, Invalid):
        result.invalidate(str(error))
    elif isinstance(error, Failure | Error):
        result.fail(str(error))
    else:
        result.internal = True
        result.fail(f"internal error: {error!r}")
        log.error(
            "the check crashed: %s", redactor.text("".join(traceback.format_exception(error)))
        )
