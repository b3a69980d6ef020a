"""Gives spare Nodes their roles. Replaces nyallocator."""
