"""The resources of `canaries.flanksource.com/v1`, from which the CRDs are generated."""

from watchbill_canary.api.canary import *  # noqa: F403
