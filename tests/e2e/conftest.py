"""One cluster for all the end-to-end tests: a new real node, unless E2E_KUBECONFIG names another.

KUBECONFIG itself is ignored, since many people keep it pointed at a cluster that matters.
"""

import asyncio
import contextlib
import os
from pathlib import Path

import pytest

from dev.debian import install_missing
from localkube import LocalKubeError
from localkube.node import DEBIAN_PACKAGES, real_node
from tests.e2e.cluster import Cluster

GIVEN = os.environ.get("E2E_KUBECONFIG")


def pytest_configure(config):
    config.addinivalue_line("markers", "own_node: needs localkube's node, not just any cluster")


def pytest_collection_modifyitems(config, items):
    ours = [item for item in items if item.path.is_relative_to(Path(__file__).parent)]
    for item in ours:
        # Whichever test is first pays for the downloads and the base image.
        item.add_marker(pytest.mark.timeout(1200))
    if GIVEN:
        left_out = [item for item in ours if item.get_closest_marker("own_node")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    scratch, stack = tmp_path_factory.mktemp("node"), contextlib.AsyncExitStack()
    # The node needs no attention while it runs, so its loop may stand still meanwhile.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        try:
            if GIVEN:
                yield Cluster(Path(GIVEN).expanduser().absolute(), scratch)
            else:
                install_missing(DEBIAN_PACKAGES)
                node = runner.run(stack.enter_async_context(real_node(scratch)))
                yield Cluster(node.kubeconfig, scratch, node)
        except LocalKubeError as error:
            pytest.exit(str(error), returncode=1)
        finally:
            runner.run(stack.aclose())
