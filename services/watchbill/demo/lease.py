from k8score import Error, Key
from watchbill.demo import Demo
from watchbill_lease.api import FULFILLED, Lease

TRY = ("kubectl get leases.vspherecapacitymanager.splat.io,pools",)


def flags(demo: Demo) -> list[str]:
    return []


async def show(demo: Demo) -> str:
    await demo.apply_file("lease.yaml")
    lease = await demo.until(Lease, Key("default", "e2e-job"), lambda it: it.phase == FULFILLED)
    owners = {owner.kind: owner.name for owner in lease.metadata.owner_references}
    if owners.keys() != {"Pool", "Network"}:
        raise Error(f"Lease e2e-job is {FULFILLED}, but its owners are {owners}")
    return f"Lease e2e-job is {FULFILLED}: pool {owners['Pool']}, network {owners['Network']}"
