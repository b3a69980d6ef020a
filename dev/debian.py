"""Installing the Debian packages that this machine lacks."""

import os
import shutil
import subprocess
from collections.abc import Mapping

from localkube import LocalKubeError


def install_missing(packages: Mapping[str, str]) -> None:
    """Install the package of each program that is not there. `packages` maps one to the other."""
    missing = [package for program, package in packages.items() if not shutil.which(program)]
    if not missing:
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise LocalKubeError(f"install these packages, or run this as root: {' '.join(missing)}")
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"]
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    subprocess.call([*apt, "update"], env=env)  # one broken source need not stop the install
    if subprocess.call([*apt, "install", "-y", "--no-install-recommends", *missing], env=env):
        raise LocalKubeError(f"apt-get could not install {' '.join(missing)}")
