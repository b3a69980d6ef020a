"""The keys, certificate and admin token of a control plane, made once per directory."""

import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from localkube.processes import output_of

SERVICE_CIDR = "10.96.0.0/16"
NODE_IP = "10.95.0.1"

_OPENSSL_CONFIG = f"""\
[req]
prompt = no
distinguished_name = subject
x509_extensions = extensions
[subject]
CN = localkube
[extensions]
basicConstraints = critical, CA:TRUE
keyUsage = critical, digitalSignature, keyCertSign
extendedKeyUsage = serverAuth
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
subjectAltName = IP:127.0.0.1, IP:{NODE_IP}, IP:10.96.0.1, DNS:localhost, \
DNS:kubernetes, DNS:kubernetes.default, DNS:kubernetes.default.svc, \
DNS:kubernetes.default.svc.cluster.local
"""


@dataclass(frozen=True)
class Credentials:
    certificate: Path  # self-signed, so it is its own authority
    key: Path
    service_account_key: Path
    token_file: Path

    @property
    def token(self) -> str:
        return self.token_file.read_text().partition(",")[0]


async def credentials_in(folder: Path, openssl: Path) -> Credentials:
    """Load the credentials in `folder`, making them first if they are not all there."""
    made = Credentials(
        folder / "server.crt", folder / "server.key", folder / "accounts.key", folder / "tokens.csv"
    )
    if all(file.exists() for file in vars(made).values()):
        return made
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)  # noqa: ASYNC240
    for key in (made.key, made.service_account_key):
        await output_of(
            [openssl, "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key]
        )
    config = folder / "openssl.cnf"
    config.write_text(_OPENSSL_CONFIG)
    sign = ["req", "-x509", "-days", "3650", "-config", str(config), "-key", str(made.key)]
    await output_of([openssl, *sign, "-out", made.certificate])
    write_private(made.token_file, f"{secrets.token_hex(24)},admin,admin,system:masters\n")
    return made


def write_private(path: Path, text: str) -> None:
    """Replace `path` in one step with a file that only its owner can read."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    with open(draft, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
    draft.replace(path)
