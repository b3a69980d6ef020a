"""The docs say what the code does."""

import re
import subprocess
import sys

import pytest

from dev.reference import generated, page_of
from dev.surface import PARTS, ROOT


@pytest.mark.parametrize("part", PARTS)
def test_the_reference_is_current(part):
    assert page_of(part).read_text() == generated(part), f"run `make generate ARGS={part}`"


@pytest.mark.parametrize("guide", ["k8score.md", "k8score-in-practice.md"])
def test_the_guides_quote_code_that_runs(guide):
    files = filter(lambda it: it.is_file(), (ROOT / "docs/examples").rglob("*"))
    examples = "".join(it.read_text() for it in files if "cache" not in str(it.relative_to(ROOT)))
    page = (ROOT / "docs" / guide).read_text()
    quoted = re.findall(r"```(?:python|yaml|dockerfile|ini)\n(.*?)```", page, re.S)
    assert quoted
    code = "".join(examples.split())  # a quoted part may be indented and wrapped differently
    assert [block for block in quoted if "".join(block.split()) not in code] == []


def test_the_second_guides_own_tests_pass(tmp_path):
    argv = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    done = subprocess.run(argv, cwd=ROOT / "docs/examples/website", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
