"""What a process and its children have used, as /proc tells it."""

import os
from pathlib import Path


def cpu_seconds(pid):
    stats = _of_family(pid, "stat")
    ticks = sum(int(n) for stat in stats for n in stat.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def peak_mib(pid):
    statuses = _of_family(pid, "status")
    return sum(int(text.partition("VmHWM:")[2].split()[0]) for text in statuses) / 1024


def _of_family(pid, file):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [Path(f"/proc/{each}/{file}").read_text() for each in (pid, *children)]
