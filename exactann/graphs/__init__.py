"""Audit and repair the neighbour graphs of other programs."""
