"""What it means that a heartbeat has not been called."""

from watchbill_canary.api import Canary
from watchbill_canary.checks.webhook import Webhook
from watchbill_canary.probe import Identity, Result

MARGIN_SECONDS = 5
"""How long a result stays current past the deadline, so that the miss is recorded first."""


def of(canary: Canary) -> Webhook | None:
    """The Canary's webhook, if that is a heartbeat and has no problem."""
    hook: Webhook | None = getattr(canary.spec, "webhook", None)
    if not (hook and hook.is_heartbeat):
        return None
    try:
        hook.validate()
    except ValueError:
        return None
    return hook


def deadline(hook: Webhook, last: float) -> float:
    return hook.due(last) + hook.grace_seconds


def missed(
    hook: Webhook, check: Identity, last: float, listening_since: float, now: float
) -> Result | None:
    """The result to record for a check whose last result, or whose creation, was at `last`."""
    if now < deadline(hook, last):
        return None
    # A call that came while nobody listened is not the job's fault. The count then starts anew.
    unheard = listening_since > max(last + MARGIN_SECONDS, hook.due(last) - hook.grace_seconds)
    error = (
        "the service was not listening when the call was due" if unheard else "no call came in time"
    )
    return Result(check, now, passed=False, internal=unheard, duration=0, error=error)
