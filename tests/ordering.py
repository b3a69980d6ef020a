"""A pytest plugin that orders the files, so that parallel workers keep the cores busy.

Left to itself, xdist runs the files that compute first, and then every worker waits for servers.
"""

from collections import defaultdict

# A file with this few tests may be one long walk, which must not come last.
FEW_TESTS = 4
WAITING_FILES_IN_A_ROW = 4


def pytest_collection_modifyitems(items):
    files = defaultdict(list)
    for item in items:
        files[item.path].append(item)
    waiting = [tests for tests in files.values() if _may_wait(tests)]
    computing = [tests for tests in files.values() if not _may_wait(tests)]
    waiting.sort(key=len)
    computing.sort(key=len, reverse=True)

    items.clear()
    for position, tests in enumerate(waiting):
        if computing and position % WAITING_FILES_IN_A_ROW == 0:
            items += computing.pop(0)
        items += tests
    for tests in computing:  # the small ones let the workers end together
        items += tests


def _may_wait(tests):
    return len(tests) <= FEW_TESTS or any("plane" in test.fixturenames for test in tests)
