"""Exact neighbours: the kd-tree, the blocked scan, and the shape that every index has."""
