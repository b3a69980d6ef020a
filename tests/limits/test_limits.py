"""Each stated limit: a large input below it works, and one over it is refused by name.

`pytest -rP tests/limits/test_limits.py` shows what each cost.
"""

import pytest

from tests.limits.capped import capped

KIB, MIB = 2**10, 2**20
PEAK_MIB = 400

# The trial, a size that works, the words of the refusal, and sizes that get it.
LIMITS = [
    ("file_bytes", 16 * MIB, "16 MiB", 16 * MIB + 1),
    ("file_levels", 100, "100 deep", 101),
    ("file_values", 100_000, "million values", 1_000_001),
    ("file_aliases", 15 * MIB, "16 MiB", 17 * MIB, 10_000 * MIB),
    ("watch_event", 64 * MIB, "64 MiB", 65 * MIB),
    ("http_reply", 10 * MIB, "10 MiB", 10 * MIB + 1),
    ("prometheus_reply", 10 * MIB, "10 MiB", 10 * MIB + 1),
    ("alertmanager_reply", 10 * MIB, "10 MiB", 10 * MIB + 1),
    ("search_reply", 10 * MIB, "10 MiB", 10 * MIB + 1),
    ("crawled_pages", 1000, "5000 pages", 5001),
    ("ldap_reply", MIB - 100, "1 MiB", MIB),
    ("script_output", MIB, "1 MiB", MIB + 1),
    ("restic_output", MIB, "1 MiB", MIB + 1),
    ("icmp_packets", 100, "at most 100", 101),
    ("folder_files", 10_000, "50,000 files", 50_001),
    ("kubernetes_objects", 10_000, "10,000 objects", 10_001),
    ("aws_items", 10_000, "10,000 items", 10_001),
    ("junit_reports", 6 * MIB, "6 MiB", 6 * MIB + 1),
    ("sql_rows", 10_000, "10,000 rows", 10_001),
    ("sql_bytes", 10 * MIB, "10 MiB", 10 * MIB + 2048),
    ("connection_string", 100, "100 settings", 101, 100_000),
    ("cel_rounds", 9_999, "10,000 loop rounds", 10_001),
    ("expression_result", 8 * MIB, "8 MiB", 8 * MIB + 1),
    ("expression_memory", 200 * MIB, "memory", 513 * MIB),
    ("generated_checks", 5000, "5000 checks", 5001),
    ("child_canaries", 100, "100 Canaries", 101),
    ("series", 1000, "1,000 series", 1001),
    ("series_in_all", 100_000, "100,000 in all", 100_001),
    ("tree_levels", 16, "16 levels", 17),
    ("tree_components", 10_000, "10,000 components", 10_001),
    ("tree_attached", 10_000, "attach more than 10,000", 10_100, 900_000),
    ("tree_inline_checks", 1000, "1,000 inline checks", 1001),
    ("tree_bytes", 15 * MIB, "16 MiB", 16 * MIB, 1000 * MIB),
    ("custom_rules", 400 * KIB, "400 KiB", 400 * KIB + 1),
    ("custom_rules_by_aliases", 1900, "2 MiB", 2100),
    ("custom_jobs", 100 * KIB, "400 KiB", 400 * KIB + 1),
    ("lease_search", 14, "20000 steps", 24),
    ("promql_length", 10_000, "10,000 characters", 10_001),
    ("promql_operators", 500, "500 operators", 501, 4_999),
]
CASES = [
    (name, size, "" if size == works else words)
    for name, works, words, *refused in LIMITS
    for size in (works, *refused)
]


@pytest.mark.parametrize(("name", "size", "words"), CASES)
def test_limit(name, size, words, tmp_path):
    complaint, peak, seconds = capped(name, size, tmp_path)
    print(f"{name} {size}: {seconds:.1f} s of CPU, {peak:.0f} MiB")
    assert bool(complaint) == bool(words), complaint
    assert words in complaint
    assert peak < PEAK_MIB
