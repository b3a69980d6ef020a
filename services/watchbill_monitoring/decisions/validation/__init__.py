"""Checks users' rules and jobs as Prometheus 2 would, since one typo there is a crash loop."""
