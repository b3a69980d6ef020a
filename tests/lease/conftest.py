import pytest

from tests import harness
from tests.lease.objects import Lab


@pytest.fixture(scope="session")
def release(installed):
    return installed("lease")


@pytest.fixture
def lab(release, kube):
    """A namespace in which nothing runs until the test calls `start`."""
    return Lab(kube)


@pytest.fixture
def start(release, serve, kube):
    return lambda *flags, **options: serve(
        release, f"--namespace={kube.namespace}", *flags, **options
    )


@pytest.fixture(scope="module")
def service(release, session_loop, tmp_path_factory):
    """One replica for all namespaces, shared by the tests of a module."""
    folder = tmp_path_factory.mktemp("lease") / "shared"
    context = harness.serving(release, folder, "--unschedulable-grace=2s")
    running = session_loop.run_until_complete(context.__aenter__())
    yield running
    session_loop.run_until_complete(context.__aexit__(None, None, None))
    assert '"stacktrace"' not in running.log, running.log
