"""Checks users' rules and jobs as Prometheus would, since one typo there is a crash loop."""
