"""Imports every command, for the process from which they are forked."""

import gc

from benchmarks.sweep import finding, forks  # noqa: F401

finding.commands()
gc.freeze()  # else a collection in each fork would copy all of that
