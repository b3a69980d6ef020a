import pytest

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
def service(release, module_serve):
    """One replica for all namespaces, shared by the tests of a module."""
    return module_serve(release, "--unschedulable-grace=4s", "--job-window=1s")
