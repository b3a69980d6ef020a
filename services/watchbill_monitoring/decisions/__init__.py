"""Pure functions and in-memory state, with no client, clock or asyncio."""
