"""Finds the API server and who we are there."""

import os
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from k8score.errors import Error

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_REREAD_SECONDS = 60


@dataclass(frozen=True)
class Access:
    """All that a request needs. It is good until `expires` on the monotonic clock."""

    server: str
    tls: ssl.SSLContext
    authorization: str = ""
    namespace: str = "default"
    server_name: str | None = None
    proxy: str | None = None
    expires: float = float("inf")


Credentials = Callable[[], Awaitable[Access]]
"""Gives fresh access. The client calls it at the start, on expiry and after a 401."""


def find_credentials(kubeconfig: str | None = None, context: str | None = None) -> Credentials:
    """Looks at `kubeconfig`, then KUBECONFIG, then the Pod's ServiceAccount, then ~/.kube."""
    paths = kubeconfig or os.environ.get("KUBECONFIG")
    if not paths and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _in_cluster
    return partial(_from_files, paths or str(Path.home() / ".kube/config"), context)


def credentials_from(kubeconfig: Mapping[str, Any]) -> Credentials:
    """Credentials from a kubeconfig that someone else supplied, for instance in a Secret.

    Raises Error if it would run a program or read one of our files.
    """
    unsafe = {
        "users": ("exec", "auth-provider", "tokenFile", "client-certificate", "client-key"),
        "clusters": ("certificate-authority",),
    }
    try:
        for section, fields in unsafe.items():
            for entry in kubeconfig.get(section) or ():
                for field in fields:
                    if field in (entry.get(section[:-1]) or {}):
                        raise Error(f"the kubeconfig uses {field}; only inline data is accepted")
    except (AttributeError, TypeError):
        raise Error("the kubeconfig's users and clusters must be lists of mappings") from None
    return partial(_load, kubeconfig, None, "the kubeconfig")


def pod_namespace() -> str | None:
    """The namespace of the Pod that we run in, or None outside a Pod."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return None


async def _in_cluster() -> Access:
    # kubernetes-asyncio could do this too, but importing it costs 40 MiB.
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    try:
        return Access(
            server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            tls=ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt"),
            authorization="Bearer " + (SERVICE_ACCOUNT / "token").read_text().strip(),
            namespace=pod_namespace() or "default",
            expires=time.monotonic() + _REREAD_SECONDS,
        )
    except OSError as error:
        raise Error(f"cannot read the Pod's ServiceAccount: {error}") from error


async def _from_files(paths: str, context: str | None) -> Access:
    from kubernetes_asyncio.config.kube_config import KubeConfigMerger

    files = _with_content(paths)
    try:
        merger: Any = KubeConfigMerger(os.pathsep.join(files))
    except OSError as error:
        raise Error(f"cannot read the kubeconfig {error.filename}: {error.strerror}") from None
    except Exception as error:  # the parser's text may quote a line with a token in it
        mark = getattr(error, "problem_mark", None)
        cause = f"bad YAML at line {mark.line + 1}" if mark else type(error).__name__
        raise Error(f"{paths} is not a valid kubeconfig ({cause})") from None
    # As in kubectl, the first file that names a current context wins.
    named = (file.get("current-context") for file in merger.config_files.values())
    return await _load(merger.config, context or next(filter(None, named), None), paths)


def _with_content(paths: str) -> list[str]:
    """As in kubectl, files that are missing or empty are passed over."""
    named = map(os.path.expanduser, paths.split(os.pathsep))
    if not (found := [Path(path) for path in filter(os.path.exists, named)]):
        raise Error(f"there is no kubeconfig at {paths}; pass --kubeconfig or set KUBECONFIG")
    # A pipe has no size, and is read all the same.
    if filled := [str(path) for path in found if not path.is_file() or path.stat().st_size]:
        return filled
    raise Error(f"the kubeconfig {paths} is empty")


async def _load(config: Any, context: str | None, origin: str) -> Access:
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config.kube_config import KubeConfigLoader

    loaded: Any = Configuration()
    try:
        loader: Any = KubeConfigLoader(config, active_context=context, config_base_path=None)
        await loader.load_and_set(loaded)
        tls = ssl.create_default_context(cafile=loaded.ssl_ca_cert)
        # Python 3.13 would refuse the CAs of older clusters, which kubectl accepts.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if loaded.cert_file:
            tls.load_cert_chain(loaded.cert_file, loaded.key_file)
    except Exception as error:  # the loader raises whatever a malformed file leads to
        raise Error(f"cannot use {origin}: {error}") from error
    if not loaded.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    lifetime = float("inf")
    if expiry := getattr(loader, "exec_plugin_expiry", None):
        lifetime = max((expiry - datetime.now(UTC)).total_seconds() - 10, 1)
    elif loader._user and "tokenFile" in loader._user:
        lifetime = _REREAD_SECONDS
    return Access(
        server=loaded.host.rstrip("/"),
        tls=tls,
        authorization=loaded.api_key.get("BearerToken", "").strip(),
        namespace=loader.current_context["context"].get("namespace") or "default",
        server_name=loaded.tls_server_name,
        proxy=loaded.proxy,
        expires=time.monotonic() + lifetime,
    )
