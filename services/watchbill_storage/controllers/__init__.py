"""All that does I/O: reconcile functions, servers and metrics."""
