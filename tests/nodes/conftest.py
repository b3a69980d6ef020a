import pytest

from tests import harness
from tests.nodes.objects import Fleet, template


@pytest.fixture(scope="session")
def release(installed, plane, session_loop):
    release = installed("nodes")
    session_loop.run_until_complete(policies_in_force(plane))
    return release


async def policies_in_force(plane):
    async with harness.admin(plane) as kube:

        async def denied():
            reserved = template("trial", 1, labels={"node-role.kubernetes.io/spare": "true"})
            try:
                await kube.create(reserved, dryRun="All")
            except harness.KubeError as error:
                return "is reserved" in str(error)
            return False

        await harness.until(denied)


@pytest.fixture
async def fleet(release, kube):
    """Nodes have no namespace to keep tests apart, so each test's are removed after it."""
    fleet = Fleet(kube)
    yield fleet
    await fleet.clear()


@pytest.fixture
def start(release, fleet, serve):
    """For a module that does not use `service`: two at once would both allocate."""
    return lambda *flags, **options: serve(release, *flags, **options)


@pytest.fixture(scope="module")
def service(release, session_loop, tmp_path_factory):
    """One replica, shared by the tests of a module."""
    context = harness.serving(release, tmp_path_factory.mktemp("nodes") / "shared")
    running = session_loop.run_until_complete(context.__aenter__())
    yield running
    session_loop.run_until_complete(context.__aexit__(None, None, None))
    assert '"stacktrace"' not in running.log, running.log
