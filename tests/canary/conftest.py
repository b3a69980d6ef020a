"""Tests of checks share one loop, and so one worker for expressions."""

import pytest
import pytest_asyncio

from probing.clients import passwords
from probing.expressions.pool import Evaluator
from tests.canary import sites
from tests.canary.bench import Bench


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch):
    """The replicas of one test share a history, and the developer's own is left alone."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("DB_URL", raising=False)


@pytest.fixture
def db(tmp_path):
    """For `--db`. tests/e2e/test_canary_postgres.py runs the same tests with a URL here."""
    return str(tmp_path / "history.db")


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def evaluator():
    async with Evaluator() as evaluator:
        yield evaluator


@pytest.fixture
def check(evaluator):
    return Bench(evaluator)


@pytest.fixture
def remote(monkeypatch):
    """Servers on loopback get no password that one on another machine would not get."""
    monkeypatch.setattr(passwords, "is_remote", lambda _: True)


@pytest_asyncio.fixture(loop_scope="session")
async def site():
    async with sites.serving() as site:
        yield site


@pytest.fixture
async def target():
    """A site on the test's own loop."""
    async with sites.serving() as site:
        yield site


@pytest.fixture(scope="session")
def release(installed):
    return installed("canary")


@pytest.fixture
def start(release, serve, kube):
    """A replica of the test's own, for its namespace. Its API shares the port of its metrics."""
    return lambda *flags, **options: serve(
        release, f"--namespace={kube.namespace}", *flags, prelude=SHARED_PORT, **options
    )


@pytest.fixture(scope="module")
def service(release, module_serve):
    """One replica with the default policy, for the Canaries that `objects.canary` makes."""
    flags = "--include-labels=test=shared", "--metric-labels-allowlist=team"
    return module_serve(release, *flags, prelude=SHARED_PORT)


SHARED_PORT = """
[address] = [flag.partition("=")[2] for flag in sys.argv if flag.startswith("--metrics-bind")]
sys.argv.append("--api-bind-address=" + address)
"""
