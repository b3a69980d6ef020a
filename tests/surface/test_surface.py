"""What a release has made public stays, and what is new is written down."""

import re
import subprocess

import pytest

from dev.surface import PARTS, ROOT, committed, current, list_of

RELEASE = ROOT / "tests/upgrade/release.txt"


def released(part):
    """The list as it stood in the release, so that editing the file cannot hide a break."""
    path = f"{RELEASE.read_text().split()[0]}:{list_of(part).relative_to(ROOT)}"
    shown = subprocess.run(["git", "show", path], cwd=ROOT, capture_output=True, text=True)
    return set(shown.stdout.splitlines())  # the first release had no lists yet


def with_no_needs(line):
    """A command may stop requiring its flags."""
    return re.sub(r"^(command .* needs) \(--.*\)$", r"\1 ()", line)


@pytest.mark.parametrize("part", PARTS)
def test_the_public_surface_only_grows(part):
    now, listed = current(part), committed(part)
    broken = [it for it in (listed | released(part)) - now if with_no_needs(it) not in now]
    assert sorted(broken) == [], "these promises are broken"
    assert sorted(now - listed) == [], f"this becomes public: run `make generate ARGS={part}`"
