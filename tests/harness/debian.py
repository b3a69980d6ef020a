"""Programs that only Debian packages, unpacked into the cache: no root, and no service starts."""

import shutil
import tempfile
from pathlib import Path

from localkube.processes import output_of
from localkube.programs import cache_folder


async def debian_program(package, name):
    """For self-contained programs, such as `debian_program("prometheus", "promtool")`."""
    program = cache_folder() / "debian" / name
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=program.parent) as folder:
            script = (
                'cd "$0" && mkdir -p lists/partial && set -- -o "Dir::State::lists=$PWD/lists"'
                ' -o "Dir::Cache=$PWD" -o APT::Sandbox::User=root && { apt-get "$@" update;'
                f' apt-get "$@" download {package}; }} && dpkg-deb --extract ./*.deb root'
            )
            await output_of([shutil.which("bash"), "-c", script, folder], timeout=600)
            next(Path(folder).glob(f"root/usr/*bin/{name}")).replace(program)
    return program
