"""The typed resources. The CRDs are generated from `KINDS`."""

from watchbill_storage.api.pie_probe import PieProbe

KINDS = (PieProbe,)
