"""Users' expressions in four languages, evaluated in worker processes with limits.

`pool` runs in the service, and so does the CEL that `bounds` admits. Each engine loads on its
first use.
"""
