"""Runs services as real processes against a real API server, for tests and benchmarks."""

from tests.harness.api import OUTAGES, Kube, KubeError, admin, manifest
from tests.harness.releases import Release, helm, install, install_crd, kubectl
from tests.harness.services import Service, cpu_seconds, serving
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
    "serving",
    "until",
]
