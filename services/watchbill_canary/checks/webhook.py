"""Waits to be called at `POST /webhook/NAME`."""

from watchbill_canary.probe import Context, Result
from watchbill_canary.probe.fields import Check, EnvVar


class Webhook(Check):
    token: EnvVar | None = None
    """What callers must give as ?token= or in the header Webhook-Token."""

    def validate(self) -> None:
        if not self.name:
            raise ValueError("a webhook needs a name")


async def probe(spec: Webhook, context: Context, result: Result) -> None:
    await context.value(spec.token, secret=True)  # so that a payload that echoes it is redacted
    result.data["results"] = context.request
