"""Runs services as real processes against a real API server, for tests and benchmarks."""

from tests.harness.api import OUTAGES, Kube, KubeError, admin, manifest
from tests.harness.releases import Release, helm, install, install_crd, kubectl
from tests.harness.services import Service, serving
from tests.harness.usage import cpu_seconds, peak_mib
from tests.harness.waiting import until

__all__ = [
    "OUTAGES",
    "Kube",
    "KubeError",
    "Release",
    "Service",
    "admin",
    "cpu_seconds",
    "helm",
    "install",
    "install_crd",
    "kubectl",
    "manifest",
    "peak_mib",
    "serving",
    "until",
]
