"""`watchbill canary`."""

from watchbill_canary.cli.serve import main as main
