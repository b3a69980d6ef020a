"""Proves that volumes provision, mount and perform."""
