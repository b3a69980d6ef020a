"""All that a check is given, and all that it gives back. Its fields are in `fields`."""

from watchbill_canary.probe.context import Context, Progress, Runtime, deadline, is_template
from watchbill_canary.probe.policy import Policy
from watchbill_canary.probe.results import Failure, Identity, Invalid, Result, Sample

__all__ = ["Context", "Failure", "Identity", "Invalid", "Policy", "Result", "Runtime", "Sample"]
__all__ += ["Progress", "deadline", "is_template"]
