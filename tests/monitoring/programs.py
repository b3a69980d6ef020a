"""The real programs of a stack, built from their Go modules."""

from tests.harness.go import UNOPTIMISED, go_program

# Version 3 can be built without the cloud SDKs, which takes a fraction of the time.
_TAGS = {2: (), 3: ("-tags=remove_all_sd,enable_kubernetes_sd",)}


async def prometheus(major, command="prometheus"):
    package = f"github.com/prometheus/prometheus/cmd/{command}"
    return await go_program(f"prometheus{major}", package, UNOPTIMISED, *_TAGS[major])


async def kube_state_metrics():
    return await go_program("kube-state-metrics", "k8s.io/kube-state-metrics/v2", UNOPTIMISED)
