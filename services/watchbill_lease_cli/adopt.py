"""`watchbill lease adopt`."""

from k8score.adoption import adopt_command
from watchbill_lease.api import KINDS
from watchbill_lease.controllers.adopt import original_running

adopt = adopt_command("lease", KINDS, original_running)
