"""Docker and buildah, behind the few steps that we need of either."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dev.debian import install_missing
from localkube import LocalKubeError

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Engine:
    name: str

    def run(self, *arguments: str | Path) -> None:
        if subprocess.call(self._argv(*arguments), stdin=subprocess.DEVNULL):
            raise LocalKubeError(f"`{self.name} {arguments[0]}` failed; its output is above")

    def succeeds(self, *arguments: str) -> bool:
        return subprocess.run(self._argv(*arguments), capture_output=True).returncode == 0

    def build(self, image: str, dockerfile: Path, *more_flags: str, **arguments: str) -> None:
        flags = [f"--build-arg={name}={value}" for name, value in arguments.items() if value]
        flags += more_flags
        if bundle := os.environ.get("PIP_CERT") or os.environ.get("SSL_CERT_FILE"):
            flags.append(f"--secret=id=ca,src={bundle}")
        if self.name == "buildah":
            # A chroot needs no container runtime, cgroups or network of its own.
            flags += ["--layers", "--isolation=chroot"]
        self.run("build", *flags, "--file", dockerfile, "--tag", image, dockerfile.parent)

    def _argv(self, *arguments: str | Path) -> list[str | Path]:
        # As root, buildah would leave its storage mounted on the machine.
        private = self.name == "buildah" and os.geteuid() == 0
        return [*(["unshare", "--mount"] if private else []), self.name, *arguments]


def buildah() -> Engine:
    install_missing({"buildah": "buildah"})
    return Engine("buildah")


def docker_or_buildah() -> Engine:
    docker = Engine("docker")
    return docker if shutil.which("docker") and docker.succeeds("info") else buildah()
