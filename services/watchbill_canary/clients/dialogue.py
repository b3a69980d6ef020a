"""A dialogue of texts to send and patterns to wait for."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from k8score import Model
from watchbill_canary.expressions.pool import Expression
from watchbill_canary.probe import Context, Failure, Progress

MAX_TURNS = 100


class Turn(Model):
    send: str = ""
    """A Go template, which is sent as it is: a line needs its own line ending."""
    expect: str = ""
    """A regular expression. It waits, after sending, until what comes has a match."""


class Partner(Protocol):
    def say(self, text: str) -> None: ...

    async def listen(self) -> list[str]:
        """Waits for lines or messages that it has not given yet."""

    def give_back(self, count: int) -> None:
        """The last `count` of those are for the next turn."""


def validate(turns: Sequence[Turn]) -> None:
    if len(turns) > MAX_TURNS or not all(turn.send or turn.expect for turn in turns):
        raise ValueError(f"a dialogue has at most {MAX_TURNS} turns, each with send or expect")
    if turns and not turns[-1].expect:
        raise ValueError("a dialogue must end with expect, or nothing shows that it was heard")


def patterns(turns: Sequence[Turn]) -> dict[str, Expression]:
    found = {f"dialogue[{n}].expect": it.expect for n, it in enumerate(turns) if it.expect}
    return {field: Expression("regex", source) for field, source in found.items()}


async def prepared(turns: Sequence[Turn], context: Context) -> list[Turn]:
    """Renders the texts and tries the patterns. Call it before the server's time starts."""
    for turn in turns:
        if turn.expect:
            await context.search(turn.expect, [])
    return [replace(turn, send=await _rendered(turn.send, context)) for turn in turns]


async def _rendered(text: str, context: Context) -> str:
    """Rendering trims a field, and here the line ending counts."""
    body = text.rstrip()
    return await context.render(body) + text[len(body) :]


async def hold(
    turns: Sequence[Turn], partner: Partner, context: Context, progress: Progress
) -> list[str]:
    """Gives what each `expect` has matched."""
    matched = []
    for turn in turns:
        if turn.send:
            partner.say(turn.send)
        if turn.expect:
            matched.append(await _expect(turn.expect, partner, context, progress))
    return matched


async def _expect(pattern: str, partner: Partner, context: Context, progress: Progress) -> str:
    progress.doing = f"waiting for {pattern!r}"
    while True:
        try:
            texts = await partner.listen()
        except Failure as failure:
            raise Failure(f"{failure} while we were {progress}") from None
        if True in (found := await context.search(pattern, texts)):
            partner.give_back(len(texts) - found.index(True) - 1)
            return texts[found.index(True)]
        progress.doing = f"waiting for {pattern!r} after {context.redactor.text(texts[-1])[:200]!r}"
