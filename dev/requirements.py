"""Install one layer of an image's dependencies: `runtime`, `build`, or `extra SERVICE`.

The Dockerfile runs this beside pyproject.toml and constraints.txt, before the source is there,
so that a change to the source installs nothing again.
"""

import subprocess
import sys
import tomllib
from pathlib import Path


def main(layer: str, service: str = "") -> int:
    here = Path(__file__).parent
    pyproject = tomllib.loads((here / "pyproject.toml").read_text())
    extras = pyproject["project"]["optional-dependencies"]
    if layer == "runtime":
        # py-rattler is large, and serves only `watchbill up`.
        wanted = [d for d in pyproject["project"]["dependencies"] if not d.startswith("py-rattler")]
    elif layer == "build":
        wanted = pyproject["build-system"]["requires"]
    elif service in (services := [name for name in extras if name not in ("all", "testing")]):
        wanted = extras[service]
    else:
        sys.exit(f"--build-arg SERVICE must be one of {', '.join(services)}, not {service!r}")
    pip = [sys.executable, "-m", "pip", "install", "--constraint", str(here / "constraints.txt")]
    if (authorities := Path("/run/secrets/ca")).exists():
        pip.append(f"--cert={authorities}")
    return subprocess.call([*pip, *wanted]) if wanted else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
