"""Keeps a Prometheus stack for each managed cluster."""
