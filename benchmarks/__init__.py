"""Measurements against a real API server. `make bench` runs them all."""
