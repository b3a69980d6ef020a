"""Java programs that tests need. A folder of tests/programs pins each in a pom.xml."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from dev.debian import install_missing
from localkube.processes import output_of
from localkube.programs import cache_folder
from tests.harness.go import PROGRAMS

COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


async def jars_of(program):
    """A folder with the program and its libraries, which Maven fetches on first use."""
    install_missing({"mvn": "maven"})
    pom = PROGRAMS / program / "pom.xml"
    jars = cache_folder() / "java" / hashlib.sha256(pom.read_bytes()).hexdigest()[:10]
    if not jars.exists():
        jars.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=jars.parent) as folder:
            argv = [shutil.which("mvn"), "-B", "-q", "-f", shutil.copy(pom, folder), COPY]
            await output_of([*argv, f"-DoutputDirectory={folder}/jars"], timeout=1200)
            Path(folder, "jars").replace(jars)
    return jars
