import asyncio
import inspect
import time

from tests.harness.api import KubeError


async def until(check, timeout=60, longest_pause=0.2):
    """Calls `check` until it returns something true, and returns that.

    A failed assertion, a missing key or a 404 counts as "not yet" until time runs out.
    """
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        try:
            result = check()
            result = await result if inspect.isawaitable(result) else result
            assert result, f"still {result!r} after {timeout} s"
            return result
        except (AssertionError, LookupError, KubeError) as error:
            if time.monotonic() > deadline or getattr(error, "status", 404) != 404:
                raise
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
