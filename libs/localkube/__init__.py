"""A real Kubernetes control plane, or a whole node, on this machine."""

from localkube.errors import LocalKubeError
from localkube.plane import ControlPlane, control_plane

__all__ = ["ControlPlane", "LocalKubeError", "control_plane"]
