"""Runs a Canary once: its checks in turn, each with its retries, and the checks inside them."""

import logging
import time
import traceback
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from msgspec import structs

from k8score import ApiError, Error, first_cause, mark_failed, working_on
from watchbill_canary.api import Canary
from watchbill_canary.decisions import series
from watchbill_canary.decisions import steps as plan
from watchbill_canary.decisions.steps import Step
from watchbill_canary.expressions.pool import words
from watchbill_canary.probe.context import Context, Runtime
from watchbill_canary.probe.fields import Check, Script
from watchbill_canary.probe.lookups import Throttled
from watchbill_canary.probe.redaction import Redactor
from watchbill_canary.probe.results import Failure, Identity, Invalid, Result, folded, stable_id
from watchbill_canary.probe.retries import Budget
from watchbill_canary.running import assertions as judging
from watchbill_canary.running import transforms

log = logging.getLogger(__name__)

MAX_DEPTH = 3
"""Of checks inside checks."""


async def run(
    runtime: Runtime, canary: Canary, steps: list[Step], *, keep_data: bool = False
) -> AsyncIterator[Result]:
    """Gives each result, redacted, as its check ends. Webhooks are not among them."""
    results = _run(runtime, canary, steps, Redactor(), keep_data)
    if canary.spec.result_mode == "junit":
        yield folded(whole_canary(canary, "junit"), [result async for result in results])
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
    context = context_for(runtime, canary, step)
    context.request = request
    return context.redactor.result(await _check(step, context))


async def clean_up(runtime: Runtime, canary: Canary, step: Step) -> None:
    """Removes what the check keeps between runs. Raises Error if a later try may do better."""
    if not step.kind.cleanup:
        return
    context = context_for(runtime, canary, step)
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


def context_for(runtime: Runtime, canary: Canary, step: Step) -> Context:
    return bare_context(runtime, canary, step.check)


def bare_context(runtime: Runtime, canary: Canary, check: Identity) -> Context:
    return Context(runtime, canary, check, Redactor(), _run_inner)


def whole_canary(canary: Canary, type: str) -> Identity:
    """The identity of a result that stands for all of a Canary's checks."""
    meta = canary.metadata
    labels = plan.labels_of(canary, None)
    return Identity(
        stable_id(meta.uid, type), type, meta.name, meta.namespace, meta.name, labels=labels
    )


async def _run(
    runtime: Runtime,
    canary: Canary,
    steps: list[Step],
    redactor: Redactor,
    keep_data: bool,
    depth: int = 0,
    inherited: dict[str, Any] | None = None,
) -> AsyncIterator[Result]:
    outputs: dict[str, Any] = {}
    chained = any(step.spec.depends_on for step in steps)
    for step in steps:
        if step.kind.single:
            continue
        spec = step.spec
        wanted = (
            keep_data
            or chained
            or bool(spec.test or spec.display or spec.transform or spec.metrics)
        )
        context = Context(runtime, canary, step.check, redactor, _run_inner, outputs, wanted)
        context.depth, context.inherited = depth, inherited
        with working_on(f"check {step.key}", object=str(canary.key), check=step.check.name):
            try:
                result = await _check(step, context)
            except Throttled as reason:
                if depth:
                    raise
                log.warning("no result: %s", reason)
                continue
            if not result.passed:
                mark_failed(Invalid() if result.invalid else Failure())
        if result.passed and chained:
            summary = {"pass": True, "message": result.message, "duration": result.milliseconds}
            outputs[step.check.name] = result.data | summary
        if not keep_data:
            result.data = {}
        yield redactor.result(result)


async def _run_inner(
    outer: Context, body: dict[str, Any], variables: dict[str, Any]
) -> list[Result]:
    if outer.depth >= MAX_DEPTH:
        raise Invalid(f"checks are nested more than {MAX_DEPTH} deep")
    spec = transforms.decode_spec(body, "checks")
    env = {**(outer.canary.spec.env or {}), **(spec.env or {})}
    canary = structs.replace(outer.canary, spec=structs.replace(spec, env=env))
    try:
        steps = plan.steps(canary)
    except ValueError as error:
        raise Invalid(f"checks: {error}") from None
    steps = [await _rendered(step, outer, variables) for step in steps]
    results = _run(outer.runtime, canary, steps, outer.redactor, False, outer.depth + 1, variables)
    return [each async for result in results for each in result.with_generated()]


async def _rendered(step: Step, outer: Context, variables: dict[str, Any]) -> Step:
    """Renders the fields of an inner check that name the outer one's variables.

    Those that the check renders or evaluates itself are left to it, so that nothing is rendered
    twice, which would run what the first pass printed.
    """
    own = {*step.spec.templates(), *(s.template for s in _scripts(step.spec))}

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


def _scripts(spec: Check) -> list[Script]:
    return [script for script in (spec.transform, spec.display, spec.test) if script]


async def _check(step: Step, context: Context) -> Result:
    spec, result = step.spec, Result(step.check, time.time(), duration=0)
    try:
        if {step.key.lower(), step.check.type.lower()} & context.policy.disabled_types:
            raise ValueError(f"{step.key} checks are disabled by --disable-checks or a property")
        spec.validate()
        retries = (context.canary.spec.retries, spec.retries)
        budget = Budget.of(*retries) if any(retries) and step.kind.retried else Budget()
    except ValueError as error:
        result.invalidate(str(error))
        return result
    result = await budget.spend(lambda: _attempt(step, context))
    if spec.metrics and not result.invalid:
        await judging.measure(spec, result, context)
    if spec.metrics or spec.transform:
        for each in result.with_generated():
            series.drop_malformed(each)
    return result


async def _attempt(step: Step, context: Context) -> Result:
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
    spec = step.spec
    if (spec.transform or spec.display or spec.test) and not result.invalid:
        await judging.judge(spec, result, context, answered)
    return result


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
