"""The public surface, listed from the code with one promise on each line.

A compatible change only adds lines. A line that is gone or reads differently is a break.
"""

import subprocess
import sys
from pathlib import Path

from watchbill.catalog import SERVICES

ROOT = Path(__file__).parents[2]
PARTS = ("k8score", "watchbill", *SERVICES)


def list_of(part: str) -> Path:
    return ROOT / "tests/surface" / f"{part}.txt"


def committed(part: str) -> set[str]:
    return set(list_of(part).read_text().splitlines())


def current(part: str) -> set[str]:
    """Listed in a process of its own, because setting a service up registers its metrics."""
    command = [sys.executable, "-m", "dev.surface", "--print", part]
    return set(subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
