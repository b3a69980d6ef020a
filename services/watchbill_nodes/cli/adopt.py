"""`watchbill nodes adopt`."""

from k8score.adoption import adopt_command
from watchbill_nodes.api import KINDS
from watchbill_nodes.controllers.adopt import denying_policy

adopt = adopt_command("nodes", KINDS, denying_policy)
