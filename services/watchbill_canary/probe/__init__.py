"""All that a check is given, and all that it gives back. Its fields are in `fields`."""

from watchbill_canary.probe.context import (
    Context,
    Progress,
    Runtime,
    deadline,
    is_template,
    on_the_way,
)
from watchbill_canary.probe.policy import Policy
from watchbill_canary.probe.results import Failure, Identity, Inconclusive, Invalid, Result, Sample

__all__ = ["Context", "Failure", "Identity", "Invalid", "Policy", "Result", "Runtime", "Sample"]
__all__ += ["Inconclusive", "Progress", "deadline", "is_template", "on_the_way"]
