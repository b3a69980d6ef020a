"""Runs the benchmarks one after another, each in a process and a cluster of its own."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.report import Figure, arguments, console, show

folder = Path(__file__).parent
modules = (
    it for it in folder.glob("[a-z]*.py") if it.read_text().rstrip().endswith("main(measure)")
)
packages = (it.parent for it in folder.glob("*/__main__.py"))
available = sorted(it.stem for it in (*modules, *packages))
parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", default=available, help=", ".join(available))
options = arguments(parser)
if unknown := [name for name in options.names if name not in available]:
    parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(available)}")
results = {}
for number, name in enumerate(options.names, 1):
    console.rule(f"{name} ({number} of {len(options.names)})")
    with tempfile.NamedTemporaryFile() as file:
        flags = [f"--scale={options.scale}", f"--rounds={options.rounds}", f"--json={file.name}"]
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *flags]) == 0:
            results[name] = json.load(file)
if options.json:
    options.json.write_text(json.dumps(results))
elif results:
    show([Figure(**figure) for figures in results.values() for figure in figures])
if failed := [name for name in options.names if name not in results]:
    sys.exit(f"these benchmarks failed, for the reasons above: {', '.join(failed)}")
