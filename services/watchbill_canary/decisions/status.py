"""A Canary's status, from the state of its checks."""

from datetime import UTC, datetime

from msgspec.structs import replace

from watchbill_canary.api.canary import Canary, CanaryStatus, CheckStatus
from watchbill_canary.decisions.state import CanaryState, CheckState
from watchbill_canary.text import shortened

# These keep a Canary with thousands of generated checks far below etcd's limit on an object.
MAX_LISTED_CHECKS = 500
_CHECK_TEXT = 256


def of(state: CanaryState, now: float) -> CanaryStatus:
    if not (checks := state.in_order()):
        return CanaryStatus()
    hours = {check.identity.id: check.hour.summary(now) for check in checks}
    passed, total = sum(h[0] for h in hours.values()), sum(h[1] for h in hours.values())
    outcomes = {check.outcome for check in checks}
    worst_valid = "Failed" if outcomes - {"success"} else "Passed"
    listed = sorted(checks, key=lambda check: check.passed)[:MAX_LISTED_CHECKS]
    return CanaryStatus(
        status="Invalid" if "invalid" in outcomes else worst_valid,
        message=_first_of([check.message for check in checks]),
        error_message=_first_of([check.error for check in checks]),
        last_check=_time(max(check.checked for check in checks)),
        last_transitioned_time=_time(max(check.transitioned for check in checks)),
        uptime1h=uptime(passed, total),
        latency1h=latency(max(hour[2] for hour in hours.values())) if total else "",
        checks={shortened(c.identity.name, _CHECK_TEXT): c.identity.id for c in reversed(listed)},
        check_status={c.identity.id: _check_status(c, *hours[c.identity.id]) for c in listed},
    )


def observed(status: CanaryStatus | None, canary: Canary) -> CanaryStatus:
    generation, replicas = canary.metadata.generation, canary.spec.replicas
    return replace(status or CanaryStatus(), observed_generation=generation, replicas=replicas)


def uptime(passed: int, total: int) -> str:
    if not passed:
        return f"0/{total} 0%" if total else ""
    return f"{passed}/{total} ({passed / total:.1%})"


def latency(milliseconds: float) -> str:
    """From a second up, as kubectl prints an age."""
    seconds = int(milliseconds / 1000)
    if seconds < 120:
        return f"{seconds}s" if seconds else f"{int(milliseconds)}ms"
    minutes, rest = divmod(seconds, 60)
    return f"{minutes}m{rest}s" if rest and minutes < 10 else f"{minutes}m"


def _check_status(check: CheckState, passed: int, total: int, percentile: float) -> CheckStatus:
    # A failure always has an error here, since that is how a later process reads the verdict.
    error = "" if check.passed else check.error or check.message or "failed"
    return CheckStatus(
        uptime1h=uptime(passed, total),
        latency1h=latency(percentile) if total else "",
        last_check=_time(check.checked),
        last_transitioned_time=_time(check.transitioned),
        message=shortened(check.message, _CHECK_TEXT),
        error_message=shortened(error, _CHECK_TEXT),
    )


def _first_of(texts: list[str]) -> str:
    first, *others = [text for text in texts if text] or [""]
    return f"{first}, ({len(others)} more)" if others else first


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
