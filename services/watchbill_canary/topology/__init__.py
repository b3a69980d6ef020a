"""Trees of components: built on a schedule, and linked and rolled up when they are read."""
