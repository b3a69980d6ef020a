"""Everything that does I/O: one controller a module, and the state that they share."""
