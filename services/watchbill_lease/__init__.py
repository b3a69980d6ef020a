"""Lends vSphere capacity and networks to CI jobs."""
