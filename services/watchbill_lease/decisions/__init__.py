"""Pure functions and in-memory state. Start at `turns`, which decides who gets a grant."""
