"""One control plane for each test process. Tests keep apart by namespace."""

import asyncio
import os
from contextlib import AsyncExitStack
from functools import cache
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from localkube import control_plane
from localkube.proxy import fault_proxy
from tests import harness

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis would mix in the literals of whichever modules the tests before have imported.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def session_loop():
    """For what outlives a test. It runs only while fixtures are set up and torn down."""
    loop = asyncio.new_event_loop()
    yield loop
    loop.close()


@pytest.fixture(scope="session")
def lasting(session_loop):
    """Enters an async context manager for the rest of the run."""
    stack = AsyncExitStack()
    yield lambda context: session_loop.run_until_complete(stack.enter_async_context(context))
    session_loop.run_until_complete(stack.aclose())


@pytest.fixture(scope="session")
def plane(lasting, tmp_path_factory):
    """Shared. Tests that change its CRDs use `own_plane`, and one that restarts it starts one."""
    os.environ.pop("KUBECONFIG", None)  # nothing may reach the developer's own cluster
    return lasting(control_plane(tmp_path_factory.mktemp("plane")))


@pytest.fixture(scope="module")
def own_plane(session_loop, tmp_path_factory):
    """A module returns it from a `plane` of its own, and `kube` and `proxy` then follow."""
    context = control_plane(tmp_path_factory.mktemp("plane"))
    yield session_loop.run_until_complete(context.__aenter__())
    session_loop.run_until_complete(context.__aexit__(None, None, None))


@pytest.fixture(scope="session")
def installed(plane, session_loop):
    """`installed("lease")` is that chart's release. Call it from a fixture that is not async."""
    return cache(lambda service: session_loop.run_until_complete(harness.install(plane, service)))


@pytest.fixture
async def kube(plane):
    """An administrator's client, in a namespace of this test's own."""
    async with harness.admin(plane) as client:
        yield await client.new_namespace()


@pytest.fixture
async def proxy(plane):
    async with fault_proxy(plane) as running:
        yield running


@pytest.fixture
async def serve(tmp_path):
    """`await serve(release, *flags)` starts a replica, which ends with the test."""
    started, numbers = [], count(1)
    async with AsyncExitStack() as stack:

        async def start(release, *flags, **options):
            folder = tmp_path / f"{release.service}-{next(numbers)}"
            started.append(folder)
            return await stack.enter_async_context(
                harness.serving(release, folder, *flags, **options)
            )

        yield start
    _expect_no_surprises(started)


@pytest.fixture(scope="module")
def module_serve(session_loop, tmp_path_factory):
    """Like `serve`, for fixtures that are not async. The replica ends with the module."""
    started, stack = [], AsyncExitStack()

    def start(release, *flags, **options):
        started.append(tmp_path_factory.mktemp(release.service) / "shared")
        context = harness.serving(release, started[-1], *flags, **options)
        return session_loop.run_until_complete(stack.enter_async_context(context))

    yield start
    session_loop.run_until_complete(stack.aclose())
    _expect_no_surprises(started)


def _expect_no_surprises(folders):
    logs = "\n".join((folder / "log").read_text() for folder in folders)
    print(logs)
    assert '"stacktrace"' not in logs, "a service met an exception that it did not expect"
