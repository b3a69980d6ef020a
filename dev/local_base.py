"""A base image like python:3.13-slim, made without a registry from Debian and conda-forge."""

import asyncio
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from dev.debian import install_missing
from dev.engines import buildah
from localkube import LocalKubeError
from localkube.programs import fetch

# Named after this file, so that a changed recipe makes a new image.
NAME = f"localhost/watchbill-base:{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:10]}"

_DOCKERFILE = """\
FROM scratch
ADD debian.tar /
ADD python.tar /opt/python/
ENV PATH=/opt/python/bin:/usr/sbin:/usr/bin LANG=C.UTF-8 \\
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
"""


def local_base() -> str:
    """Make the image in buildah's storage unless it is there, and return its name."""
    if os.geteuid() != 0:
        raise LocalKubeError("the local base needs root: use sudo, or another --base")
    engine = buildah()
    if engine.succeeds("inspect", "--type=image", NAME):
        return NAME
    install_missing({"mmdebstrap": "mmdebstrap"})
    python = asyncio.run(fetch("python=3.13", "pip")).parent
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Dockerfile").write_text(_DOCKERFILE)
        debian = [
            *("unshare", "--mount", "mmdebstrap", "--variant=apt"),
            "--include=ca-certificates,netbase",
            *(f"--aptopt={setting}" for setting in _apt_settings()),
            *(f"--dpkgopt=path-exclude=/usr/share/{d}/*" for d in ("doc", "locale", "man")),
            *("bookworm", "debian.tar"),
        ]
        unneeded = ("--exclude=./include", "--exclude=*.a", "--exclude=./share/man")
        pack = ["tar", "-cf", "python.tar", *unneeded, f"--directory={python}", "."]
        for argv in (debian, pack):
            if subprocess.call(argv, cwd=folder, stdin=subprocess.DEVNULL):
                raise LocalKubeError("cannot make the base image; the cause is above")
        engine.run("build", "--isolation=chroot", "--tag", NAME, folder)
    return NAME


def _apt_settings() -> list[str]:
    """How strictly this machine checks its mirror's dates, which a snapshot mirror needs eased."""
    dump = ["apt-config", "dump", "Acquire::Check-Date", "Acquire::Check-Valid-Until"]
    return subprocess.check_output(dump, text=True).splitlines()
