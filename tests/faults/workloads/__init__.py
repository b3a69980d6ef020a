"""For each service: its churn, the invariants checked at every event, and what settled means.

Names come from small sets, so objects are often deleted and made again under the same name.
"""

from tests.faults.workloads.boskos import Boskos
from tests.faults.workloads.canary import Canary
from tests.faults.workloads.cleaning import Cleaning
from tests.faults.workloads.lease import Lease
from tests.faults.workloads.locations import Locations
from tests.faults.workloads.monitoring import Monitoring
from tests.faults.workloads.nodes import Nodes
from tests.faults.workloads.repair import Repair
from tests.faults.workloads.shards import Shards
from tests.faults.workloads.storage import Storage

_TOGETHER = Lease, Nodes, Storage, Canary, Monitoring
_ALONE = Repair, Cleaning, Boskos, Shards, Locations
WORKLOADS = {it.__name__.lower(): it for it in _TOGETHER + _ALONE}
