"""Runs Canaries inside the test's own process."""

from dataclasses import dataclass, replace

import msgspec

from k8score import Error
from k8score.manifests import unknown_fields
from probing.expressions.pool import Evaluator
from probing.probe.context import Runtime
from probing.probe.lookups import Lookups
from probing.probe.policy import PERMISSIONS, Policy
from probing.running import plan, runner
from watchbill_runner.api import Canary

# The process's own cloud identity is never asked for, so no test can reach a metadata service.
ALLOWED = frozenset(PERMISSIONS) - {"ambient-credentials"}


def canary(spec, **metadata):
    body = {"metadata": {"name": "c", "namespace": "default", "uid": "u", **metadata}, "spec": spec}
    assert not list(unknown_fields(body, Canary))
    return msgspec.convert(body, Canary)


def no_cluster():
    raise Error("there is none")


@dataclass
class Bench:
    evaluator: Evaluator
    policy: Policy = Policy(allowed=ALLOWED)  # noqa: RUF009 (frozen)
    connect: object = no_cluster
    namespace: str = "default"

    def under(self, **policy):
        return replace(self, policy=replace(self.policy, **policy))

    async def run(self, **spec):
        """The results of a Canary with this spec."""
        subject = canary(spec, namespace=self.namespace)
        async with Lookups(self.connect, self.policy) as lookups:
            runtime = Runtime(self.policy, self.evaluator, lookups)
            results = runner.run(runtime, subject, plan.steps(subject), keep_data=True)
            found = [result async for result in results]
        assert not [result.error for result in found if result.internal]
        return found

    async def __call__(self, type, /, **fields):
        """The result of one check."""
        [result] = await self.run(**{type: [{"name": "it", **fields}]})
        return result


def passed(result):
    assert result.passed, result.error
    return result


def failed(result, cause, *, invalid=False):
    assert (result.passed, result.invalid) == (False, invalid), result.error
    assert cause in result.error, result.error
    return result


def invalid(result, cause):
    return failed(result, cause, invalid=True)


def cel(source):
    return {"expr": source}


def literal(text):
    return {"value": text}
