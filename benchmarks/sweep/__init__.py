"""Times every command, route and console view on a small input, and on one ten times as large.

`finding` asks the product what there is. `commands`, `routes` and `views` each have a table that
says how to run those, and tests/surface/test_sweep.py fails if one is missing from its table.
"""
