"""Reading all namespaces at once must give what reading each one does."""

from k8score.client import connect
from k8score.credentials import find_credentials
from tests.lease.objects import pool
from watchbill_lease_cli.status import report


async def test_a_report_of_all_counts_what_a_neighbour_holds(lab, other_lab, plane, service):
    await lab.stock(pool("p", [1], vcpus=24))
    await other_lab.stock(pool("p", [2], vcpus=24))
    await other_lab.grant("first")
    await lab.queue("second", saying="short of free vCPUs")
    async with connect(find_credentials(str(plane.kubeconfig))) as client:
        whole = await report(client, "")
        ours, theirs = [await report(client, it.kube.namespace) for it in (lab, other_lab)]
    assert ours["pools"][0]["vcpusFreePercent"] == 0
    for part in (ours, theirs):
        namespace = part["pools"][0]["namespace"]
        for title, rows in part.items():
            assert [it for it in whole[title] if it["namespace"] == namespace] == rows
