"""`watchbill storage adopt`."""

from k8score.adoption import adopt_command
from watchbill_storage.api import KINDS

adopt = adopt_command("storage", KINDS)
