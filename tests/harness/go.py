"""Go programs that tests need. Each folder of tests/programs is a module that pins some."""

import hashlib
import re
import shutil
from pathlib import Path

from localkube.processes import output_of
from localkube.programs import cache_folder, fetch

PROGRAMS = Path(__file__).parents[1] / "programs"
# For a large program whose speed no test depends on.
UNOPTIMISED = "-gcflags=all=-N -l -dwarf=false"


async def go_program(module, package=".", *flags):
    """Builds a package of that module on first use, which can take many minutes."""
    folder = PROGRAMS / module
    pinned = b"".join(file.read_bytes() for file in sorted(folder.iterdir()))
    digest = hashlib.sha256(pinned + " ".join([package, *flags]).encode()).hexdigest()[:10]
    program = cache_folder() / "go" / digest / (Path(package).name or module)
    if not program.exists():
        go = shutil.which("go") or await fetch("go-nocgo=1.26") / "go"
        # A compiler that rarely collects its garbage and writes no debug data is far quicker.
        build = ["env", "-u", "GOMAXPROCS", "CGO_ENABLED=0", "GOGC=400", *_toolchain(folder)]
        build += [go, "build", "-C", folder, "-buildvcs=false"]
        build += ["-gcflags=all=-dwarf=false", "-ldflags=-s -w", *flags]
        await output_of([*build, "-o", program, package], timeout=3000)
    return program


def _toolchain(folder):
    """A Go that is set to GOTOOLCHAIN=local ignores the newer one that a module names."""
    named = re.findall(r"^toolchain (\S+)$", (folder / "go.mod").read_text(), re.MULTILINE)
    return [f"GOTOOLCHAIN={name}" for name in named]
