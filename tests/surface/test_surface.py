"""What a release has made public stays, and what is new is written down."""

import subprocess

import pytest

from dev.surface import PARTS, ROOT, committed, current, list_of

RELEASE = ROOT / "tests/upgrade/release.txt"


def released(part):
    """The list as it stood in the release, so that editing the file cannot hide a break."""
    path = f"{RELEASE.read_text().split()[0]}:{list_of(part).relative_to(ROOT)}"
    shown = subprocess.run(["git", "show", path], cwd=ROOT, capture_output=True, text=True)
    return set(shown.stdout.splitlines())  # the first release had no lists yet


@pytest.mark.parametrize("part", PARTS)
def test_the_public_surface_only_grows(part):
    now, listed = current(part), committed(part)
    assert sorted((listed | released(part)) - now) == [], "these promises are broken"
    assert sorted(now - listed) == [], f"this becomes public: run `make generate ARGS={part}`"
