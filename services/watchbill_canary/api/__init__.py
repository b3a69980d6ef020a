"""The resources of `canaries.flanksource.com/v1`, from which the CRDs are generated."""

from watchbill_canary.api.canary import Canary, CanarySpec, CanaryStatus
from watchbill_canary.api.topology import Component, Topology

__all__ = ["KINDS", "Canary", "CanarySpec", "CanaryStatus", "Topology"]

KINDS = (Canary, Topology, Component)
