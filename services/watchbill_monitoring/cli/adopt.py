"""`watchbill monitoring adopt`."""

from k8score.adoption import adopt_command
from watchbill_monitoring.api import KINDS

adopt = adopt_command("monitoring", KINDS)
