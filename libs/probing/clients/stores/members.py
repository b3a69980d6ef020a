"""Holds the policy over drivers that connect to whichever members a server announces."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from probing.clients import network
from probing.probe import Failure, Invalid, Policy

T = TypeVar("T")


@dataclass
class Guard:
    policy: Policy
    refusal: Invalid | None = None

    async def connect(self, host: str, port: int, to: Callable[[str], Awaitable[T]]) -> T:
        """Tries `to` with each address of the host. Raises OSError, which every driver expects."""
        try:
            *others, last = await network.addresses(host, self.policy, port=port)
        except Invalid as refusal:
            self.refusal = refusal
            raise OSError(str(refusal)) from None
        except Failure as failure:
            raise OSError(str(failure)) from None
        for address in others:
            try:
                return await to(address)
            except OSError:
                continue
        return await to(last)


GUARD = ContextVar[Guard | None]("guard", default=None)
"""That of the running check. The tasks that a driver starts inherit it."""


@contextmanager
def guarded(policy: Policy) -> Iterator[Guard]:
    """A driver takes a refused member for one that is down, so this raises the refusal itself."""
    token = GUARD.set(guard := Guard(policy))
    try:
        yield guard
    except Failure:
        if not guard.refusal:
            raise
    finally:
        GUARD.reset(token)
    if guard.refusal:
        raise guard.refusal
