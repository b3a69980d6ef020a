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
async def fleet(release, kube, request):
    """Nodes have no namespace to keep tests apart, so each test's are removed after it."""
    fleet = Fleet(kube, served="service" in request.fixturenames)
    yield fleet
    await fleet.clear()


@pytest.fixture
def start(release, fleet, serve):
    """For a module that does not use `service`: two at once would both allocate."""
    return lambda *flags, **options: serve(release, *flags, **options)


@pytest.fixture(scope="module")
def service(release, module_serve):
    """One replica, shared by the tests of a module."""
    return module_serve(release)
