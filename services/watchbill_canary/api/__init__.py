"""The resources, from which the CRDs are generated."""

from watchbill_canary.api.alerts import Maintenance, Notifier, StatusPage
from watchbill_canary.api.canary import Canary, CanarySpec, CanaryStatus
from watchbill_canary.api.topology import Component, Topology

__all__ = ["KINDS", "OWN_KINDS", "Canary", "CanarySpec", "CanaryStatus", "Topology"]

OWN_KINDS = (Notifier, Maintenance, StatusPage)
"""Those that the original does not have."""
KINDS = (Canary, Topology, Component, *OWN_KINDS)
